"""A gate's streams, its store, and what it refuses to resume."""

import asyncio
import gc
import sqlite3
import threading
import uuid
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pydantic
import pytest
from sqlalchemy.orm import Session

import rolecall
from rolecall._internal.runtime.scope import current
from support import said

CONTRACT = {"approvals": ["pay"], "rules": [{"never": {"contains": "promise"}}]}
paid = []


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paid.clear()


def pay(to, amount=40):
    with rolecall.capture() as recorder:
        recorder.tool_call("pay", role="clerk", arguments={"to": to, "amount": amount})
        paid.append(amount)
        recorder.tool_result("pay", "ok")
        recorder.message("clerk", "Paid.")
        recorder.stop()
    return "paid"


def talk(*texts):
    for text in texts:
        with rolecall.capture() as recorder:
            recorder.message("clerk", text)
            recorder.stop()
        yield text


def gate(tenant="acme", store="runs.db"):
    return rolecall.Gate(CONTRACT, fallback=lambda: "fallback", store=store, wait=True, tenant=tenant)


def test_a_bad_resume_or_decision_is_an_error_and_executes_nothing(store):
    ours, opened = gate(store=store), rolecall.Store(store)
    run = ours.run(pay, "ann@example.org").run.id
    assert opened.waiting()[0].arguments["to"] == "ann@example.org" and opened.waiting(tenant="rival") == []
    with pytest.raises(rolecall.RolecallError, match="not one of the agents"):
        opened.approve(run, by="clerk")
    opened.approve(run, by="pat")
    for attempt, cause in [
        (lambda: opened.approve(run, by="sam"), "already approved by pat"),
        (lambda: opened.reject(run, by="sam"), "already approved by pat"),
        (lambda: ours.resume(run, pay, "bob@example.org"), r"other arguments \(to\)"),
        (lambda: ours.resume(run, pay, "ann@example.org", amount=41), r"other arguments \(amount\)"),
        (lambda: gate("rival", store).resume(run, pay, "ann@example.org"), "another tenant's"),
        (lambda: gate(None, store).resume(run, pay, "ann@example.org"), "another tenant's"),
        (lambda: ours.resume("nothing", pay, "ann@example.org"), "no Run with the id nothing"),
        (lambda: ours.resume(pay, "ann@example.org"), "id first"),
        (lambda: rolecall.Gate(CONTRACT, store=store).resume(run, pay), "wait=True"),
        (lambda: rolecall.Gate(CONTRACT, wait=True), "needs a store"),
        (lambda: opened.runs(tenent="acme"), "did you mean tenant"),
        (lambda: opened.delete(), "name the Runs"),
    ]:
        with pytest.raises(rolecall.RolecallError, match=cause):
            attempt()
    assert paid == [] and ours.resume(run, pay, to="ann@example.org").value == "paid"
    with pytest.raises(rolecall.RolecallError, match="has finished"):
        ours.resume(run, pay, "ann@example.org")
    assert paid == [40] and [each.id for each in opened.runs(status="pass", since="1h", limit=5)] == [run]
    assert opened.delete(tenant="acme") == 1 and opened.runs() == []


def test_the_command_line_and_python_decide_each_others_runs_without_the_apps_code(shell):
    run = gate().run(pay, "ann").run.id
    shell.env |= {"ROLECALL_STORE": "runs.db", "XDG_CONFIG_HOME": shell.env["XDG_DATA_HOME"]}
    assert "gate.resume" in shell("runs", "approve", run, "--by", "pat").out
    shell("runs", "resume", run).refused("gate.resume")

    shell.write("checks.py", "import rolecall\n@rolecall.rule(needs=[])\ndef fine(run): pass")
    app = "import rolecall\nwith rolecall.capture() as r:\n    r.tool_call('pay', role='clerk')"
    contract = {"approvals": ["pay"], "rules": [{"python": "checks.py:fine"}]}
    assert shell.app(app, "--guard", "--store", "runs.db", contract=contract).code == 3
    shell.write("checks.py", "raise SystemExit('loaded')")
    (call,) = rolecall.Store("runs.db").waiting()
    rolecall.Store("runs.db").approve(call.run_id, by="pat")
    with pytest.raises(rolecall.RolecallError, match="runs resume"):
        gate(None).resume(call.run_id, pay, "ann")


def test_a_run_that_the_fallback_has_answered_is_finished(monkeypatch):
    runs = [gate().run(pay, "ann").run.id for _ in range(2)]
    for run in runs:
        rolecall.Store("runs.db").approve(run, by="pat")
    assert gate().resume(runs[0], lambda to: 1 / 0, "ann").fell_back
    with monkeypatch.context() as switched:
        switched.setenv("ROLECALL_DELEGATION", "off")
        assert gate().resume(runs[1], pay, "ann").fell_back
    for run in runs:
        with pytest.raises(rolecall.RolecallError, match="has finished"):
            gate().resume(run, pay, "ann")
    assert paid == [] and rolecall.Store("runs.db").runs(status="waiting") == []


