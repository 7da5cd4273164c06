"""Every way to a tool, ADK's own confirmations, and what a tool does through its context."""

import contextlib

import pytest
from adk_support import Chat, agent, call, capture, play
from google.adk.agents import LoopAgent, SequentialAgent
from google.adk.code_executors import BaseCodeExecutor
from google.adk.code_executors.code_execution_utils import CodeExecutionResult
from google.adk.tools import FunctionTool, LongRunningFunctionTool
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.genai.types import FunctionDeclaration
from pydantic import BaseModel

import rolecall
from support import check, events, faults, results, said

PAY = call("refund", order="A1")
NO_TOOLS = {"contract": {"roles": {"clerk": {}}}, "guard": True}
paid = []


@pytest.fixture(autouse=True)
def nothing_is_paid_yet():
    paid.clear()


def refund(order: str) -> str:
    paid.append(order)
    return "refunded"


class OwnTool(BaseTool):
    def _get_declaration(self):
        return FunctionDeclaration(name=self.name, description="Pays.")

    async def run_async(self, *, args, tool_context):
        return refund(**args)


class Overriding(FunctionTool):
    async def run_async(self, *, args, tool_context):
        return await super().run_async(args=args, tool_context=tool_context)


@pytest.mark.parametrize("tool", [OwnTool(name="refund", description="Pays."), Overriding(refund)])
def test_a_tool_class_is_guarded_and_seen_once(tool):
    clerk, replies = agent("clerk", tools=[tool]), {"clerk": [PAY, "Done."]}
    assert (results(play(clerk, replies, **NO_TOOLS)), paid) == ([("clerk", "refund", "denied")], [])
    assert (results(play(clerk, replies)), paid) == ([("clerk", "refund", "ok")], ["A1"])


def test_code_in_a_reply_is_the_tool_execute_code():
    class Executor(BaseCodeExecutor):
        def execute_code(self, invocation_context, code_execution_input):
            return CodeExecutionResult(stdout=refund(code_execution_input.code))

    clerk, replies = agent("clerk", code_executor=Executor()), {"clerk": ["Look.\n```python\npay()\n```", "Done."]}
    with contextlib.suppress(rolecall.Blocked), capture(replies, **NO_TOOLS) as recorder:
        Chat(clerk).send()
    assert results(recorder.run) == [("clerk", "execute_code", "denied")]
    assert events(play(clerk, replies, {"*": "canned"}), "tool_result")[0].content == "canned" and paid == []
    run = play(clerk, replies)
    assert events(run, "tool_call")[0].arguments == {"code": "pay()"} and paid == ["pay()"]
    # Some versions of ADK 2 take the reply that had the code for a blank one, and ask no further.
    assert said(run)[1:] == [("clerk", "Done.")] or faults(run) == ["empty"]


def test_a_canned_result_does_not_hide_missing_arguments():
    run = play(agent("clerk", tools=[refund]), {"clerk": [call("refund"), "Done."]}, {"*": "canned"})
    assert results(run) == [("clerk", "refund", "error")] and "mandatory" in events(run, "tool_result")[0].content


def test_a_tool_that_raises_ends_the_run():
    def refund(order: str):
        raise LookupError(order)

    run = play(agent("clerk", tools=[refund]), {"clerk": [PAY]}, raises=LookupError)
    assert (results(run), run.stop.reason) == ([("clerk", "refund", "error")], "error")


@pytest.mark.parametrize("confirmed, status", [(True, "ok"), (False, "denied")])
@pytest.mark.parametrize("stops_reading", [False, True])
def test_a_confirmation_is_an_approval_in_the_same_run(confirmed, status, stops_reading):
    chat = Chat(agent("clerk", tools=[FunctionTool(refund, require_confirmation=lambda order: order == "A1")]))
    contract = {"approvals": ["refund"]}
    with capture({"clerk": [PAY, "Done."]}, contract=contract, guard=True) as recorder:
        chat.send(until=lambda event: stops_reading and event.long_running_tool_ids)
        assert (recorder.run.stop.reason, results(recorder.run), paid) == ("needs_human", [], [])
        chat.answer(confirmed=confirmed)
    (run,) = recorder.runs
    assert [each.decision for each in events(run, "approval")] == ["approved" if confirmed else "rejected"]
    assert (results(run), len(paid)) == ([("clerk", "refund", status)], confirmed)
    assert said(run)[1:] == [("clerk", "Done.")] and check(contract | {"stop": "completed"}, run).passed


