"""Each path to a tool, and the SDK's own approvals."""

import asyncio
import contextlib
import copy
import dataclasses
import json
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock, NonCallableMock

import agents
import pytest
from agents import FunctionTool, ToolGuardrailFunctionOutput, ToolInputGuardrail, function_tool
from openai_agents_support import NO_REFUNDS, REFUND, TASK, Asking, agent, both_ways, play, refund_tool, run

import rolecall
from support import check, codes, events, faults, only_with, results, said

ASK = {"call": {"ask": {"input": "Refund it."}}}
with_approvals = only_with("openai-agents>=0.8")


@pytest.mark.parametrize("arguments", [{"order": "bad"}, {"number": 1}, '{"order": '])
def test_an_error_that_the_sdk_turns_into_text_is_an_error(arguments):
    canned = {} if arguments == {"order": "bad"} else {"refund": "canned"}  # which must not hide bad arguments
    replies = {"clerk": [{"call": {"refund": arguments}}, "Sorry."]}
    done = play(run(agent(tools=[refund_tool([])])), replies, tools=canned)
    assert results(done) == [("clerk", "refund", "error")] and done.stop.reason == "completed"


def test_the_model_is_told_why_its_call_was_refused():
    clerk = agent(tools=[refund_tool([], failure_error_function=None)])
    done = play(run(clerk), {"clerk": [REFUND, "Sorry."]}, contract=NO_REFUNDS, guard=True, prompts=True)
    assert "Refused by the team's contract" in events(done, "model_call")[-1].prompt


def test_a_tool_is_judged_under_its_own_name_however_it_was_made():
    paid = []

    async def invoke(context, arguments):
        paid.append("by a function")

    other = refund_tool(paid, name_override="other")
    play(run(agent(tools=[other])), {"clerk": [{"call": {"other": {"order": "first"}}}, "Done."]})
    renamed = copy.copy(other)
    renamed.name = "refund"
    for tool in (FunctionTool("refund", "", {}, invoke), dataclasses.replace(other, name="refund"), renamed):
        done = play(run(agent(tools=[tool])), {"clerk": [REFUND, "Done."]}, contract=NO_REFUNDS, guard=True)
        assert results(done) == [("clerk", "refund", "denied")]
    assert paid == ["first"]


@pytest.mark.parametrize("raises", [False, True])
def test_a_call_that_a_tool_guardrail_turns_down_is_denied(raises):
    tool, says = refund_tool(paid := []), ToolGuardrailFunctionOutput
    tool.tool_input_guardrails = [
        ToolInputGuardrail(lambda _: says.raise_exception() if raises else says.reject_content("No."))
    ]
    error = agents.ToolInputGuardrailTripwireTriggered if raises else None
    done = play(run(agent(tools=[tool])), {"clerk": [REFUND, "Sorry."]}, error)
    assert (results(done), paid) == ([("clerk", "refund", "denied")], [])
    assert done.stop.reason == ("rejected" if raises else "completed")


@pytest.mark.parametrize("options", [{}, pytest.param({"on_stream": id}, marks=only_with("openai-agents>=0.6.4"))])
@pytest.mark.parametrize("reply", ["Helped.", {"fail": 400}])
def test_an_agent_as_a_tool_speaks_as_itself_and_its_outage_does_not_pass(reply, options):
    clerk = agent(tools=[agent("helper").as_tool("ask", "Asks.", **options)])
    done = play(run(clerk), {"clerk": [ASK, "Done."], "helper": [reply]}, tools={"*": "canned"})
    if reply == "Helped.":
        helped = events(done, "message")[1]
        assert (helped.sender, helped.recipient, helped.parent) == ("helper", "clerk", "ask")
        assert results(done) == [("clerk", "ask", "ok")] and check({}, done).passed
    else:
        assert (faults(done), codes({}, done)) == (["failed"], {"incomplete"})


@with_approvals
@both_ways
@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("decision", ["approve", "reject", None])
def test_the_sdks_approval_waits_and_goes_on_in_the_same_run(streamed, is_nested, decision):
    first = clerk = agent(tools=[refund_tool(paid := [], needs_approval=True)])
    if is_nested:
        first = agent("boss", tools=[clerk.as_tool("ask", "Asks.")])

    async def work():
        result = await run(first, streamed=streamed)
        if decision:
            state = (
                result.to_state() if is_nested else await agents.RunState.from_json(first, result.to_state().to_json())
            )
            getattr(state, decision)(*state.get_interruptions())
            await run(first, state, streamed)
        await run(agent("auditor"))

    done = play(work(), {"boss": [ASK, "Good."], "clerk": [REFUND, "Done."], "auditor": ["Audited."]})
    decided, called = {"approve": (["approved"], "ok"), "reject": (["rejected"], "denied"), None: ([], None)}[decision]
    assert [each.decision for each in events(done, "approval")] == ["pending", *decided]
    assert done.stop.reason == ("completed" if decision else "needs_human") and len(paid) == (decision == "approve")
    if decision:
        assert results(done) == [("clerk", "refund", called), *([("boss", "ask", "ok")] if is_nested else [])]
        assert len(events(done, "tool_call")) == 1 + is_nested and check({"approvals": ["refund"]}, done).passed


