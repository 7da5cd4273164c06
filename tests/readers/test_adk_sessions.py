"""Google ADK's sessions."""

import json

import pytest
from pydantic.alias_generators import to_snake

import rolecall
from support import FIXTURES, codes, events, faults, results, said

SESSION = json.loads((FIXTURES / "saved/adk_session.json").read_text())


def event(author, *parts, **more):
    content = {"content": {"parts": [{"text": each} if isinstance(each, str) else each for each in parts]}}
    return {"author": author, "invocationId": "i1", **(content if parts else {}), **more}


def call(tool, id="c1", **arguments):
    return {"functionCall": {"id": id, "name": tool, "args": arguments}}


def response(tool, id="c1", **fields):
    return {"functionResponse": {"id": id, "name": tool, "response": fields}}


TASK, DONE = event("user", "Refund A1."), event("desk", "Refunded.")


def read(shell, *listed):
    return rolecall.read(shell.write("saved", json.dumps({"id": "s1", "events": listed})))


def snake(value):
    if isinstance(value, dict):
        return {to_snake(key): snake(item) for key, item in value.items()}
    return [*map(snake, value)] if isinstance(value, list) else value


@pytest.mark.parametrize(
    "text",
    [json.dumps(snake(SESSION)), json.dumps(SESSION["events"]), "\n".join(map(json.dumps, SESSION["events"]))],
    ids=["snake case", "a list", "one a line"],
)
def test_every_form_of_an_adk_session_tells_the_same(shell, text):
    (run,) = rolecall.read(shell.write("saved", text))
    assert said(run) == [("user", "Refund A1."), ("triage", "Transferred to billing."), ("billing", "Refunded.")]
    assert (results(run), run.state, codes({}, run)) == ([("billing", "pay", "ok")], {"answer": "Refunded."}, set())
    assert [each.input_tokens for each in events(run, "model_call")] == [142, 442, 455]


def test_each_message_of_the_users_starts_a_run_of_one_thread(shell):
    assert [(run.thread, len(run.events)) for run in read(shell, TASK, DONE, TASK, DONE)] == [("s1", 2)] * 2


def test_the_answer_to_a_tasks_question_continues_its_run(shell):
    asks = event("intake", "Which order?", isolationScope="c1")
    assert [run.stop.reason for run in read(shell, TASK, asks)] == ["needs_human"]
    ends = [event("intake", call("finish_task", order="A1")), event("intake", response("finish_task", result="ok"))]
    (run,) = read(shell, TASK, asks, event("user", "A1"), *ends)
    assert (said(run)[-1], results(run)) == (("intake", '{"order": "A1"}'), [])


@pytest.mark.parametrize(
    ("fields", "status", "content"),
    [
        ({"result": "paid"}, "ok", "paid"),
        ({"status": "error"}, "error", '{"status": "error"}'),
        ({"content": [{"type": "text", "text": "closed"}], "isError": True}, "error", "closed"),
    ],
)
def test_a_response_is_the_tools_own_result(shell, fields, status, content):
    (run,) = read(shell, TASK, event("desk", call("pay")), event("desk", response("pay", **fields)), DONE)
    assert [(each.status, each.content) for each in events(run, "tool_result")] == [(status, content)]


def test_of_two_transfers_one_is_unrouted(shell):
    calls = [call("transfer_to_agent", name, agent_name=name) for name in ("legal", "desk")]
    answers = [response("transfer_to_agent", name, result=None) for name in ("legal", "desk")]
    taken = event("triage", *answers, actions={"transferToAgent": "desk"})
    (run,) = read(shell, TASK, event("triage", *calls), taken, DONE)
    assert [(each.recipient, each.fault) for each in run.events[1:3]] == [("legal", "unrouted"), ("desk", None)]


def test_a_callbacks_transfer_to_a_pipeline_goes_to_its_first_agent(shell):
    (run,) = read(shell, TASK, event("triage", actions={"transferToAgent": "refunds"}), DONE)
    assert (run.events[1].handoff, run.events[1].recipient, codes({}, run)) == (True, "desk", set())


@pytest.mark.parametrize(
    ("confirmed", "outcome", "kinds", "found"),
    [
        (True, {"result": "paid"}, ["pending", "approved", "tool_call", "tool_result"], set()),
        (False, {"error": "rejected"}, ["pending", "rejected", "tool_call", "tool_result"], set()),
        (False, {"result": "paid"}, ["pending", "rejected", "tool_call", "tool_result"], {"unproven"}),
    ],
)
def test_a_confirmation_is_an_approval(shell, confirmed, outcome, kinds, found):
    asked = [
        TASK,
        event("desk", call("pay")),
        event("desk", call("adk_request_confirmation", "c2", originalFunctionCall={"id": "c1", "name": "pay"})),
        event("desk", response("pay", error="Wait."), actions={"requestedToolConfirmations": {"c1": {}}}),
    ]
    assert read(shell, *asked)[0].stop.reason == "needs_human"
    decision = event("user", response("adk_request_confirmation", "c2", confirmed=confirmed))
    (run,) = read(shell, *asked, decision, event("desk", response("pay", **outcome)), DONE)
    assert [getattr(each, "decision", each.kind) for each in run.events[1:-1]] == kinds
    assert codes({"approvals": ["pay"]}, run) == found


def node(name, *parts, **more):
    return event("flow", *parts, nodeInfo={"path": f"flow@1/{name}@1"}, **more)


def test_a_workflows_nodes_are_steps(shell):
    (run,) = read(shell, TASK, node("sort", output=1), node("sort", actions={"route": "big"}), node("tell", "Done."))
    assert [(step.name, step.branch) for step in events(run, "step")] == [("sort", "big"), ("tell", None)]
    assert said(run)[-1] == ("tell", "Done.")


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ([event("desk", errorCode="SAFETY"), DONE], ["refused"]),
        ([event("desk", "Refun", finishReason="MAX_TOKENS")], ["truncated"]),
        ([event("desk", "Refun", partial=True)], ["truncated"]),
        ([event("desk", "Refun", partial=True), DONE], []),
        ([node("fetch", errorCode="HTTPError")], ["failed"]),
        ([node("fetch", errorCode="HTTPError"), node("fetch", "Done.")], []),
    ],
)
def test_a_failure_in_a_session_is_a_fault(shell, listed, expected):
    assert faults(read(shell, TASK, *listed)[0]) == expected


def test_an_agent_tool_may_hide_calls(shell):
    (run,) = read(shell, TASK, event("desk", call("clerk", request="Pay.")), event("desk", response("clerk")), DONE)
    assert codes({"rules": [{"never": {"tool": "pay"}}]}, run) == {"unproven"}


def test_a_session_without_events_is_refused(shell):
    with pytest.raises(rolecall.RolecallError, match="ADK session: it has no messages"):
        rolecall.read(shell.write("saved", json.dumps(SESSION | {"events": []})))


def test_a_text_that_is_null_was_not_kept(shell):
    assert said(read(shell, TASK, event("desk", {"text": None}))[0])[-1] == ("desk", None)
