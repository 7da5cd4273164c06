"""Agent Framework's sessions and threads."""

import json

import pytest

import rolecall
from support import FIXTURES, codes, events, results, said

SESSION = json.loads((FIXTURES / "saved/agent_framework_session.json").read_text())
MESSAGES = SESSION["state"]["in_memory"]["messages"]
TASK, DONE = MESSAGES[0], MESSAGES[-1]
PAY = {"type": "function_call", "call_id": "c1", "name": "pay", "arguments": "{}"}


def message(role, *contents, author="billing"):
    return {"type": "message", "role": role, "contents": contents, "author_name": author}


def result(text):
    return message("tool", {"type": "function_result", "call_id": "c1", "result": text})


def dotnet(value, case=lambda key: key[0].lower() + key[1:]):
    """The same in the spelling of .NET's serializer."""
    if not isinstance(value, dict):
        return [dotnet(each, case) for each in value] if isinstance(value, list) else value
    words = {key: key.title().replace("_", "") for key in value}
    fields = {case(words[key]): dotnet(item, case) for key, item in value.items() if key not in ("type", "items")}
    kind = value.get("type", "message").title().replace("_", "")
    return fields if kind == "Message" else {"$type": kind[0].lower() + kind[1:], **fields}


def read(shell, value):
    (run,) = rolecall.read(shell.write("saved", value if isinstance(value, str) else json.dumps(value)))
    return run


OLD = [each | {"type": "chat_message", "role": {"type": "role", "value": each["role"]}} for each in MESSAGES]
FORMS = {
    "session": SESSION,
    "list": MESSAGES,
    "history file": "\n".join(map(json.dumps, MESSAGES)),
    "thread": {"type": "agent_thread_state", "service_thread_id": None, "chat_message_store_state": {"messages": OLD}},
    ".NET thread": {"storeState": {"messages": dotnet(MESSAGES)}},
    ".NET session": {"stateBag": {"InMemoryChatHistoryProvider": {"messages": dotnet(MESSAGES)}}},
    ".NET list": dotnet(MESSAGES, str),
    "durable state": {"data": {"conversationHistory": [{"messages": [each]} for each in dotnet(MESSAGES)]}},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_thread_tells_the_same(shell, form):
    run = read(shell, FORMS[form])
    assert said(run) == [("user", "Refund A1."), ("billing", "Refunded.")]
    assert results(run) == [("billing", "pay", "ok"), ("billing", "broken", "error")]
    assert (events(run, "tool_call")[0].arguments, codes({}, run)) == ({"order": "A1"}, set())
    assert run.thread == ("s1" if form == "session" else None)


@pytest.mark.parametrize(
    ("tool", "text"), [("handoff_to_billing", '{"handoff_to": "billing"}'), ("handoff_to_1", "Transferred.")]
)
def test_a_handoff_tool_is_a_handoff(shell, tool, text):
    run = read(shell, [TASK, message("assistant", PAY | {"name": tool}, author="triage"), result(text), DONE])
    assert (run.events[1].sender, run.events[1].recipient, run.events[1].handoff) == ("triage", "billing", True)
    assert (results(run), codes({}, run)) == ([], set())


@pytest.mark.parametrize("first", [[], [PAY]])
def test_an_approved_call_counts_once_and_after_its_approval(shell, first):
    asked = [TASK, message("assistant", *first, {"type": "function_approval_request", "function_call": PAY})]
    assert read(shell, asked).stop.reason == "needs_human"
    decision = message("user", {"type": "function_approval_response", "approved": True, "function_call": PAY})
    run = read(shell, [*asked, decision, message("assistant", PAY), result("paid"), DONE])
    assert [each.kind for each in run.events[1:-1]] == ["approval", "approval", "tool_call", "tool_result"]
    assert codes({"approvals": ["pay"]}, run) == set()


def test_a_hosted_tools_content_is_a_call(shell):
    call = {"type": "mcp_server_tool_call", "call_id": "m1", "tool_name": "pay", "arguments": {"order": "A1"}}
    answer = {"type": "mcp_server_tool_result", "call_id": "m1", "output": DONE["contents"]}
    run = read(shell, [TASK, message("assistant", call, answer, *DONE["contents"])])
    assert (run.events[1].tool, run.events[1].hosted, run.events[2].content) == ("pay", True, "Refunded.")


@pytest.mark.parametrize(
    "value",
    [
        [TASK, message("assistant", {"type": "wire_money"}), DONE],
        [TASK, {"wire": "money"}, DONE],
        SESSION | {"service_session_id": "resp_1"},
        {"data": FORMS["durable state"]["data"] | {"truncation": {"evictedMessageCount": 4}}},
        SESSION | {"state": {"one": {"messages": MESSAGES}, "other": {"messages": [result("wired")]}}},
    ],
)
def test_what_a_thread_does_not_show_proves_nothing(shell, value):
    assert codes({"rules": [{"never": {"tool": "wire"}}]}, read(shell, value)) == {"unproven"}


def test_a_session_that_the_service_keeps_is_refused(shell):
    with pytest.raises(rolecall.RolecallError, match="the service keeps them, under the id resp_1"):
        read(shell, SESSION | {"service_session_id": "resp_1", "state": {}})