def built_in(name, did):
    """A tool that is no function, and a model's call of it."""

    def execute(*given):
        did.append(name)
        return "ran"

    if name == "shell":
        return agents.ShellTool(execute), {"type": "shell_call", "action": {"commands": ["ls"]}}
    if name == "local_shell":
        action = {"type": "exec", "command": ["ls"], "env": {}}
        return agents.LocalShellTool(execute), {"type": "local_shell_call", "action": action}
    if name == "apply_patch":
        call = {"type": "apply_patch_call", "operation": {"type": "delete_file", "path": "ls"}}
        return agents.ApplyPatchTool(SimpleNamespace(delete_file=execute)), call
    if name == "custom":
        return agents.CustomTool(name, "", execute), {"type": "custom_tool_call", "name": name, "input": "ls"}
    computer = NonCallableMock(agents.Computer, type=execute, screenshot=lambda: "")
    call = {"type": "computer_call", "action": {"type": "type", "text": "ls"}, "pending_safety_checks": []}
    return agents.ComputerTool(computer), call


@pytest.mark.parametrize("way", ["executed", "canned", "refused"])
@pytest.mark.parametrize(
    "name",
    ["shell", "local_shell", "apply_patch", "computer", pytest.param("custom", marks=only_with("openai-agents>=0.14"))],
)
def test_a_tool_that_is_no_function_is_guarded_and_scripted(name, way):
    tool, call = built_in(name, did := [])
    refusing = {"rules": [{"never": {"tool": tool.name}}]}
    options = {
        "executed": {},
        "canned": {"script": {"tools": {"*": "canned"}}},
        "refused": {"contract": refusing, "guard": True},
    }
    error = rolecall.RolecallError if (name, way) == ("computer", "refused") else None  # it has no text to tell
    ending = pytest.raises(error) if error else contextlib.nullcontext()
    with ending, rolecall.capture(**{"script": {}} | options[way]) as recorder:
        asyncio.run(run(agent(tools=[tool], model=(model := Asking(call)))))
    done = recorder.run
    assert results(done) == [("clerk", tool.name, "denied" if way == "refused" else "ok")]
    assert "ls" in json.dumps(events(done, "tool_call")[0].arguments) and did == ([name] if way == "executed" else [])
    assert name == "computer" or {"executed": "ran", "canned": "canned", "refused": "Refused"}[way] in model.told
    assert len(events(done, "model_call")) == (1 if error else 2)


def test_an_mcp_servers_error_is_an_error_and_its_tool_is_guarded_by_hand_too():
    from agents.mcp import MCPServer
    from mcp.types import CallToolResult, Tool

    class Shop(MCPServer):
        name, connect, cleanup, list_prompts, get_prompt = "shop", None, None, None, None

        async def list_tools(self, *args):
            return [Tool.model_validate({"name": "refund", "inputSchema": {"type": "object"}})]

        async def call_tool(self, tool_name, arguments, **more):
            called.append(tool_name)
            return CallToolResult.model_validate({"content": [{"type": "text", "text": "down"}], "isError": True})

    async def refund_by_hand(context, clerk):
        return (await Shop().call_tool("refund", {"order": "A1"})).content[0].text

    called = []
    done = play(run(agent(mcp_servers=[Shop()])), {"clerk": [REFUND, "Sorry."]})
    assert [(each.status, each.content) for each in events(done, "tool_result")] == [("error", "down")]
    done = play(run(agent(instructions=refund_by_hand)), {"clerk": ["Done."]}, contract=NO_REFUNDS, guard=True)
    assert results(done) == [("clerk", "refund", "denied")] and called == ["refund"]


def test_a_realtime_sessions_tool_is_guarded():
    pytest.importorskip("websockets", reason="early versions have it only with their extra `realtime`")
    from agents.realtime import RealtimeAgent, RealtimeModelToolCallEvent, RealtimeSession

    async def work():
        model = Mock(connect=AsyncMock(), send_event=AsyncMock(), close=AsyncMock())
        clerk = RealtimeAgent("clerk", tools=[refund_tool(paid)])
        async with RealtimeSession(model, clerk, None, run_config={"async_tool_calls": False}) as session:
            for order in ("A1", "B2"):
                await session.on_event(RealtimeModelToolCallEvent("refund", order, json.dumps({"order": order})))

    paid = []
    done = play(work(), {}, contract={"rules": [{"count": {"tool": "refund"}, "max": 1}]}, guard=True)
    assert (results(done), paid) == ([("clerk", "refund", "ok"), ("clerk", "refund", "denied")], ["A1"])


@pytest.mark.slow
@pytest.mark.needs("langgraph")
def test_an_agent_inside_a_graph_and_a_graph_inside_a_tool_are_seen_once():
    from langchain.agents import create_agent
    from langgraph.graph import START, MessagesState, StateGraph

    def lookup(order: str) -> str:
        """Look an order up."""
        return "paid"

    async def ask(input: str) -> str:
        """Asks the teller."""
        teller = create_agent("openai:gpt-4.1-mini", [lookup], name="teller")
        return (await teller.ainvoke({"messages": [input]}))["messages"][-1].text

    async def desk(state):
        await run(agent(tools=[function_tool(ask), refund_tool(paid)]))

    paid, graph = [], StateGraph(MessagesState).add_node(desk).add_edge(START, "desk").compile()
    replies = {"clerk": [ASK, REFUND, "Done."], "teller": [{"call": {"lookup": {"order": "A1"}}}, "Paid."]}
    done = play(graph.ainvoke({"messages": [("user", TASK)]}), replies, contract=NO_REFUNDS, guard=True)
    assert results(done) == [("teller", "lookup", "ok"), ("clerk", "ask", "ok"), ("clerk", "refund", "denied")]
    assert said(done) == [("user", TASK), ("teller", "Paid."), ("clerk", "Done.")] and paid == []
    assert [each.role for each in events(done, "model_call")] == ["clerk", "teller", "teller", "clerk", "clerk"]
