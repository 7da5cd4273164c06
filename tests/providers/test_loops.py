"""A loop of the app's own on each provider's SDK: its calls are read from the replies, and its results from requests."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
import requests
import sdks
from sdks import CLAUDE, HI, LITELLM, LOOK, NOWHERE, VENDORS, look

import rolecall
from own_loops import in_a_turn
from support import events, results, served, server

TWO = {"say": "Looking.", "call": [{"by_lambda": {"q": "one"}}, {"by_lambda": {"q": "two"}}]}
NO_TOOLS = {"roles": {"clerk": {}}}
FUNCTION = {"name": "by_lambda", "parameters": LOOK}


@pytest.fixture(scope="module")
def provider():
    with served({"replies": {"a": [TWO | {"repeat": True}]}}) as url:
        yield f"{url}/roles/a"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("ask", VENDORS + LITELLM)
def test_a_live_call_that_is_forbidden_does_not_reach_the_app(ask, stream, provider):
    with pytest.raises(rolecall.Blocked, match="by_lambda"):
        with in_a_turn(live=True, contract=NO_TOOLS, guard=True) as recorder:
            with pytest.raises(Exception, match=r"by_lambda|Connection error"):
                ask(provider, stream)
    assert [(call.arguments, call.denied) for call in events(recorder.run, "tool_call")] == [({"q": "one"}, True)]


def chat(run):
    create, messages = sdks._openai(NOWHERE).chat.completions.create, list(HI)
    options = {"model": "m", "messages": messages, "tools": [{"type": "function", "function": FUNCTION}]}
    messages.append(reply := create(**options).choices[0].message)
    for call in reply.tool_calls:
        parts = [{"type": "text", "text": run(**json.loads(call.function.arguments))}]
        messages.append({"role": "tool", "tool_call_id": call.id, "content": parts})
    create(**options)


def responses(run):
    create = sdks._openai(NOWHERE).responses.create
    reply = create(model="m", input="hi", tools=[{"type": "function", **FUNCTION}])
    told = [
        {"type": "function_call_output", "call_id": each.call_id, "output": run(**json.loads(each.arguments))}
        for each in reply.output[1:]
    ]
    create(model="m", input=told, previous_response_id=reply.id)


def messages(run):
    import anthropic

    create = anthropic.Anthropic(base_url=NOWHERE, api_key="k").messages.create
    options = {"model": "m", "max_tokens": 9, "tools": [{"name": "by_lambda", "input_schema": LOOK}]}
    blocks = create(messages=HI, **options).content
    told = [{"type": "tool_result", "tool_use_id": each.id, "content": run(**each.input)} for each in blocks[1:]]
    create(messages=[*HI, {"role": "assistant", "content": blocks}, {"role": "user", "content": told}], **options)


def gemini(run):
    from google.genai.types import Part

    client, options = sdks._gemini_options(NOWHERE, None)
    talk = client.chats.create(model=options["model"], config=options["config"])
    calls = talk.send_message("hi").function_calls
    talk.send_message([Part.from_function_response(name=it.name, response={"result": run(**it.args)}) for it in calls])


def converse(run):
    ask, asked = sdks.bedrock_client(NOWHERE).converse, {"role": "user", "content": [{"text": "hi"}]}
    options = {"toolConfig": {"tools": [{"toolSpec": {"name": "by_lambda", "inputSchema": {"json": LOOK}}}]}}
    reply = ask(modelId=CLAUDE, messages=[asked], **options)["output"]["message"]
    uses = [each["toolUse"] for each in reply["content"][1:]]
    told = [{"toolResult": {"toolUseId": it["toolUseId"], "content": [{"text": run(**it["input"])}]}} for it in uses]
    ask(modelId=CLAUDE, messages=[asked, reply, {"role": "user", "content": told}], **options)


def ollama_chat(run):
    import ollama

    client = ollama.Client(host=NOWHERE)
    reply = client.chat("m", HI, tools=[{"type": "function", "function": FUNCTION}]).message
    told = [{"role": "tool", "content": run(**each.function.arguments)} for each in reply.tool_calls]
    client.chat("m", [*HI, reply, *told])


@pytest.mark.parametrize("loop", [chat, responses, messages, gemini, converse, ollama_chat])
def test_each_result_is_read_from_the_next_request(loop):
    with in_a_turn(TWO, "Done.") as recorder:
        loop(lambda q: "Error: no two" if q == "two" else "saw one")
    asked = {call.call_id: call.arguments["q"] for call in events(recorder.run, "tool_call")}
    told = [(asked[each.call_id], each.status, each.content) for each in events(recorder.run, "tool_result")]
    assert told == [("one", "ok", "saw one"), ("two", "error", "Error: no two")]


def test_the_older_form_of_function_calling():
    create = sdks._openai(NOWHERE).chat.completions.create
    with in_a_turn({"call": {"by_lambda": {"q": "x"}}}, "Done.") as recorder:
        reply = create(model="m", messages=HI, functions=[FUNCTION]).choices[0].message
        told = {"role": "function", "name": reply.function_call.name, "content": "seen"}
        create(model="m", messages=[*HI, reply, told], functions=[FUNCTION])
    assert results(recorder.run) == [("clerk", "by_lambda", "ok")]


@pytest.mark.parametrize("stream", [False, True])
def test_geminis_automatic_function_calling_is_guarded_live(stream):
    seen = []

    def look_up(q: str) -> str:
        """Look."""
        seen.append(q)
        return look(q)

    contract = {"rules": [{"count": {"tool": "look_up"}, "max": 1}]}
    both = {"call": [{"look_up": {"q": "one"}}, {"look_up": {"q": "two"}}]}
    with served({"replies": {"a": [both, "Done."]}}) as url:
        client, options = sdks._gemini_options(f"{url}/roles/a", None)
        options["config"] = {"tools": [look_up]}
        with in_a_turn(live=True, contract=contract, guard=True) as recorder:
            if stream:
                list(client.models.generate_content_stream(**options))
            else:
                client.models.generate_content(**options)
    assert seen == ["one"] and [status for _, _, status in results(recorder.run)] == ["ok", "denied"]


def event(**delta):
    return f"data: {json.dumps({'choices': [{'index': 0, 'delta': delta}]})}\n\n".encode()


CALL = event(tool_calls=[{"index": 0, "id": "c", "function": {"name": "by_lambda", "arguments": "{}"}}])
END = b'data: {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]}\n\ndata: [DONE]\n\n'
ASKED = {"model": "m", "messages": HI, "stream": True, "tools": [{"type": "function", "function": FUNCTION}]}


def by_httpx(url, got):
    with httpx.stream("POST", url, json=ASKED) as response:
        for line in response.iter_lines():
            got(line)


def by_requests(url, got):
    for line in requests.post(url, json=ASKED, stream=True).iter_lines(chunk_size=None):
        got(line.decode())


def by_aiohttp(url, got):
    import asyncio

    import aiohttp

    async def read():
        async with aiohttp.ClientSession() as session, session.post(url, json=ASKED) as response:
            async for line in response.content:
                got(line.decode().strip())

    asyncio.run(read())


@pytest.mark.parametrize("allowed", [False, True])
@pytest.mark.parametrize("read", [by_httpx, by_requests, by_aiohttp])
def test_a_streams_text_comes_at_once_and_its_call_only_when_judged(read, allowed):
    has_text, lines, in_time = threading.Event(), [], []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.wfile.write(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\nconnection: close\r\n\r\n")
            for part in (event(content="Looking."), CALL[:50], CALL[50:], END, b""):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(part), part))
                in_time.append(has_text.wait(20))

    def got(line):
        has_text.set()
        lines.append((line, len(events(recorder.run, "tool_call"))))

    contract = {"roles": {"clerk": {"tools": ["by_lambda"] if allowed else []}}}
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running, pytest.raises(rolecall.Blocked) as stopped:
        threading.Thread(target=running.handle_request, daemon=True).start()
        with in_a_turn(live=True, contract=contract, guard=True) as recorder:
            read(f"http://127.0.0.1:{running.server_port}/chat/completions", got)
    assert all(in_time) and "Looking." in lines[0][0]
    assert [calls for line, calls in lines if "by_lambda" in line] == ([1] if allowed else [])
    assert ("has no result" in str(stopped.value)) == allowed == any("[DONE]" in line for line, _ in lines)


@pytest.mark.parametrize(
    "answer",
    [
        (200, {"content-encoding": "gzip"}, gzip.compress(CALL + END)),
        (200, {}, CALL + b'data: {"error": {"message": "overloaded"}}\n\n'),
    ],
)
def test_neither_a_compressed_nor_a_broken_stream_gets_a_call_past_the_guard(answer):
    lines = []
    with server(lambda *_: answer) as (url, _), pytest.raises(rolecall.RolecallError):
        with in_a_turn(live=True, contract=NO_TOOLS, guard=True):
            by_httpx(f"{url}/chat/completions", lines.append)
    assert lines == []
