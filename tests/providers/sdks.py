"""Each provider through its vendor's SDK, behind one signature. They never retry, and talk only to loopback.

`ask(url, stream, schema)` gives the reply's text and its calls. `schema` asks for structured output.
"""

import asyncio
import json
import logging

NOWHERE = "http://127.0.0.1:9"
HI = [{"role": "user", "content": "hi"}]
LOOK = {"type": "object", "properties": {"q": {"type": "string"}}, "required": ["q"]}
TOOLS = [{"type": "function", "function": {"name": "look", "description": "Look.", "parameters": LOOK}}]
ANTHROPIC_TOOLS = [{"name": "look", "input_schema": LOOK}]
CLAUDE = "anthropic.claude-3-5-sonnet-20241022-v2:0"


def look(q):
    """The tool that they all offer."""
    return f"saw {q}"


def _response_format(schema):
    return (
        {"response_format": {"type": "json_schema", "json_schema": {"name": "out", "schema": schema}}} if schema else {}
    )


def _from_chat(chunks, stream):
    """Any client's chat completion, or its chunks."""
    text, calls = "", []
    for part in (each.choices[0].delta for each in chunks if each.choices) if stream else [chunks.choices[0].message]:
        text += part.content or ""
        for call in part.tool_calls or ():
            calls += [[call.function.name, ""]] if call.function.name else []
            calls[-1][1] += call.function.arguments or ""
    return text, [(name, json.loads(arguments)) for name, arguments in calls]


def _chat(client, stream, schema):
    options = {"stream_options": {"include_usage": True}} if stream else {}
    reply = client.chat.completions.create(
        model="gpt-4o", messages=HI, tools=TOOLS, stream=stream, **options, **_response_format(schema)
    )
    return _from_chat(reply, stream)


def _openai(url):
    import openai

    return openai.OpenAI(base_url=f"{url}/v1", api_key="k", max_retries=0)


def openai_chat(url, stream, schema=None):
    return _chat(_openai(url), stream, schema)


def azure_openai(url, stream, schema=None):
    import openai

    return _chat(
        openai.AzureOpenAI(azure_endpoint=url, api_version="2024-10-21", api_key="k", max_retries=0), stream, schema
    )


def openai_responses(url, stream, schema=None):
    options = {"text": {"format": {"type": "json_schema", "name": "out", "schema": schema}}} if schema else {}
    tools = [{"type": "function", "name": "look", "parameters": LOOK}]
    reply = _openai(url).responses.create(model="gpt-4o", input="hi", tools=tools, stream=stream, **options)
    reply = list(reply)[-1].response if stream else reply
    return reply.output_text, [
        (each.name, json.loads(each.arguments)) for each in reply.output if each.type == "function_call"
    ]


def _messages(client, model, stream, schema):
    options = {"model": model, "max_tokens": 9, "messages": HI, "tools": ANTHROPIC_TOOLS}
    options |= (
        {"extra_body": {"output_config": {"format": {"type": "json_schema", "schema": schema}}}} if schema else {}
    )
    if stream:
        with client.messages.stream(**options) as chunks:
            blocks = chunks.get_final_message().content
    else:
        blocks = client.messages.create(**options).content
    text = "".join(block.text for block in blocks if block.type == "text")
    return text, [(block.name, block.input) for block in blocks if block.type == "tool_use"]


def anthropic_messages(url, stream, schema=None):
    import anthropic

    return _messages(anthropic.Anthropic(base_url=url, api_key="k", max_retries=0), "claude-sonnet-4-5", stream, schema)


def anthropic_on_bedrock(url, stream, schema=None):
    import anthropic

    client = anthropic.AnthropicBedrock(
        base_url=url, aws_region="us-east-1", aws_access_key="k", aws_secret_key="k", max_retries=0
    )
    return _messages(client, CLAUDE, stream, schema)


def anthropic_on_vertex(url, stream, schema=None):
    import anthropic

    client = anthropic.AnthropicVertex(
        base_url=f"{url}/v1", region="us-east5", project_id="p", access_token="k", max_retries=0
    )
    return _messages(client, "claude-sonnet-4-5@20250929", stream, schema)


def _gemini_options(url, schema, **more):
    from google import genai

    config = {"tools": [{"function_declarations": [{"name": "look", "parameters_json_schema": LOOK}]}]}
    config |= {"response_mime_type": "application/json", "response_json_schema": schema} if schema else {}
    client = genai.Client(
        http_options={"base_url": url, "retry_options": {"attempts": 1}}, **(more or {"api_key": "k"})
    )
    return client, {"model": "gemini-2.5-pro", "contents": "hi", "config": config}


def _from_gemini(chunks):
    parts = [part for chunk in chunks for part in chunk.parts or ()]
    calls = [(part.function_call.name, part.function_call.args) for part in parts if part.function_call]
    return "".join(part.text or "" for part in parts), calls


def gemini(url, stream, schema=None, **more):
    client, options = _gemini_options(url, schema, **more)
    models = client.models
    return _from_gemini(
        list(models.generate_content_stream(**options)) if stream else [models.generate_content(**options)]
    )


def gemini_on_vertex(url, stream, schema=None):
    from google.oauth2.credentials import Credentials

    return gemini(url, stream, schema, vertexai=True, project="p", location="us-central1", credentials=Credentials("k"))


