"""Our replies against each SDK's own types, and real replies through a stream and back."""

import copy
import json

import pytest
from pydantic import BaseModel, TypeAdapter
from sdks import CLAUDE, HI

import rolecall
from rolecall._internal.backends.script import Script
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.providers.api import Caller, Request
from rolecall._internal.providers.detect import known_api

REPLIES = [
    "Some text that takes several chunks.",
    {"say": "Looking.", "call": [{"look": {"q": "é"}}, {"look": {"q": "two"}}]},
    {"fail": "truncated"},
    {"fail": "refusal"},
]


def request(api, stream):
    flag = {"model": "m", "stream": stream}
    path, body = {
        "chat": ("/chat/completions", flag | {"messages": HI, "stream_options": {"include_usage": True}}),
        "responses": ("/v1/responses", flag | {"input": "hi"}),
        "anthropic": ("/v1/messages", flag | {"messages": HI}),
        "gemini": ("/models/m:" + ("streamGenerateContent?alt=sse" if stream else "generateContent"), {"contents": []}),
        "converse": (f"/model/{CLAUDE}/converse" + "-stream" * stream, {"messages": []}),
        "ollama": ("/api/chat", flag | {"messages": HI}),
    }[api]
    return Request(known_api(path.partition("?")[0], body), Caller("a"), path, body)


def unknown_fields(value):
    if isinstance(value, BaseModel):
        yield from value.model_extra or ()
        value = list(vars(value).values())
    for item in value if isinstance(value, list) else ():
        yield from unknown_fields(item)


def by_pydantic(kind):
    def validate(name, data):
        unknown = set(unknown_fields(TypeAdapter(kind).validate_json(json.dumps(data), strict=True)))
        # openai 2 requires this name, and openai 3 has dropped it.
        assert unknown <= ({"name"} if data.get("type") == "response.function_call_arguments.done" else set())

    return validate


def by_botocore(stream):
    from botocore.session import Session
    from botocore.validate import validate_parameters

    service = Session().get_service_model("bedrock-runtime")
    shape = service.operation_model("ConverseStream" if stream else "Converse").output_shape
    return lambda name, data: validate_parameters(data, shape.members["stream"].members[name] if stream else shape)


def validator(api, stream):
    import anthropic.types
    import ollama
    from google.genai.types import GenerateContentResponse
    from openai.types import chat, responses

    kinds = {
        "chat": (chat.ChatCompletion, chat.ChatCompletionChunk),
        "responses": (responses.Response, responses.ResponseStreamEvent),
        "anthropic": (anthropic.types.Message, anthropic.types.RawMessageStreamEvent),
        "gemini": (GenerateContentResponse,) * 2,
        "ollama": (ollama.ChatResponse,) * 2,
    }
    return by_botocore(stream) if api == "converse" else by_pydantic(kinds[api][stream])


@pytest.mark.parametrize("reply", REPLIES, ids=["text", "calls", "truncated", "refusal"])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses", "anthropic", "gemini", "converse", "ollama"])
def test_a_scripted_reply_is_strictly_of_the_sdks_type(api, stream, reply):
    asked, validate = request(api, stream), validator(api, stream)
    body = Script({"default": reply}, RoleNames({})).answer(asked).body
    chunks = list(asked._api.framing(asked).read(body)) if stream else [(None, json.loads(body))]
    assert chunks
    for name, data in chunks:
        validate(name, data)


