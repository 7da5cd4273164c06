"""What Rolecall costs while a team runs: a scripted call, `serve`, a guard decision, redaction."""

import json
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import httpx
from _measure import ROLECALL

import rolecall
from rolecall._internal.runtime.guard import Guard
from rolecall.redact import _Redactor

PROMPT = "Some words of a prompt. " * 20
ASK = {"model": "m", "messages": [{"role": "user", "content": PROMPT}] * 8}
STREAM, ON_BEDROCK = {"stream": True}, ASK | {"anthropic_version": "bedrock-2023-05-31"}
RESPONSES = {"model": "m", "input": ASK["messages"]}
GEMINI = {"contents": [{"role": "user", "parts": [{"text": PROMPT}]}] * 8}
CONVERSE = {"messages": [{"role": "user", "content": [{"text": PROMPT}]}] * 8}
REQUESTS = {
    "chat completions": ("/v1/chat/completions", ASK),
    "chat completions, streamed": ("/v1/chat/completions", ASK | STREAM),
    "Responses": ("/v1/responses", RESPONSES),
    "Responses, streamed": ("/v1/responses", RESPONSES | STREAM),
    "Anthropic": ("/v1/messages", ASK),
    "Anthropic, streamed": ("/v1/messages", ASK | STREAM),
    "Gemini": ("/v1beta/models/m:generateContent", GEMINI),
    "Gemini, streamed": ("/v1beta/models/m:streamGenerateContent?alt=sse", GEMINI),
    "Converse": ("/model/m/converse", CONVERSE),
    "Converse, streamed": ("/model/m/converse-stream", CONVERSE),
    "Bedrock invoke": ("/model/m/invoke", ON_BEDROCK),
    "Bedrock invoke, streamed": ("/model/m/invoke-with-response-stream", ON_BEDROCK),
    "Ollama": ("/api/chat", ASK | {"stream": False}),
    "Ollama, streamed": ("/api/chat", ASK),
    "Azure AI Inference": ("/models/chat/completions?api-version=2024-05-01-preview", ASK),
}
SCRIPT = {"replies": {"system": [{"say": "A reply.", "repeat": True}]}}


def microseconds(work: Callable[[], object], times: int = 2000) -> float:
    def once() -> int:
        start = time.process_time_ns()
        work()
        return time.process_time_ns() - start

    return statistics.median(once() for _ in range(times)) / 1000


def scripted_calls() -> None:
    client = httpx.Client(transport=httpx.MockTransport(lambda request: httpx.Response(200, json={"choices": []})))
    for name, (path, body) in REQUESTS.items():
        post = partial(client.post, f"http://127.0.0.1:9{path}", json=body)
        bare = microseconds(post)
        with rolecall.capture(script=SCRIPT, whole=True) as recorder:
            recorder.step("start")
            ours = microseconds(post)
        print(f"{name}: {ours:.0f} µs against {bare:.0f} for httpx's mock: adds {ours - bare:.0f} (target: 1,000)")


def function_tools() -> None:
    def refund(order: str) -> str:
        return "refunded"

    def round_trip() -> None:
        reply = client.post("http://127.0.0.1:9/v1/chat/completions", json=ASK).json()["choices"][0]["message"]
        for call in reply.get("tool_calls", ()):
            told = {"role": "tool", "tool_call_id": call["id"], "content": refund("A1")}
            client.post("http://127.0.0.1:9/v1/chat/completions", json={"model": "m", "messages": [reply, told]})

    def model(request: Any) -> object:
        return "Done." if len(request.messages) == 2 else {"call": {"refund": {"order": "A1"}}}

    client, unhooked = httpx.Client(), microseconds(lambda: refund("A1"))
    with rolecall.capture(script=model, whole=True):
        plain = microseconds(
            lambda: client.post("http://127.0.0.1:9/v1/chat/completions", json=ASK | {"messages": [{}] * 2})
        )
        first, later = microseconds(round_trip, 1), microseconds(round_trip, 200)
    print(f"a function as a tool: {later / plain / 2:.1f}x its two requests, after {first / 1000:.0f} ms to find it")
    print(f"the same function when no model asked: adds {microseconds(lambda: refund('A1')) - unhooked:.0f} µs")


def serve(clients: int = 200, each: int = 10) -> None:
    together = threading.Barrier(clients)

    def client(address: str) -> int:
        connection, answered = HTTPConnection(address, timeout=30), 0
        together.wait()
        for _ in range(each):
            connection.request("POST", "/v1/chat/completions", json.dumps(ASK).encode())
            answered += b"A reply." in connection.getresponse().read()
        return answered

    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "script.json")).write_text(json.dumps(SCRIPT))
        with subprocess.Popen([ROLECALL, "serve", "--script", script], stdout=subprocess.PIPE, text=True) as server:
            try:
                address, start = server.stdout.readline().split("//")[1].strip(), time.perf_counter()
                with ThreadPoolExecutor(clients) as pool:
                    answered = sum(pool.map(client, [address] * clients))
                rate = answered / (time.perf_counter() - start)
            finally:
                server.terminate()
    print(f"serve, {clients} clients at once: {clients * each - answered} errors, {rate:,.0f} requests/s")


def guard_decision() -> None:
    rules = [
        {"each": {"tool": "pay"}, "preceded_by": {"tool": "look"}, "same": "arguments.order"},
        {"each": {"tool": "pay"}, "must": {"where": {"arguments.amount": {"le": 100}}}},
    ]
    contract = {"roles": {"clerk": {"tools": ["look", "pay"]}}, "budget": {"tool_calls": 10**6}, "rules": rules}
    guard = Guard(rolecall.Contract.load(contract), rolecall.Run(events=[]))
    call, done = rolecall.ToolCall(role="clerk", tool="pay", arguments={"order": 0, "amount": 40}), 0
    floor = microseconds(lambda: rolecall.ToolCall.model_validate_json(call.model_dump_json()))
    for events in (10, 100_000):
        for done in range(done, events // 2):  # noqa: B020
            guard.take(rolecall.ToolCall(role="clerk", tool="look", arguments={"order": done}))
            guard.take(rolecall.ToolResult(role="clerk", tool="look", status="ok"))
        assert not guard.objections(call)
        took = microseconds(lambda: guard.objections(call))
        print(f"guard, after {events:,} events: {took:.0f} µs (target: 50), {took / floor:.1f}x a trip through JSON")


def redaction() -> None:
    prose = "On 2026-12-25 at 10:04 the clerk looked up order 20261225-0042 and found it paid in full. " * 20
    secrets = ["casey@example.org", "4111 1111 1111 1111", "password: hunter2", "+1 415 555 0100", "sk-" + "a1" * 20]
    texts = [f"{prose}{secrets[n % 5]} {prose}" for n in range(1000)]
    redactor, size = _Redactor(), sum(map(len, texts))
    ours = size / microseconds(lambda: [redactor.text(text) for text in texts], 5)
    peer = size / microseconds(lambda: [json.loads(json.dumps(text)) for text in texts], 5)
    print(f"redaction, a secret in every 4 kB: {ours:.0f} MB/s against {peer:.0f} for a trip through JSON (target: 20)")


scripted_calls()
function_tools()
serve()
guard_decision()
redaction()