async def test_a_store_that_is_down_starts_no_team(monkeypatch):
    down = gate(store="postgresql://app:hunter2@127.0.0.1:9/db")
    for outcome in (down.run(paid.append, 1), await down.arun(paid.append, 1)):
        assert (outcome.value, outcome.run, paid) == ("fallback", None, []) and "app:***@" in outcome.verdict.error
        rolecall.export(outcome.run, outcome.verdict)
    with pytest.raises(rolecall.RolecallError, match="cannot use the store"):
        down.resume("any", paid.append, 1)

    monkeypatch.setenv("ROLECALL_STORE_TIMEOUT", "0.1")
    with closing(sqlite3.connect("runs.db", isolation_level=None)) as other:
        outcome = gate().run(lambda: (other.execute("BEGIN IMMEDIATE"), pay("ann")))
    assert outcome.fell_back and "locked" in outcome.verdict.error and paid == []


def test_streams_side_by_side_keep_to_their_own_runs_and_leave_their_consumer_outside():
    good, bad = gate().stream(talk, "one", "two"), gate().stream(talk, "three", "a promise", "four")
    assert (next(good), next(bad), current(), next(good)) == ("one", "three", None, "two")
    with pytest.raises(rolecall.RolecallError, match="read to its end"):
        assert good.outcome
    assert (list(bad), list(good)) == ([], [])
    assert (bad.outcome.value, good.outcome.value, good.outcome.verdict.passed) == ("fallback", None, True)
    assert said(good.outcome.run) == [("clerk", "one"), ("clerk", "two")]
    with pytest.raises(rolecall.Blocked):
        list(rolecall.Gate(CONTRACT).stream(talk, "a promise"))


async def test_a_stream_that_is_left_or_cancelled_is_stored_as_such_and_runs_no_fallback():
    async def slow():
        for chunk in talk("one", "two"):
            yield chunk
            await asyncio.sleep(99)

    left, closed, cancelled, dropped = gate().stream(talk, "one", "two"), *(gate().astream(slow) for _ in range(3))
    assert [next(left), await anext(closed), await anext(cancelled), await anext(dropped)] == ["one"] * 4
    left.close()
    await closed.aclose()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(anext(cancelled), 0.01)
    del dropped
    gc.collect()
    await asyncio.sleep(0.05)
    assert not any(each.outcome.fell_back or each.outcome.verdict for each in (left, closed, cancelled))
    assert [run.stop.reason for run in rolecall.Store("runs.db").runs(status="error")] == ["cancelled"] * 4


def test_a_request_leaves_nothing_behind():
    shared = gate()
    run = weakref.ref(shared.run(lambda: list(talk("one"))).run.events[0])
    shared.run(lambda: list(talk("two")))
    gc.collect()
    assert run() is None


class User:
    def __init__(self, name):
        self._name, self._cache = name, object()

    name = property(lambda self: self._name)


class Account:
    __slots__ = ("owner",)

    def __init__(self, name):
        self.owner = User(name)


class Letter(pydantic.BaseModel):
    id: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)
    to: str


@pytest.mark.parametrize("make", [User, Account, lambda name: {"messages": [Letter(to=name)]}])
@pytest.mark.parametrize("bound", [False, True])
def test_an_object_is_the_same_argument_if_it_holds_the_same(make, bound):
    def work(whose, database):
        return pay("ann")

    def given(name):
        arguments = make(name), Session()  # each session has a number of its own
        return [partial(work, *arguments)] if bound else [work, *arguments]

    run = gate().run(*given("alice")).run.id
    rolecall.Store("runs.db").approve(run, by="pat")
    with pytest.raises(rolecall.RolecallError, match=r"other arguments \(whose\)"):
        gate().resume(run, *given("bob"))
    assert paid == [] and gate().resume(run, *given("alice")).value == "paid"


def test_a_message_that_was_saved_and_loaded_is_the_same_argument():
    letter = Letter(to="ann")
    run = gate().run(lambda letter: pay(letter.to), letter).run.id
    rolecall.Store("runs.db").approve(run, by="pat")
    assert gate().resume(run, lambda letter: pay(letter.to), Letter(**letter.model_dump())).value == "paid"


def test_an_abandoned_stream_may_be_collected_on_a_thread_that_it_waits_for():
    abandoned, ended = threading.Event(), threading.Event()

    def chunks():
        with ThreadPoolExecutor(1) as pool:
            collected = pool.submit(lambda: (abandoned.wait(), gc.collect()))
            try:
                yield from talk("one", "two")
            finally:
                collected.result(timeout=20)
                ended.set()

    gc.disable()
    try:
        cycle = [gate().stream(chunks)]
        cycle.append(cycle)
        assert next(cycle[0]) == "one"
        del cycle
        abandoned.set()
        assert ended.wait(30)
    finally:
        gc.enable()


def test_work_that_only_returns_a_stream_is_told_its_method():
    assert gate().run(talk, "one").verdict.reasons == ["no team ran inside the gate; this work needs gate.stream(...)"]
