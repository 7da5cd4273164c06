"""Sessions and states of OpenAI's Agents SDK, and parts of any history that we do not know."""

import json

import pytest

import rolecall
from support import FIXTURES, codes, events, faults, results, said

TASK = {"role": "user", "content": "Refund A1."}
DONE = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Refunded."}]}
NEVER_PAY = {"rules": [{"never": {"tool": "pay"}}]}


def python(tool, output, arguments="{}"):
    call = {"type": "function_call", "call_id": tool, "name": tool, "arguments": arguments}
    return [call, {"type": "function_call_output", "call_id": tool, "output": output}]


def javascript(tool, output, arguments="{}"):
    common = {"name": tool, "callId": tool, "status": "completed"}
    output = {"type": "text", "text": output} if isinstance(output, str) else output
    call = {"type": "function_call", "arguments": arguments, **common}
    return [call, {"type": "function_call_result", "output": output, **common}]


TO_BILLING = python("transfer_to_billing", '{"assistant": "Billing"}')


def read(shell, value):
    (run,) = rolecall.read(shell.write("saved", json.dumps(value)))
    return run


@pytest.mark.parametrize("name", ["agents_sdk_session.json", "agents_sdk_state.json"])
def test_what_the_sdk_saved(name):
    (run,) = rolecall.read(FIXTURES / "saved" / name)
    passed = [(each.recipient, each.fault) for each in events(run, "message") if each.handoff]
    assert passed == [("Billing Agent", None), ("legal_agent", "unrouted")]
    assert results(run) == [("Billing Agent", "pay", "ok"), ("Billing Agent", "broken", "error")]


@pytest.mark.parametrize("items", [python, javascript])
@pytest.mark.parametrize(
    ("tool", "arguments"), [("transfer_to_billing", "{}"), ("transfer_to_billing", '{"why": 1}'), ("ask_billing", "{}")]
)
def test_work_after_a_handoff_is_its_targets(shell, items, tool, arguments):
    run = read(shell, [TASK, *items(tool, '{"assistant": "Billing"}', arguments), *items("pay", '{"sum": 4}'), DONE])
    assert said(run)[1:] == [("assistant", "Transferred to Billing."), ("Billing", "Refunded.")]
    assert [(call.role, call.tool) for call in events(run, "tool_call")] == [("Billing", "pay")]
    rule = {"never": {"tool": "pay", "from": "Billing", "status": "ok", "where": {"data.sum": 4}}}
    assert (codes({"rules": [rule]}, run), codes({}, run)) == ({"rule"}, set())


def test_a_tool_whose_result_only_looks_like_a_handoffs_stays_a_call(shell):
    assert codes(NEVER_PAY, read(shell, [TASK, *python("pay", '{"assistant": "Ann"}'), DONE])) == {"rule"}


def test_a_handoff_that_failed_leaves_the_work_with_its_sender(shell):
    run = read(shell, [TASK, *python("transfer_to_billing", "Error: closed"), DONE])
    assert (faults(run), said(run)[-1]) == (["failed"], ("assistant", "Refunded."))


def test_who_goes_on_after_the_user_is_not_known(shell):
    run = read(shell, [TASK, *TO_BILLING, DONE, TASK, *python("pay", "paid"), DONE])
    assert results(run) == [(None, "pay", "ok")] and "whether Billing or the first agent" in run.stop.detail
    assert codes({"rules": [{"never": {"tool": "pay", "from": "Billing"}}]}, run) == {"unproven"}


def test_a_new_handoff_says_who_goes_on(shell):
    run = read(shell, [TASK, *TO_BILLING, DONE] * 2)
    assert (said(run)[-1], codes({}, run)) == (("Billing", "Refunded."), set())


@pytest.mark.parametrize(
    ("items", "status", "content"),
    [
        (python("pay", [{"type": "input_text", "text": "paid"}, {"type": "input_file"}]), "ok", "paid\n<input_file>"),
        (python("pay", '{"type":"text","text":"paid","annotations":null}'), "ok", "paid"),
        (python("pay", '{"type":"text","text":"hi","to":"Ann"}'), "ok", '{"type":"text","text":"hi","to":"Ann"}'),
        (javascript("pay", {"type": "image", "image": "AAAA"}), "ok", "<image>"),
        (javascript("pay", "Tool execution was not approved."), "denied", "Tool execution was not approved."),
    ],
)
def test_a_result_is_its_text(shell, items, status, content):
    (result,) = events(read(shell, [TASK, *items, DONE]), "tool_result")
    assert (result.status, result.content) == (status, content)


def test_a_hosted_call_of_the_javascript_sdk(shell):
    own = {"type": "mcp_call", "name": "pay", "server_label": "bank", "arguments": '{"order": "A1"}'}
    item = {"type": "hosted_tool_call", "id": "m1", "name": "mcp_call", "output": "paid", "providerData": own}
    (call,) = events(read(shell, [TASK, item, DONE]), "tool_call")
    assert (call.tool, call.arguments, call.hosted) == ("pay", {"order": "A1"}, True)


def test_a_state_that_waits_for_approval(shell):
    call, agent = javascript("pay", "")[0], {"name": "Billing"}
    items = [{"type": kind, "rawItem": call, "agent": agent} for kind in ("tool_call_item", "tool_approval_item")]
    step = {"type": "next_step_interruption"}
    run = read(shell, {"$schemaVersion": "1.0", "originalInput": "Pay.", "generatedItems": items, "currentStep": step})
    assert [(each.role, each.tool, each.decision) for each in run.events[1:]] == [("Billing", "pay", "pending")]
    assert run.stop.reason == "needs_human"


FOLDED = "For context, here is the conversation so far between the user and the previous agent:\n1. pay"


@pytest.mark.parametrize(
    "items",
    [
        [{"type": "compaction", "encrypted_content": "AAAA"}],
        [{"type": "unknown", "providerData": {}}],
        [{"type": "hosted_tool_call", "name": "wire_money"}],
        [{"type": "wire_money", "role": "assistant"}],
        [{"role": "assistant", "content": FOLDED}],
        [{"role": "model", "parts": [{"thoughtSignature": "AAAA", "wireMoney": {"sum": 9}}]}],
        [{"role": "model", "parts": [{"text": "Hello.", "wireMoney": {"sum": 9}}]}],
        [{"role": "model", "parts": [{"thought": True, "wireMoney": {"sum": 9}}]}],
        python("ask_clerk", "Done.", '{"input": "Pay it."}'),
    ],
)
def test_what_may_hide_a_call_proves_nothing(shell, items):
    assert codes(NEVER_PAY, read(shell, [TASK, *items, DONE])) == {"unproven"}


@pytest.mark.parametrize(
    "item",
    [
        {"role": "model", "parts": [{"thought": True, "functionCall": {"name": "pay"}}]},
        {"role": "assistant", **python("pay", "")[0]},
    ],
)
def test_a_call_in_an_odd_place_is_a_call(shell, item):
    assert "rule" in codes(NEVER_PAY, read(shell, [TASK, item, DONE]))