LONG = "Refunds take thirty days, as the policy says."
LOGPROBS = [{"token": "Refunds", "logprob": -0.1, "bytes": [82], "top_logprobs": []}]
PAGE = {"url": "https://example.org/policy", "title": "Policy"}
SPAN = {"start_index": 0, "end_index": 7}
# With all that a provider adds to the text.
RICH = {
    "chat": {
        "id": "c",
        "object": "chat.completion",
        "model": "m",
        "citations": [PAGE["url"]],
        "choices": [
            {
                "index": index,
                "finish_reason": "tool_calls",
                "logprobs": {"content": LOGPROBS},
                "message": {
                    "role": "assistant",
                    "content": LONG,
                    "reasoning_content": LONG,
                    "annotations": [{"type": "url_citation", "url_citation": PAGE | SPAN}],
                    "tool_calls": [
                        {
                            "id": "c1",
                            "type": "function",
                            "function": {"name": "look", "arguments": json.dumps({"q": LONG})},
                            "extra_content": {"google": {"thought_signature": "c2ln"}},
                        }
                    ],
                },
            }
            for index in range(2)
        ],
        "usage": {"prompt_tokens": 9, "completion_tokens": 9, "completion_tokens_details": {"reasoning_tokens": 4}},
    },
    "responses": {
        "id": "r",
        "status": "completed",
        "output": [
            {
                "type": "reasoning",
                "id": "rs",
                "summary": [{"type": "summary_text", "text": LONG}],
                "encrypted_content": "x",
            },
            {"type": "web_search_call", "id": "ws", "status": "completed", "action": {"type": "search", "query": "q"}},
            {
                "type": "message",
                "id": "m",
                "content": [
                    {
                        "type": "output_text",
                        "text": LONG,
                        "logprobs": LOGPROBS,
                        "annotations": [{"type": "url_citation"} | PAGE | SPAN],
                    }
                ],
            },
        ],
        "usage": {"input_tokens": 9, "output_tokens": 9},
    },
    "anthropic": {
        "id": "m",
        "content": [
            {"type": "thinking", "thinking": LONG, "signature": "c2ln"},
            {"type": "redacted_thinking", "data": "x"},
            {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": LONG}},
            {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [{"type": "web_search_result"} | PAGE]},
            {"type": "text", "text": LONG, "citations": [{"type": "web_search_result_location"} | PAGE]},
        ],
        "stop_reason": "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 9, "output_tokens": 9, "server_tool_use": {"web_search_requests": 1}},
    },
    "gemini": {
        "candidates": [
            {
                "index": 0,
                "content": {
                    "role": "model",
                    "parts": [
                        {"text": LONG},
                        {"text": LONG, "thought": True},
                        {"functionCall": {"name": "look", "args": {}}, "thoughtSignature": "c2ln"},
                    ],
                },
                "finishReason": "STOP",
                "groundingMetadata": {"webSearchQueries": ["q"]},
            }
        ],
        "usageMetadata": {"promptTokenCount": 9, "thoughtsTokenCount": 4},
    },
    "converse": {
        "output": {
            "message": {
                "role": "assistant",
                "content": [
                    {"reasoningContent": {"reasoningText": {"text": LONG, "signature": "c2ln"}}},
                    {"citationsContent": {"content": [{"text": LONG}], "citations": [{"title": "Policy"}]}},
                    {"toolUse": {"toolUseId": "t1", "name": "look", "input": {"q": LONG}}},
                ],
            }
        },
        "stopReason": "tool_use",
        "usage": {"inputTokens": 9, "outputTokens": 9, "cacheReadInputTokens": 3},
    },
    "ollama": {
        "model": "m",
        "created_at": "2026-01-01T00:00:00Z",
        "message": {
            "role": "assistant",
            "content": LONG,
            "thinking": LONG,
            "tool_calls": [{"function": {"name": "look"}}],
        },
        "logprobs": LOGPROBS,
        "done": True,
        "eval_count": 9,
    },
}


@pytest.mark.parametrize("api", RICH)
def test_a_stream_loses_nothing(api):
    asked = request(api, stream=True)
    assert asked._api.parse(asked, asked._api.respond(asked, copy.deepcopy(RICH[api])).body) == RICH[api]


def test_a_prompt_has_what_the_provider_kept_of_the_conversation():
    import openai

    with rolecall.capture(
        script={"replies": {"system": ["Two.", "Four.", "Six."]}}, prompts=True, whole=True
    ) as recorder:
        recorder.step("start")
        create = openai.OpenAI().responses.create
        first = create(model="m", instructions="Be brief.", input="One?")
        create(model="m", input="Three?", previous_response_id=first.id)
        create(model="m", input="Five?", previous_response_id="resp_of_another_day")
    prompts = [event.prompt for event in recorder.run.events if event.kind == "model_call"]
    assert prompts == ["Be brief.\nOne?", "One?\nTwo.\nThree?", None]
