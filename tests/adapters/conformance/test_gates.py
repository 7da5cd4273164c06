"""Waiting, resuming, streaming and `protect`, on every framework."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from test_ways import LOOKUP_ONLY, replies

import rolecall
from apps import CONTRACT, REPLIES, desk_source, ledger
from rolecall._internal.runtime import process, protection
from support import events, results

ASKS = CONTRACT | {"approvals": ["refund"]}


@pytest.fixture
def work(framework, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def work():
        exec(desk_source(framework), {})
        return "shipped"

    return work


def waiting_gate(**options):
    return rolecall.Gate(ASKS, fallback=lambda: "fallback", store="runs.db", wait=True, **options)


@pytest.mark.parametrize(("decision", "paid"), [("approve", ["refund A1"]), ("reject", [])])
def test_a_gate_waits_for_a_person_and_goes_on(work, tmp_path, decision, paid):
    gate, store = waiting_gate(script={"replies": REPLIES}), rolecall.Store("runs.db")
    first = gate.run(work)
    assert (first.waiting, first.value, first.fell_back, first.run.stop.reason) == (True, None, False, "needs_human")
    (call,) = store.waiting()
    assert (call.run_id, call.role, call.tool, call.arguments["amount"]) == (first.run.id, "clerk", "refund", 40)
    getattr(store, decision)(call.run_id, by="pat")
    second = gate.resume(call.run_id, work)
    assert (second.value, second.run.id, ledger(tmp_path)) == ("shipped", first.run.id, ["lookup A1", *paid, "shipped"])
    assert [each.by for each in events(store.get(call.run_id), "approval")] == ["pat"] and store.waiting() == []


def test_one_script_in_a_test_serves_both_halves(work, tmp_path):
    with rolecall.capture(script={"replies": REPLIES}) as recorder:
        run = waiting_gate().run(work).run.id
        rolecall.Store("runs.db").approve(run, by="pat")
        assert waiting_gate().resume(run, work).value == "shipped"
    assert [each.stop.reason for each in recorder.runs] == ["needs_human", "completed"]
    assert ledger(tmp_path) == ["lookup A1", "refund A1", "shipped"]


async def test_a_stream_waits_too_and_is_resumed_as_a_whole(work, tmp_path):
    async def chunks():
        yield "Looking."
        yield await asyncio.to_thread(work)

    gate = waiting_gate(script={"replies": REPLIES})
    stream = gate.astream(chunks)
    assert [chunk async for chunk in stream] == ["Looking."] and stream.outcome.waiting
    rolecall.Store("runs.db").approve(stream.outcome.run.id, by="pat")
    assert (await gate.aresume(stream.outcome.run.id, chunks)).value == ["Looking.", "shipped"]
    assert ledger(tmp_path) == ["lookup A1", "refund A1", "shipped"]


def test_a_frameworks_own_stream_is_guarded_on_any_thread(desk):
    desk.needs("streamed")
    gate = rolecall.Gate(LOOKUP_ONLY, script={"replies": replies(desk, "streamed")})

    def chunks():
        yield "before"
        desk.module.streamed()
        yield "after"

    stream, got = gate.stream(chunks), []
    for _ in range(3):
        with ThreadPoolExecutor(1) as pool:
            got.append(pool.submit(next, stream, None).result())
    assert got == ["before", "after", None] and desk.ledger == ["lookup A1"]
    assert sorted(results(stream.outcome.run)) == [("clerk", "lookup", "ok"), ("clerk", "refund", "denied")]


def test_a_protected_process_starts_no_team_outside_a_guard(work, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    rolecall.protect()
    try:
        with pytest.raises(rolecall.Blocked, match="outside any guard"):
            work()
        with pytest.raises(rolecall.Blocked, match="outside any guard"), rolecall.capture(script={"replies": REPLIES}):
            work()
        assert ledger(tmp_path) == []
        assert rolecall.Gate(CONTRACT, script={"replies": REPLIES}).run(work).value == "shipped"
    finally:
        protection._is_on.clear()
        process._process_lifetime.close()