def test_a_tool_that_asks_for_a_confirmation_itself_is_one_call():
    def refund(order: str, tool_context):
        if tool_context.tool_confirmation:
            return "refunded"
        tool_context.request_confirmation(hint="Pay?")
        tool_context.actions.skip_summarization = True
        return "waiting"

    chat = Chat(agent("clerk", tools=[refund]))
    with capture({"clerk": [PAY, "Done."]}) as recorder:
        chat.send()
        chat.answer(confirmed=True)
    assert [len(events(recorder.run, kind)) for kind in ("tool_call", "approval", "tool_result")] == [1, 1, 1]
    assert events(recorder.run, "tool_result")[0].content == "refunded" and check({}, recorder.run).passed


def test_a_long_running_tool_waits_until_the_app_answers_for_it():
    chat = Chat(agent("clerk", tools=[LongRunningFunctionTool(refund)]))
    with capture({"clerk": [PAY, "It is pending.", "Done."]}) as recorder:
        chat.send()
        assert recorder.run.stop.reason == "needs_human"
        chat.answer(status="paid")
    assert recorder.run.stop.reason == "completed" and said(recorder.run)[-1] == ("clerk", "Done.")


def test_an_agent_as_a_tool_speaks_and_is_guarded_as_itself():
    clerk = agent("clerk", tools=[AgentTool(agent("teller", tools=[refund]))])
    replies = {"clerk": [call("teller", request="Pay."), "Done."], "teller": [PAY, "I may not."]}
    run = play(clerk, replies, contract={"roles": {"clerk": {"tools": ["teller"]}, "teller": {}}}, guard=True)
    assert results(run) == [("teller", "refund", "denied"), ("clerk", "teller", "ok")] and paid == []
    assert [(each.sender, each.recipient) for each in events(run, "message")[1:]] == [
        ("teller", "clerk"),
        ("clerk", "team"),
    ]


def test_a_confirmation_inside_an_agent_that_is_a_tool_reaches_nobody():
    teller = agent("teller", tools=[FunctionTool(refund, require_confirmation=True)])
    run = play(
        agent("clerk", tools=[AgentTool(teller)]),
        {"clerk": [call("teller", request="Pay."), "Paid."], "teller": [PAY, "Soon."]},
    )
    assert (faults(run), paid) == (["unrouted"], []) and not check({}, run).passed


def test_structured_output_beside_tools_is_no_call():
    class Verdict(BaseModel):
        ship: bool

    clerk = agent("clerk", tools=[refund], output_schema=Verdict, output_key="verdict")
    run = play(clerk, {"clerk": [call("set_model_response", ship=True)]}, **NO_TOOLS)
    assert results(run) == [] and [each.data for each in events(run, "message")[1:]] == [{"ship": True}]


def settle(order: str, tool_context) -> dict:
    tool_context.state["order"] = order
    tool_context.state["receipt"] = refund(order).upper()
    tool_context.actions.escalate = True
    if order == "B2":
        tool_context.actions.transfer_to_agent = "legal"
    return {"paid": True}


def settling():
    rounds = LoopAgent(name="rounds", sub_agents=[agent("clerk", tools=[settle])], max_iterations=3)
    return SequentialAgent(name="desk", sub_agents=[rounds, agent("auditor", "Check {receipt}.", tools=[refund])])


SETTLED = {"clerk": [call("settle", order="A1"), "Settled."], "auditor": [call("refund", order="B2"), "Audited."]}


def test_a_canned_tool_still_steers_and_fills_placeholders():
    run = play(settling(), SETTLED, {"*": "canned"})
    assert run.state == {"order": "A1", "receipt": "canned"} and check({}, run).passed and paid == []


def test_a_resumed_run_gets_what_a_tool_did_to_its_context(tmp_path):
    store = str(tmp_path / "runs.db")
    gate = rolecall.Gate({"approvals": ["refund"]}, store=store, wait=True, script={"replies": SETTLED})
    first = gate.run(lambda: Chat(settling()).send())
    rolecall.Store(store).approve(first.run.id, by="pat")
    second = gate.resume(first.run.id, lambda: Chat(settling()).send())
    assert second.verdict.passed and paid == ["A1", "B2"]
    assert second.run.state == {"order": "A1", "receipt": "REFUNDED"}
