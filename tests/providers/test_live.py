"""What a real provider's reply counts as: its tokens, its cost, its faults and the tools that it ran."""

import json
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import openai
import pytest
import requests
from sdks import CLAUDE, HI

import rolecall
from support import check, codes, completion, events, faults, server

CHAT, RESPONSES, MESSAGES = "/chat/completions", "/responses", "/messages"
GEMINI, CONVERSE = "/models/gemini-2.5-flash:generateContent", f"/model/{CLAUDE}/converse"
ASKED = {"model": "deployment", "messages": HI, "input": "hi", "contents": []}
SSE = {"content-type": "text/event-stream"}


def live(path, *answers, asked=ASKED, **options):
    """The Run in which each answer comes to the same request."""
    left = list(answers)
    with server(lambda *_: left.pop(0)) as (url, _), rolecall.capture(live=True, **options) as recorder:
        with recorder._open().scope.entered():
            for _ in answers:
                httpx.post(url + path, json=asked)
        recorder.message("a", "Done.")
        recorder.stop()
    return recorder.run


def chat(model, **usage):
    return completion("ok") | {"model": model, "usage": {"prompt_tokens": 1000, "completion_tokens": 100} | usage}


def claude(content=(), stop="end_turn", **usage):
    counts = {"input_tokens": 1000, "output_tokens": 100} | usage
    return {"model": "claude-sonnet-4-5", "content": list(content), "stop_reason": stop, "usage": counts}


def response(*output, **fields):
    usage = {"input_tokens": 1000, "output_tokens": 100}
    return {"model": "gpt-4.1", "status": "completed", "output": list(output), "usage": usage} | fields


def gemini(**candidate):
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 100, "thoughtsTokenCount": 900}
    return {"candidates": [{"finishReason": "STOP"} | candidate], "usageMetadata": usage}


def converse(*content, stop="end_turn"):
    usage = {"inputTokens": 1000, "outputTokens": 100}
    return {"output": {"message": {"content": list(content)}}, "stopReason": stop, "usage": usage}


SEARCH = {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "q"}}
AN_HOUR = {"cache_creation_input_tokens": 1000, "cache_creation": {"ephemeral_1h_input_tokens": 1000}}
COMPACTION = {"type": "compaction", "input_tokens": 2000, "output_tokens": 200}
# Each sum is in millionths of a dollar, by the vendor's price list.
COSTS = {
    "the model that answered": (CHAT, chat("gpt-4o-2024-08-06"), 1100, 2500 + 1000),
    "cache reads": (CHAT, chat("gpt-5", prompt_tokens_details={"cached_tokens": 1000}), 1100, 125 + 1000),
    "priority": (CHAT, chat("gpt-5") | {"service_tier": "priority"}, 1100, 2500 + 2000),
    "audio": (CHAT, chat("gpt-audio", prompt_tokens_details={"audio_tokens": 1000}), 1100, 32000 + 1000),
    "reasoning apart": (
        CHAT,
        chat("grok-4", total_tokens=2000, completion_tokens_details={"reasoning_tokens": 900}),
        2000,
        3000 + 15000,
    ),
    "cache writes for an hour": (MESSAGES, claude(**AN_HOUR), 2100, 3000 + 6000 + 1500),
    "Anthropic's searches": (MESSAGES, claude(server_tool_use={"web_search_requests": 2}), 1100, 4500 + 20000),
    "iterations": (MESSAGES, claude(iterations=[COMPACTION, {"type": "message"}]), 3300, 4500 + 9000),
    "OpenAI's searches": (RESPONSES, response(SEARCH), 1100, 2000 + 800 + 10000),
    "thoughts": (GEMINI, gemini(), 2000, 300 + 2500),
    "the model in the path": (CONVERSE, converse(), 1100, 3000 + 1500),
}


@pytest.mark.parametrize("path, answer, tokens, cost", COSTS.values(), ids=COSTS)
def test_tokens_and_cost_come_from_the_whole_reply(path, answer, tokens, cost):
    asked = {"messages": HI, "contents": []} if path in (GEMINI, CONVERSE) else ASKED
    (call,) = events(live(path, answer, asked=asked), "model_call")
    assert (call.input_tokens + call.output_tokens, call.usd) == (tokens, pytest.approx(cost / 1e6))


