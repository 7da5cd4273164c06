"""The script backend, through the real OpenAI SDK."""

import json
import os
import socket
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import respx
from pydantic import BaseModel

import rolecall
from support import completion, events, server

openai = pytest.importorskip("openai")
ASK = {"model": "gpt-4.1-mini", "messages": [{"role": "user", "content": "hi"}]}


def scripted(*replies, **more):
    return rolecall.capture(script={"replies": {"system": list(replies)}, **more})


def ask(text="hi", **options):
    reply = openai.OpenAI(**options).chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
    return reply.choices[0].message.content


def test_a_stream_rebuilds_text_calls_and_usage():
    with scripted({"say": "Some text that takes several chunks.", "call": [{"a": {"x": "é" * 30}}, {"b": None}]}):
        with openai.OpenAI().chat.completions.stream(**ASK, stream_options={"include_usage": True}) as stream:
            final = stream.get_final_completion()
    message = final.choices[0].message
    assert message.content == "Some text that takes several chunks." and final.usage.total_tokens > 0
    assert [(c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls] == [
        ("a", {"x": "é" * 30}),
        ("b", {}),
    ]


async def test_structured_output_async():
    class Score(BaseModel):
        score: int

    with scripted({"json": {"score": 91}}):
        reply = await openai.AsyncOpenAI().chat.completions.parse(**ASK, response_format=Score)
    assert reply.choices[0].message.parsed == Score(score=91)


def test_when_is_tried_first_and_repeat_is_never_used_up():
    with scripted("first", {"when": "seven", "say": "7"}, {"say": "again", "repeat": True}, "never") as recorder:
        assert [ask("seven"), ask("seven"), ask(), ask()] == ["7", "first", "again", "again"]
    assert recorder.warnings == ["unused in the script: 1 reply of system"]


@pytest.mark.parametrize(
    "fault, error",
    [
        (429, "RateLimitError"),
        (503, "InternalServerError"),
        ("timeout", "APITimeoutError"),
        ("disconnect", "APIConnectionError"),
    ],
)
def test_a_fault_fails_one_attempt(fault, error):
    with scripted({"fail": fault}, {"fail": fault}, "ok") as recorder:
        with pytest.raises(getattr(openai, error)):
            ask(max_retries=0)
        assert ask() == "ok"
    assert len(events(recorder.run, "model_call")) == 1


def test_a_script_may_be_a_function():
    with rolecall.capture(script=lambda request: f"{request.role} {request.model} {request.text}"):
        assert ask() == "ask m hi"
    with (
        pytest.raises(rolecall.RolecallError, match="ZeroDivisionError"),
        rolecall.capture(script=lambda request: 1 / 0),
    ):
        ask()


def test_a_dry_script_is_raised_even_if_the_app_swallows_it():
    with pytest.raises(rolecall.RolecallError, match="ran dry"), scripted("one"):
        ask()
        with pytest.raises(openai.BadRequestError):
            ask()


def test_a_capture_is_offline_unless_asked():
    with server(lambda path, body: completion("real")) as (url, received):
        with pytest.raises(rolecall.RolecallError, match="live=True"), rolecall.capture():
            ask(base_url=url, api_key="k")
        with scripted("scripted"), rolecall.capture(live=True):
            assert ask(base_url=url, api_key="k") == "scripted"
        assert received == []
        with rolecall.capture(live=True) as recorder:
            assert ask(base_url=url, api_key="k") == "real"
    assert recorder.run.events[1].input_tokens == 11


def test_threads_belong_to_their_capture_and_an_ownerless_one_is_refused():
    go, outcomes = threading.Event(), []

    def stranger(url):
        go.wait()
        with pytest.raises(openai.BadRequestError, match="before the capture"):
            ask(base_url=url)
        outcomes.append("refused")

    with server(lambda path, body: completion("real")) as (url, received), ThreadPoolExecutor(1) as pool:
        early = threading.Thread(target=stranger, args=(url,))
        early.start()
        for word in ("one", "two"):
            with scripted(word):
                outcomes.append(pool.submit(ask).result())
                go.set()
                early.join()
    assert (outcomes, received) == (["one", "refused", "two"], [])


@pytest.mark.parametrize(
    "send, name",
    [
        (lambda url: httpx.post(f"{url}/responses/compact", json=ASK | {"input": "hi"}), "Responses, compacted"),
        (lambda url: httpx.post(f"{url}/v2/chat", json=ASK), "Cohere.*OpenAI-compatible"),
        (lambda url: urllib.request.urlopen(f"{url}/chat/completions", json.dumps(ASK).encode()), "http.client"),
    ],
)
def test_what_we_cannot_answer_is_refused_by_name_and_never_sent(send, name):
    with (
        server(lambda path, body: {}) as (url, received),
        pytest.raises(rolecall.RolecallError, match=name),
        scripted(),
    ):
        send(url)
    assert received == []


def test_other_connections_reach_loopback_only(monkeypatch):
    reached = []  # stands in for the network, so that nothing can leave if the guard fails
    monkeypatch.setattr(socket.socket, "connect", lambda sock, address: reached.append(address[0]), raising=False)
    with socket.socket() as sock:
        with scripted() as recorder:
            sock.connect(("127.0.0.1", 9))
            with pytest.raises(ConnectionRefusedError):
                sock.connect(("shop.invalid", 9))
        with rolecall.capture(script={}, allow_network=True):
            sock.connect(("allowed.invalid", 9))
    assert reached == ["127.0.0.1", "allowed.invalid"] and "shop.invalid" in recorder.warnings[0]


@pytest.mark.parametrize("theirs_first", [True, False])
def test_the_users_own_respx_routes_keep_working(theirs_first):
    theirs, ours = respx.mock(), scripted("ok")
    theirs.post("http://127.0.0.1:9/v1/messages").respond(json={"sent": True})
    with theirs if theirs_first else ours, ours if theirs_first else theirs:
        assert httpx.post("http://127.0.0.1:9/v1/messages", json={"to": "pat"}).json() == {"sent": True}
        assert ask() == "ok"


def test_nothing_stays_patched(monkeypatch):
    def snapshot():
        return dict(os.environ), input, [dict(vars(kind)) for kind in (threading.Thread, socket.socket, httpx.Client)]

    monkeypatch.setenv("OPENAI_API_KEY", "real")
    before = snapshot()
    with scripted():
        assert os.environ["OPENAI_API_KEY"] != "real"
    assert snapshot() == before


@pytest.mark.parametrize(
    "text, message",
    [
        ("replys: {}", "script.yaml:1: unknown key replys; did you mean replies?"),
        ("replies:\n  a:\n    - ACCEPTED: go", 'script.yaml:3: a: if "ACCEPTED: ..." is the text'),
        ("replies:\n  a:\n    - ok\n    - {fail: timout}", "script.yaml:4: fail: .*did you mean timeout"),
        ("replies:\n  a:\n    - {call: search}", "script.yaml:3: call: expected"),
        ("replies:\n  a:\n    -", "script.yaml:3: a: a reply is empty"),
        ("replies:\n  a: [{approval: approved}]", "script.yaml:2: only user"),
    ],
)
def test_a_bad_script_is_refused_with_its_line(shell, text, message):
    with pytest.raises(rolecall.RolecallError, match=message):
        rolecall.capture(script=shell.write("script.yaml", text))


def test_replies_keep_their_spelling(shell):
    with rolecall.capture(script=shell.write("script.yaml", "replies: {system: [no, 1:30, 40.00, 007]}")):
        assert [ask() for _ in range(4)] == ["no", "1:30", "40.00", "007"]
