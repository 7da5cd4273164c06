"""A method, stream or coroutine of a team is guarded or refused, wherever it is made and consumed."""

import asyncio
import contextlib
import contextvars
import inspect
import threading
from collections.abc import AsyncIterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest

import rolecall
from support import results

CONTRACT = {"roles": {"clerk": {"tools": ["lookup"]}, "auditor": {"optional": True}}}
REPLIES = {"clerk": [{"call": {"refund": {"order": "A1", "amount": 40}}}, "Done."], "auditor": ["Audited."]}
DENIED = [("clerk", "refund", "denied")]


def guarded():
    return rolecall.capture(contract=CONTRACT, guard=True, script={"replies": REPLIES})


def consume(made):
    async def finish():
        if inspect.isawaitable(made) and not isinstance(made, AsyncIterable):
            return await made
        return [each async for each in made]

    if isinstance(made, Iterator) or type(made).__name__ == "CrewStreamingOutput":
        return list(made)
    return asyncio.run(finish()) if inspect.isawaitable(made) or isinstance(made, AsyncIterable) else made


def test_a_method_that_is_passed_to_a_gate_is_guarded(desk):
    for method, arguments in list(desk.module.early_methods()):
        if arguments.get("stream") or "stream" in method.__name__:
            continue  # a gate hands over a result, and no stream
        gate = rolecall.Gate(CONTRACT, script={"replies": REPLIES})
        is_sync = method.__name__ in ("kickoff", "invoke")
        outcome = gate.run(method, **arguments) if is_sync else asyncio.run(gate.arun(method, **arguments))
        assert results(outcome.run) == DENIED and desk.ledger == [], method


def test_a_method_from_before_the_capture_is_guarded_or_refused(desk):
    for method, arguments in list(desk.module.early_methods()):
        try:
            with guarded() as recorder:
                consume(method(**arguments))
        except (rolecall.RolecallError, RuntimeError) as error:  # AutoGen wraps it
            assert "from before the capture" in str(error), method
        else:
            assert results(recorder.run) == DENIED, method
        assert desk.ledger == [], method


def test_what_is_made_inside_a_capture_does_not_run_after_it(desk):
    for start in desk.module.lazy_starts():
        with contextlib.suppress(rolecall.Blocked), guarded():
            made = start()
        with rolecall.capture(script={"replies": REPLIES}), pytest.raises(rolecall.Blocked):
            consume(made)
        assert desk.ledger == []


def test_what_is_made_inside_a_capture_is_guarded_on_a_thread_from_before_it(desk):
    for start in desk.module.lazy_starts():
        made, ready = [], threading.Event()
        thread = threading.Thread(target=lambda made=made, ready=ready: ready.wait(60) and consume(made[0]))
        thread.start()
        with guarded() as recorder:
            made.append(start())
            ready.set()
            thread.join()
        assert results(recorder.run) == DENIED and desk.ledger == []


def test_a_generators_capture_covers_it_on_any_thread(desk):
    def events():
        with guarded() as recorder:
            yield "started"
            desk.module.plain()
            yield "worked"
        yield recorder.run

    steps = events()
    with ThreadPoolExecutor(1) as pool:  # as a web server steps through it
        seen = [pool.submit(contextvars.Context().run, next, steps).result() for _ in range(3)]
    assert results(seen[-1]) == DENIED and desk.ledger == []
