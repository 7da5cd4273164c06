import asyncio
import contextlib
import contextvars
import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import rolecall
from rolecall._internal.runtime.scope import current
from support import check, codes, events, results, server

CONTRACT = {"roles": {"clerk": {"tools": ["look"]}}, "final_owner": "clerk", "budget": {"tool_calls": 2}}


@pytest.mark.parametrize("guard", [False, True])
def test_a_recorded_call_keeps_its_fields(guard):
    with rolecall.capture(contract=CONTRACT, guard=guard) as recorder:
        recorder.tool_call("look", role="clerk", parent="outer/inner", fault="truncated", redacted=True)
        recorder.tool_result("look")
        recorder.message("clerk", "Sorry.")
        recorder.stop("rejected")
    (call,) = events(recorder.run, "tool_call")
    assert (call.parent, call.fault, call.redacted) == ("outer/inner", "truncated", True)


def test_the_guard_and_check_agree_on_a_call_that_only_its_result_shows_denied():
    with rolecall.capture(contract=CONTRACT, guard=True) as recorder:
        for status in ("denied", "ok", "denied", "ok"):
            recorder.tool_call("look", role="clerk")
            recorder.tool_result("look", status=status)
        recorder.tool_call("pay", role="clerk", denied=True)
        recorder.message("clerk", "Done.")
    assert check(CONTRACT, recorder.run).passed


@pytest.mark.slow
def test_guarded_captures_leave_nothing_behind():
    def messages():
        gc.collect()
        return sum(isinstance(each, rolecall.Message) for each in gc.get_objects())

    contract, before = rolecall.Contract.load(CONTRACT), messages()
    for _ in range(200):
        with rolecall.capture(contract=contract, live=True, guard=True) as recorder:
            recorder.tool_call("look", role="clerk")
            recorder.tool_result("look", "paid")
            recorder.message("clerk", "Done.")
            recorder.stop()
    assert messages() - before < 10


def test_a_generators_capture_reaches_its_threads_and_no_others():
    def steps():
        with rolecall.capture():
            yield None
            with ThreadPoolExecutor(1) as pool:
                yield current(), pool.submit(current).result()

    stepping, unrelated = steps(), []
    contextvars.Context().run(next, stepping)
    thread = threading.Thread(target=lambda: unrelated.append(current()))
    thread.start()
    thread.join()
    in_generator, in_its_thread = contextvars.Context().run(next, stepping)
    assert in_generator and in_its_thread and unrelated == [None] and current() is None
    stepping.close()


async def test_an_async_generators_capture_reaches_its_tasks():
    async def where():
        return current()

    async def steps():
        with rolecall.capture():
            yield None
            yield await asyncio.create_task(where())

    async def step():
        return await anext(stepping)

    stepping = steps()
    seen = [await asyncio.create_task(step()) for _ in range(2)]
    await stepping.aclose()
    assert seen[1] is not None and current() is None


def ask_openai(url):
    import openai

    openai.OpenAI(base_url=url, api_key="k").responses.create(model="gpt-4.1-mini", input="Look it up.")


def ask_anthropic(url):
    import anthropic

    client = anthropic.Anthropic(base_url=url.removesuffix("/v1"), api_key="k")
    client.messages.create(model="claude", max_tokens=9, messages=[{"role": "user", "content": "Look it up."}])


SEARCHED = {
    ask_openai: {
        "output": [
            {"type": "web_search_call", "id": "1", "status": "completed", "action": {"type": "search", "query": "x"}},
            {"type": "mcp_call", "id": "2", "name": "pay", "server_label": "s", "arguments": "{}", "error": "down"},
        ]
    },
    ask_anthropic: {
        "stop_reason": "end_turn",
        "content": [
            {"type": "server_tool_use", "id": "1", "name": "web_search", "input": {"query": "x"}},
            {"type": "web_search_tool_result", "tool_use_id": "1", "content": []},
            {"type": "mcp_tool_use", "id": "2", "name": "pay", "server_name": "s", "input": {}},
            {"type": "mcp_tool_result", "tool_use_id": "2", "is_error": True, "content": "down"},
        ],
    },
}


@pytest.mark.parametrize("ask", SEARCHED)
def test_a_tool_that_the_provider_ran_is_a_hosted_call_and_the_guard_stops_the_run_after_it(ask):
    contract = {"rules": [{"never": {"tool": "pay"}}]}
    with server(lambda *_: SEARCHED[ask]) as (url, _), pytest.raises(rolecall.Blocked):
        with rolecall.capture(live=True, contract=contract, guard=True) as recorder:
            recorder.message("user", "Go.")
            ask(url)
    assert results(recorder.run) == [("system", "web_search", "ok"), ("system", "pay", "error")]
    assert [call.hosted for call in events(recorder.run, "tool_call")] == [True, True]
    assert "rule" in codes(contract, recorder.run)


def test_a_loop_that_swallows_a_dry_script_and_asks_again_is_ended_with_that_error():
    asked = []
    with pytest.raises(rolecall.RolecallError, match="Topic 0"), rolecall.capture(script={}):
        for number in range(1000):
            asked.append(number)
            with contextlib.suppress(Exception):
                input(f"Topic {number}?")
    assert 1 < len(asked) < 20
