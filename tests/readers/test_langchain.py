import json

import pytest

import rolecall
from support import codes, events, faults, results, said


def message(type, content, id=None, **more):
    return {"type": type, "content": content, "id": id, "name": None, "additional_kwargs": {}, **more}


def asks(tool, id="m2", name="desk", **arguments):
    return message("ai", "", id, name=name, tool_calls=[{"name": tool, "args": arguments, "id": "c1"}])


TASK = message("human", "Refund A1.", "m1")
FOUND = message("tool", "paid", "m3", name="lookup", tool_call_id="c1", status="success")
DONE = message("ai", [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Done."}], "m4", name="desk")
HISTORY = [TASK, asks("lookup", order="A1"), FOUND, DONE]
SAID = [("user", "Refund A1."), ("desk", "Done.")]
NEVER_PAY = {"rules": [{"never": {"tool": "pay"}}]}


def lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def read(shell, value):
    return rolecall.read(shell.write("saved", value))


def constructor(dump):
    name = {"human": "HumanMessage", "ai": "AIMessage", "tool": "ToolMessage"}[dump["type"]]
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", name], "kwargs": dump}


@pytest.mark.parametrize("form", [dict, constructor, lambda dump: {"type": dump["type"], "data": dump}])
@pytest.mark.parametrize(
    "hold", [list, lines, lambda all: {"messages": all}, lambda all: {"values": {"messages": all}}]
)
def test_every_dump_tells_the_same(shell, form, hold):
    (run,) = read(shell, hold([form(each) for each in HISTORY]))
    assert (said(run), results(run)) == (SAID, [("desk", "lookup", "ok")])
    assert codes({"stop": ["completed"]}, run) == {"unproven"}


def test_two_conversations_in_a_log_are_two_runs(shell):
    assert [said(run) for run in read(shell, lines(HISTORY * 2))] == [SAID, SAID]


def test_a_team_may_have_kept_its_tool_calls_out_of_the_state(shell):
    assert codes(NEVER_PAY, read(shell, HISTORY)[0]) == set()
    assert codes(NEVER_PAY, read(shell, [*HISTORY, message("ai", "Paid.", name="billing")])[0]) == {"unproven"}


def test_failures_and_handoffs(shell):
    cut = message("ai", "Ref", name="billing", response_metadata={"finish_reason": "length"})
    moved = message("tool", "ok", tool_call_id="c1")
    history = [asks("transfer_to_bank", sum=5), {**FOUND, "status": "error"}, asks("transfer_to_billing"), moved, cut]
    (run,) = read(shell, history)
    assert results(run) == [("desk", "transfer_to_bank", "error")] and faults(run) == ["truncated"]
    assert [each.recipient for each in events(run, "message") if each.handoff] == ["billing"]


@pytest.mark.parametrize("hold", [list, lines])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda ns, update: [ns, update],
        lambda ns, update: [ns, "updates", update],
        lambda ns, update: {"ns": ns, "update": update},
        lambda ns, update: {"type": "updates", "ns": ns, "data": update},
    ],
)
def test_a_stream_with_subgraphs_shows_each_message_once(shell, hold, wrap):
    inner = zip(["agent", "tools", "agent"], HISTORY[1:], strict=True)
    updates = [wrap(["desk:1"], {node: {"messages": [each]}}) for node, each in inner]
    (run,) = read(shell, hold([*updates, wrap([], {"desk": {"messages": HISTORY}})]))
    assert (said(run), results(run)) == (SAID, [("desk", "lookup", "ok")])
    assert codes(NEVER_PAY, run) == set()


def test_a_stream_without_subgraphs(shell):
    again = {"writer": {"messages": [message("ai", "Draft.")]}}
    (run,) = read(shell, lines([again, {"router": None}, again, {"__interrupt__": [{"value": "Send it?"}]}]))
    assert said(run) == [("writer", "Draft.")] * 2 and run.stop.reason == "needs_human"
    assert codes(NEVER_PAY, run) == {"unproven"}