def test_a_contracts_price_comes_ahead_of_the_list_and_an_unknown_one_proves_nothing():
    run = live(CHAT, chat("gpt-4o"))
    prices = {"prices": {"deploy*": {"input": 100, "output": 1000}}}  # $0.20
    assert [codes(prices | {"budget": {"usd": usd}}, run) for usd in (0.2, 0.19)] == [set(), {"budget"}]
    assert codes({"budget": {"usd": 9}}, live(CHAT, chat("house-model"))) == {"unproven"}


def test_a_price_that_fits_no_model_is_a_warning():
    contract = {"prices": {"deploymnt": {"input": 1, "output": 1}}}
    assert "prices deploymnt, but the Run has deployment" in check(contract, live(CHAT, chat("gpt-4o"))).warnings[0]


def test_a_model_that_one_host_lists_has_that_hosts_price():
    run = live(CHAT, chat("llama-3.3-70b-versatile"), asked=ASKED | {"model": "llama-3.3-70b-versatile"})
    assert [codes({"budget": {"usd": usd}}, run) for usd in (0.00067, 0.00066)] == [set(), {"budget"}]


def test_the_guard_sends_nothing_after_a_call_that_its_budget_could_not_count():
    with server(lambda *_: chat("house-model")) as (url, received), pytest.raises(rolecall.Blocked, match="no price"):
        with rolecall.capture(live=True, contract={"budget": {"usd": 9}}, guard=True) as recorder:
            with recorder._open().scope.entered():
                assert [httpx.post(url + CHAT, json=ASKED).status_code for _ in range(2)] == [200, 400]
    assert len(received) == 1


def test_a_cut_off_reply_fails_a_run_that_may_end_at_its_limit():
    run = live(CHAT, completion("Half an ans", "length"))
    run.stop.reason = "max_turns"
    assert codes({"stop": ["max_turns"]}, run) == {"incomplete"}


def with_a_second_choice(reason):
    return completion("ok") | {"choices": completion("ok")["choices"] + completion("o", reason)["choices"]}


@pytest.mark.parametrize(
    "path, answer, fault",
    [
        (CHAT, completion("", "error"), "failed"),
        (CHAT, completion("", "server_timeout"), "failed"),
        (CHAT, completion("", "schema_enforcement_failed"), "unparsed"),
        (CHAT, with_a_second_choice("length"), "truncated"),
        (CHAT, {"choices": []}, "unparsed"),
        (RESPONSES, response(status="failed"), "failed"),
        (MESSAGES, claude(stop="pause_turn"), "truncated"),
        (GEMINI, gemini(finishReason="MALFORMED_FUNCTION_CALL"), "unparsed"),
        (GEMINI, {"promptFeedback": {"blockReason": "SAFETY"}}, "refused"),
        (CONVERSE, converse(stop="content_filtered"), "truncated"),
    ],
)
def test_a_reply_that_is_no_finished_answer_is_a_fault(path, answer, fault):
    assert faults(live(path, answer)) == [fault]


def test_a_paused_turn_that_the_app_sends_back_is_no_fault():
    assert faults(live(MESSAGES, claude(stop="pause_turn"), claude())) == []


def stream_of(*chunks):
    return 200, SSE, "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode()


def delta(text, reason=None):
    return {"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": reason}]}


def test_an_error_inside_a_stream_is_a_failed_attempt_that_a_retry_clears():
    broken, asked = stream_of(delta("o"), {"error": {"message": "overloaded"}}), ASKED | {"stream": True}
    assert faults(live(CHAT, broken, asked=asked)) == ["failed"]
    assert faults(live(CHAT, broken, stream_of(delta("ok", "stop")), asked=asked)) == []


@pytest.mark.parametrize(
    "path, answer, tool",
    [
        (
            RESPONSES,
            response({"type": "mcp_call", "id": "m", "name": "refund", "arguments": "{}", "output": "ok"}),
            "refund",
        ),
        (RESPONSES, response(SEARCH), "web_search"),
        (MESSAGES, claude([{"type": "mcp_tool_use", "id": "m", "name": "refund", "input": {}}]), "refund"),
        (GEMINI, gemini(content={"parts": [{"executableCode": {"code": "1"}}]}), "code_execution"),
        (
            CONVERSE,
            converse({"toolUse": {"toolUseId": "t", "name": "nova_grounding", "type": "server_tool_use"}}),
            "nova_grounding",
        ),
    ],
)
def test_a_tool_that_the_provider_ran_is_a_call_after_which_the_guard_stops_the_run(path, answer, tool):
    contract, run = {"rules": [{"never": {"tool": tool}}]}, live(path, answer)
    assert [call.hosted for call in events(run, "tool_call")] == [True] and codes(contract, run) == {"rule"}
    with pytest.raises(rolecall.Blocked):
        live(path, answer, contract=contract, guard=True)


