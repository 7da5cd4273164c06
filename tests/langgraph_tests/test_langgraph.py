import asyncio
from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt

import rolecall
from support import check, codes, events, results, said, senders

GO = {"messages": [("user", "Go.")]}
SEARCH = {"call": {"search": {"q": "x"}}}


@tool
def search(q: str) -> str:
    """Search."""
    return f"found {q}"


def model():
    return ChatOpenAI(model="gpt-4.1-mini")


def chain(state=MessagesState, **nodes):
    graph = StateGraph(state).add_sequence(list(nodes.items()))
    return graph.add_edge(START, next(iter(nodes)))


def play(start, replies, **options):
    with rolecall.capture(script={"replies": replies}, **options) as recorder:
        start()
    return recorder.run


@pytest.mark.parametrize(
    "begin",
    [
        lambda g: g.invoke(GO),
        lambda g: asyncio.run(g.ainvoke(GO)),
        lambda g: list(g.stream(GO, stream_mode="messages", subgraphs=True)),
    ],
)
def test_subgraphs_and_nodes_are_roles_and_history_counts_once(begin):
    def start():
        scout = create_agent(model(), [search], name="scout")

        def relay(state):
            return {"messages": [HumanMessage(scout.invoke(state)["messages"][-1].content, name="scout")]}

        begin(
            chain(
                finder=create_agent(model(), [search]),
                relay=relay,
                writer=lambda s: {"messages": [model().invoke(s["messages"])]},
            ).compile()
        )

    run = play(start, {"finder": [SEARCH, "One."], "scout": ["Two."], "writer": ["Three."]})
    assert said(run) == [("user", "Go."), ("finder", "One."), ("scout", "Two."), ("writer", "Three.")]
    assert results(run) == [("finder", "search", "ok")] and run.stop.reason == "completed"


def test_a_shared_tool_nodes_call_is_that_of_the_role_that_asked():
    def start():
        graph = (
            StateGraph(MessagesState).add_node("tools", ToolNode([search])).add_edge(START, "a").add_edge("tools", "b")
        )
        for name in "ab":
            graph.add_node(name, lambda state: {"messages": [model().bind_tools([search]).invoke(state["messages"])]})
        graph.add_conditional_edges("a", tools_condition).compile().invoke(GO)

    assert results(play(start, {"a": [SEARCH], "b": ["Done."]})) == [("a", "search", "ok")]


class Draft(TypedDict):
    text: str
    accepted: bool


def test_a_typed_state_conditional_edges_and_a_tool_that_a_node_calls_itself():
    def start():
        graph = chain(Draft, writer=lambda state: {"text": model().invoke(search.invoke("x")).content})
        graph.add_node("ship", lambda state: {"accepted": True})
        graph.add_conditional_edges(
            "writer", lambda state: state["text"], {"good": "ship", "bad": END}
        ).compile().invoke({"text": ""})

    run = play(start, {"writer": ["good"]})
    assert said(run)[1:] == [("writer", "good")] and results(run) == [("writer", "search", "ok")]
    assert check(
        {"outputs": {"branches": {"good": "answer", "bad": "answer"}}, "rules": [{"state": {"accepted": True}}]}, run
    ).passed


def test_an_interrupt_needs_a_person_and_resuming_continues_the_run():
    with rolecall.capture(script={"default": "ok"}) as recorder:
        nodes = {
            "a": create_agent(model()),
            "ask": lambda state: {"messages": [("user", interrupt("Ship?"))]},
            "b": create_agent(model()),
        }
        graph, config = chain(**nodes).compile(InMemorySaver()), {"configurable": {"thread_id": 1}}
        graph.invoke(GO, config)
        assert recorder.run.stop.reason == "needs_human"
        graph.invoke(Command(resume="yes"), config)
    assert (senders(recorder.run), recorder.run.stop.reason) == (["user", "a", "user", "b"], "completed")


def test_the_recursion_limit_is_max_turns():
    with rolecall.capture(script={"default": "ok"}) as recorder, pytest.raises(GraphRecursionError):
        chain(a=create_agent(model()), b=create_agent(model())).add_edge("b", "a").compile().invoke(
            GO, {"recursion_limit": 4}
        )
    assert recorder.run.stop.reason == "max_turns"


@pytest.mark.parametrize("guard", [False, True])
def test_a_handoff_is_a_message_unless_the_guard_refuses_it(guard):
    @tool
    def transfer_to_billing() -> Command:
        """Hand over."""
        return Command(goto="billing", graph=Command.PARENT)

    def start():
        chain(desk=create_agent(model(), [transfer_to_billing])).add_node(
            "billing", create_agent(model())
        ).compile().invoke(GO)

    contract = {"roles": {"desk": {"hands_off_to": []}, "billing": {"optional": True}}}
    run = play(start, {"desk": [{"handoff": "billing"}, "Mine."], "billing": ["Paid."]}, contract=contract, guard=guard)
    assert (codes(contract, run), "billing" in senders(run)) == ((set(), False) if guard else ({"handoff"}, True))
    assert bool(events(run, "tool_call")) == guard
