"""Plain functions and classes that are given to `bind_tools`, and tools that a node runs for a bare SDK."""

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt
from langgraph_support import GO, THREAD, chain, create_agent, model, play, talk
from pydantic import BaseModel

import rolecall
from own_loops import loop
from support import codes, events, faults, results

WIRE = {"call": {"wire_money": {"amount": 40}}}
GUARDED = {"contract": {"rules": [{"never": {"tool": "wire_money"}}]}, "guard": True}
wired = []


@pytest.fixture(autouse=True)
def nothing_wired():
    wired.clear()


def wire_money(amount: int) -> str:
    """Pay."""
    if amount > 100:
        interrupt("May I?")
    wired.append(amount)
    return "wired"


def clerk(state):
    return {"messages": [model().bind_tools([wire_money]).invoke(state["messages"])]}


def act(state):
    calls = state["messages"][-1].tool_calls
    return {"messages": [ToolMessage(wire_money(**each["args"]), tool_call_id=each["id"]) for each in calls]}


def test_a_function_that_another_node_runs_is_refused_as_the_askers():
    run = play(
        lambda: chain(clerk=clerk, act=act, teller=talk).compile().invoke(GO),
        {"clerk": [WIRE], "teller": ["No."]},
        **GUARDED,
    )
    assert results(run) == [("clerk", "wire_money", "denied")] and wired == []


def test_it_is_guarded_when_its_thread_goes_on_in_another_capture():
    graph = chain(clerk=clerk, act=act, teller=talk).compile(InMemorySaver(), interrupt_before=["act"])
    assert events(play(lambda: graph.invoke(GO, THREAD), {"clerk": [WIRE]}), "tool_call") == []
    run = play(lambda: graph.invoke(None, THREAD), {"teller": ["Done."]}, **GUARDED)
    assert results(run) == [("clerk", "wire_money", "denied")] and wired == []


@pytest.mark.parametrize("name", ["wire_money", "send_money"])
@pytest.mark.parametrize("way", ["function", "tool object"])
def test_a_tool_nodes_call_that_another_node_carries_out_is_judged(name, way, monkeypatch):
    monkeypatch.setattr("rolecall._internal.runtime.app_tools.lookup._search", lambda _: pytest.fail("it searched"))
    tool = StructuredTool.from_function(wire_money, name=name)

    def asks(state):
        return {"messages": [model().bind_tools([tool]).invoke(state["messages"])]}

    def invokes(state):
        (call,) = state["messages"][-1].tool_calls
        return {"messages": [ToolMessage(tool.invoke(call["args"]), tool_call_id=call["id"])]}

    builder = chain(clerk=asks, act=act if way == "function" else invokes, teller=talk)
    builder.add_node("tools", ToolNode([tool]))
    replies = {"clerk": [{"call": {name: {"amount": 40}}}], "teller": ["Done."]}
    guarded = {"contract": {"rules": [{"never": {"tool": name}}]}, "guard": True}
    run = play(lambda: builder.compile().invoke(GO), replies, **guarded)
    assert results(run) == [("clerk", name, "denied")] and wired == []

    graph = builder.compile(InMemorySaver(), interrupt_before=["act"])
    play(lambda: graph.invoke(GO, THREAD), replies)
    assert results(play(lambda: graph.invoke(None, THREAD), {"teller": ["No."]}, **guarded)) == [
        ("clerk", name, "denied")
    ]
    assert wired == []

    run = play(lambda: builder.compile().invoke(GO), replies)
    assert results(run) == [("clerk", name, "ok")] and wired == [40] and not faults(run)


def test_it_is_one_call_through_its_own_interrupt():
    def start():
        graph = chain(clerk=clerk, act=act).compile(InMemorySaver())
        graph.invoke(GO, THREAD)
        graph.invoke(Command(resume="Yes."), THREAD)

    run = play(start, {"clerk": [{"call": {"wire_money": {"amount": 400}}}]})
    assert len(events(run, "tool_call")) == 1 and results(run) == [("clerk", "wire_money", "ok")] and wired == [400]


def test_it_is_guarded_for_a_model_that_is_not_on_the_wire():
    reply = AIMessage("", tool_calls=[{"name": "wire_money", "args": {"amount": 40}, "id": "1"}])
    local = GenericFakeChatModel(messages=iter([reply]))
    graph = chain(clerk=lambda state: {"messages": [local.invoke("Go.")]}, act=act, teller=talk).compile()
    assert results(play(lambda: graph.invoke(GO), {"teller": ["No."]}, **GUARDED)) == [
        ("clerk", "wire_money", "denied")
    ]


def test_it_is_guarded_in_a_loop_of_the_apps_own_after_an_agent_that_had_it_as_a_tool():
    def own(state):
        return {"messages": [("ai", str(loop({"wire_money": wire_money})))]}

    def start():
        chain(first=create_agent(model(), [wire_money]), own=own).compile().invoke(GO)

    run = play(start, {"first": [WIRE, "Done."], "own": [WIRE, "Done."]}, **GUARDED)
    assert results(run) == [("first", "wire_money", "denied"), ("own", "wire_money", "denied")] and wired == []


def test_a_langchain_tool_that_a_node_runs_for_a_bare_sdk_is_one_call():
    tool = StructuredTool.from_function(wire_money, name="send_abroad")

    def own(state):
        return {"messages": [("ai", str(loop({"send_abroad": lambda **given: tool.invoke(given)})))]}

    contract = {"roles": {"own": {"tools": ["send_abroad"]}}, "approvals": ["send_abroad"]}
    replies = {"own": [{"call": {"send_abroad": {"amount": 40}}}, "Done."], "user": [{"approval": "approved"}]}
    run = play(lambda: chain(own=own).compile().invoke(GO), replies, contract=contract, guard=True)
    assert results(run) == [("own", "send_abroad", "ok")] and wired == [40]


def test_a_node_that_only_shares_a_tools_name_runs():
    def summarise(state):
        return {"messages": [ToolMessage("short", tool_call_id=state["messages"][-1].tool_calls[0]["id"])]}

    script = {"replies": {"a": [{"call": {"summarise": {"words": 9}}}]}, "tools": {"*": "canned"}}
    with rolecall.capture(script=script) as recorder:
        chain(a=talk, summarise=summarise).compile().invoke(GO)
    assert [each.content for each in events(recorder.run, "tool_result")] == ["short"]


class Research(BaseModel):
    """Look into a topic."""

    topic: str


def test_a_class_is_a_call_unless_it_is_structured_output():
    def lead(state):
        return {"messages": [model().bind_tools([Research]).invoke("Go.")]}

    def judge(state):
        return {
            "messages": [("ai", model().with_structured_output(Research, method="function_calling").invoke("x").topic)]
        }

    replies = {"lead": [{"call": {"Research": {"topic": "bees"}}}], "judge": [{"json": {"topic": "bees"}}]}
    run = play(lambda: chain(lead=lead, judge=judge).compile().invoke(GO), replies)
    assert results(run) == [("lead", "Research", "ok")] and not faults(run) and codes({"name": "any"}, run) == set()