@pytest.mark.parametrize(
    "path, asked", [("/responses/compact", ASKED), (RESPONSES, ASKED | {"background": True}), ("/chat", ASKED)]
)
def test_a_call_that_cannot_be_read_is_never_free_and_is_never_sent_offline(path, asked):
    run = live(path, {"status": "queued"}, asked=asked)
    assert codes({"budget": {"model_calls": 1}}, run) == set() and codes({"budget": {"usd": 9}}, run) == {"unproven"}
    with server(lambda *_: {}) as (url, received), pytest.raises(rolecall.RolecallError, match="does not speak"):
        with rolecall.capture(script={}):
            httpx.post(url + path, json=asked)
    assert received == []


def test_a_call_by_a_client_that_cannot_be_read_counts():
    with server(lambda *_: completion("ok")) as (url, _), rolecall.capture(live=True) as recorder:
        urllib.request.urlopen(url + CHAT, json.dumps(ASKED).encode()).close()
    assert [(call.model, call.input_tokens) for call in recorder.run.events] == [("deployment", None)]


@pytest.fixture
def slow_provider():
    """It sends the rest of its stream only when it is told to."""
    go_on = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.wfile.write(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\nconnection: close\r\n\r\n")
            self.send(stream_of(delta("o"))[2])
            if go_on.wait(20):
                usage = {"usage": {"prompt_tokens": 3, "completion_tokens": 2}}
                self.send(stream_of(delta("k", "stop") | usage)[2] + b"data: [DONE]\n\n")
                self.send(b"")

        def send(self, part):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}{CHAT}", go_on
        go_on.set()
        running.shutdown()


def lines_by_httpx(url):
    client = httpx.Client()
    return client.send(client.build_request("POST", url, json=ASKED | {"stream": True}), stream=True).iter_lines()


def lines_by_requests(url):
    return map(bytes.decode, requests.post(url, json=ASKED | {"stream": True}, stream=True).iter_lines(None))


@pytest.mark.parametrize("lines_of", [lines_by_httpx, lines_by_requests])
def test_a_stream_reaches_the_app_as_it_comes_and_counts_at_its_last_event(lines_of, slow_provider, tmp_path):
    url, go_on = slow_provider
    with rolecall.capture(live=True, record=tmp_path / "r.yaml", store=tmp_path / "runs.db", whole=True) as recorder:
        recorder.step("start")
        lines = lines_of(url)
        assert '"o"' in next(lines)
        go_on.set()
        assert "data: [DONE]" in lines
        assert [call.output_tokens for call in events(recorder.run, "model_call")] == [2]


@pytest.mark.parametrize("lines_of", [lines_by_httpx, lines_by_requests])
def test_a_stream_that_is_left_counts_and_is_not_recorded(lines_of, slow_provider, tmp_path):
    with pytest.raises(rolecall.RolecallError, match="not read to its end"):
        with rolecall.capture(live=True, record=tmp_path / "r.yaml") as recorder:
            lines = lines_of(slow_provider[0])
            next(lines)
    assert [(call.input_tokens, call.fault) for call in events(recorder.run, "model_call")] == [(None, None)]
    assert not (tmp_path / "r.yaml").exists()


def test_a_fault_of_ours_in_reading_a_reply_is_not_hidden_by_the_sdks_retry(monkeypatch):
    faults = [ZeroDivisionError()]

    def expect_calls(*args):
        if faults:
            raise faults.pop()
        return True

    monkeypatch.setattr("rolecall._internal.runtime.app_tools.wire.expect_calls", expect_calls)
    with server(lambda *_: completion("Done.")) as (url, _):
        with pytest.raises(rolecall.RolecallError, match="cannot record"), rolecall.capture(live=True):
            openai.OpenAI(base_url=url, api_key="k").chat.completions.create(model="m", messages=[])