def gemini_on_aiohttp(url, stream, schema=None):
    async def ask():
        client, options = _gemini_options(url, schema)
        async with client.aio as aio:
            if stream:
                return [chunk async for chunk in await aio.models.generate_content_stream(**options)]
            return [await aio.models.generate_content(**options)]

    return _from_gemini(asyncio.run(ask()))


def bedrock_client(url):
    import boto3
    from botocore.config import Config

    keys = {"aws_access_key_id": "k", "aws_secret_access_key": "k", "region_name": "us-east-1"}
    return boto3.client("bedrock-runtime", endpoint_url=url, config=Config(retries={"total_max_attempts": 1}), **keys)


def bedrock_converse(url, stream, schema=None):
    options = {"modelId": CLAUDE, "messages": [{"role": "user", "content": [{"text": "hi"}]}]}
    options["toolConfig"] = {"tools": [{"toolSpec": {"name": "look", "inputSchema": {"json": LOOK}}}]}
    if schema:
        options["outputConfig"] = {
            "textFormat": {"type": "json_schema", "structure": {"jsonSchema": {"schema": json.dumps(schema)}}}
        }
    if not stream:
        blocks = bedrock_client(url).converse(**options)["output"]["message"]["content"]
        calls = [(each["toolUse"]["name"], each["toolUse"]["input"]) for each in blocks if "toolUse" in each]
        return "".join(each.get("text", "") for each in blocks), calls
    text, calls = "", []
    for event in bedrock_client(url).converse_stream(**options)["stream"]:
        if "contentBlockStart" in event:
            calls.append([event["contentBlockStart"]["start"]["toolUse"]["name"], ""])
        delta = event.get("contentBlockDelta", {}).get("delta", {})
        text += delta.get("text", "")
        if "toolUse" in delta:
            calls[-1][1] += delta["toolUse"]["input"]
    return text, [(name, json.loads(arguments)) for name, arguments in calls]


def ollama_chat(url, stream, schema=None):
    import ollama

    reply = ollama.Client(host=url).chat("llama3.1", HI, tools=TOOLS, stream=stream, format=schema)
    messages = [each.message for each in (reply if stream else [reply])]
    calls = [(call.function.name, call.function.arguments) for each in messages for call in each.tool_calls or ()]
    return "".join(each.content or "" for each in messages), calls


def _azure_options(stream, schema):
    from azure.ai.inference.models import JsonSchemaFormat

    options = {"model": "Phi-4", "messages": HI, "tools": TOOLS, "stream": stream}
    return options | ({"response_format": JsonSchemaFormat(name="out", schema=schema)} if schema else {})


def azure_inference(url, stream, schema=None):
    from azure.ai.inference import ChatCompletionsClient
    from azure.core.credentials import AzureKeyCredential

    client = ChatCompletionsClient(f"{url}/models", AzureKeyCredential("k"), retry_total=0)
    return _from_chat(client.complete(**_azure_options(stream, schema)), stream)


def azure_inference_on_aiohttp(url, stream, schema=None):
    from azure.ai.inference.aio import ChatCompletionsClient
    from azure.core.credentials import AzureKeyCredential

    async def ask():
        async with ChatCompletionsClient(f"{url}/models", AzureKeyCredential("k"), retry_total=0) as client:
            reply = await client.complete(**_azure_options(stream, schema))
            return [chunk async for chunk in reply] if stream else reply

    return _from_chat(asyncio.run(ask()), stream)


def through_litellm(model, path, is_async=False):
    def ask(url, stream, schema=None):
        import litellm

        litellm.suppress_debug_info = True
        logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
        options = {"model": model, "api_base": url + path, "messages": HI, "stream": stream, "max_retries": 0}
        options |= _response_format(schema) or {"tools": TOOLS}
        on_aws = {"aws_access_key_id": "k", "aws_secret_access_key": "k", "aws_region_name": "us-east-1"}
        options |= on_aws if model.startswith("bedrock") else {"api_key": "k"}

        async def ask_async():
            reply = await litellm.acompletion(**options)
            return [chunk async for chunk in reply] if stream else reply

        return _from_chat(asyncio.run(ask_async()) if is_async else litellm.completion(**options), stream)

    ask.__name__ = f"litellm_{model.partition('/')[0]}"
    return ask


VENDORS = [
    openai_chat,
    azure_openai,
    openai_responses,
    anthropic_messages,
    anthropic_on_bedrock,
    anthropic_on_vertex,
    gemini,
    gemini_on_vertex,
    gemini_on_aiohttp,
    bedrock_converse,
    ollama_chat,
    azure_inference,
    azure_inference_on_aiohttp,
]
LITELLM = [
    through_litellm("openai/gpt-4o", "/v1", is_async=True),
    through_litellm("groq/llama-3.3-70b-versatile", "/openai/v1"),
    through_litellm("anthropic/claude-sonnet-4-5", ""),
    through_litellm("gemini/gemini-2.5-pro", "/v1beta"),
    through_litellm(f"bedrock/converse/{CLAUDE}", ""),
    through_litellm("ollama_chat/llama3.1", ""),
    through_litellm("azure_ai/Phi-4", "/models"),
]
