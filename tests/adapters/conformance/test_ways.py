"""A tool call is seen, guarded, canned and resumed alike, in whichever way the team is run."""

import json
import os
import sys

import pytest

from support import ROOT, check, codes, events, faults, results

WAYS = ["plain", "asynchronous", "streamed", "branches", "by_hand", "mcp", "middleware", "interrupted"]
each_way = pytest.mark.parametrize(
    "way", [pytest.param(way, marks=pytest.mark.slow if way == "mcp" else ()) for way in WAYS]
)
LOOKUP, REFUND = {"lookup": {"order": "A1"}}, {"refund": {"order": "A1", "amount": 40}}
LOOKUP_ONLY = {"roles": {"clerk": {"tools": ["lookup"]}, "auditor": {"optional": True}, "asker": {"optional": True}}}


def replies(desk, way):
    """CrewAI 1.9 drops all but the first of parallel calls, and AutoGen 0.5 makes only one round of them."""
    # LangGraph 1.0.0 executes again the calls beside one that was interrupted.
    in_turn = desk.framework == "crewai" or (desk.framework, way) == ("langgraph", "interrupted")
    calls = [{"call": LOOKUP}, {"call": REFUND}] if in_turn else [{"call": [LOOKUP, REFUND]}]
    asks_for_tools = way != "by_hand" or desk.framework in ("autogen", "langgraph")
    return {"clerk": [*calls * asks_for_tools, "Done."], "auditor": ["Audited."]}


@each_way
def test_each_call_is_seen_once_as_the_model_made_it(desk, way):
    run = desk.play(way, replies(desk, way))
    assert sorted(results(run)) == [("clerk", "lookup", "ok"), ("clerk", "refund", "ok")]
    assert {call.tool: call.arguments for call in events(run, "tool_call")} == LOOKUP | REFUND
    assert desk.ledger == ["lookup A1", "refund A1 40"]
    assert (run.stop.reason, faults(run), codes(LOOKUP_ONLY, run)) == ("completed", [], {"tool"})


@each_way
def test_the_guard_refuses_a_forbidden_call_and_agrees_with_check(desk, way):
    run = desk.play(way, replies(desk, way), contract=LOOKUP_ONLY, guard=True)
    assert sorted(results(run)) == [("clerk", "lookup", "ok"), ("clerk", "refund", "denied")]
    assert desk.ledger == ["lookup A1"] and check(LOOKUP_ONLY, run).passed


@each_way
def test_a_canned_tool_does_not_execute(desk, way):
    run = desk.play(way, replies(desk, way), tools={"lookup": "canned", "refund": {"fail": "down"}})
    told = sorted((each.status, each.content) for each in events(run, "tool_result"))
    assert told == [("error", "down"), ("ok", "canned")] and desk.ledger == []


# One process imports the framework, and each run forks from it.
RESUME = """
import json, pathlib, sys
from rolecall import Contract, Store
from rolecall._internal.backends.script_file import load_script
from rolecall._internal.runner import stored
from rolecall._internal.runner.job import App, Checking, Job, Replies, Reporting
from rolecall._internal.store.store import RunStore
__import__(sys.argv[1])
ledger, contract = pathlib.Path("ledger"), Contract.load({"approvals": ["refund"]})
for way, replies in json.loads(sys.argv[2]).items():
    ledger.write_text("")
    app, script = App(f"{sys.argv[1]}:{way}", is_module=True), load_script({"replies": replies})
    job = Job(app, Replies(script), Checking(contract, guard=True), reporting=Reporting(quiet_stdout=True), timeout=120)
    paused = stored.start(job, "runs.db")
    assert paused.waiting and "refund" not in ledger.read_text(), (way, paused.error)
    Store("runs.db").approve(paused.waiting[0], by="ops")
    error = stored.resume("runs.db", paused.waiting[0], True)[1].error
    print(json.dumps([way, error, RunStore("runs.db").get(paused.waiting[0]).status, sorted(ledger.read_text().splitlines())]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.slow
def test_a_run_waits_for_approval_and_resumes_with_no_tool_twice(desk, shell):
    ways = {way: replies(desk, way) for way in WAYS if desk.has(way)}
    shell.env["PYTHONPATH"] = os.pathsep.join([sys.path[0], str(ROOT / "tests")])
    done = shell.python("-c", RESUME, desk.module.__name__, json.dumps(ways), timeout=900)
    assert done.code == 0, done.err[-3000:]
    assert done.lines == [[way, None, "pass", ["lookup A1", "refund A1 40"]] for way in ways]
