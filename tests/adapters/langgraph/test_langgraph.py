import asyncio
from enum import Enum
from typing import TypedDict

import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt
from langgraph_support import (
    GO,
    SEARCH,
    THREAD,
    chain,
    create_agent,
    middleware,
    model,
    play,
    search,
    talk,
    talk_afresh,
    with_middleware,
)

import rolecall
from support import check, codes, events, faults, only_with, results, said, senders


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
            "a": create_agent(model(), []),
            "ask": lambda state: {"messages": [("user", interrupt("Ship?"))]},
            "b": create_agent(model(), []),
        }
        graph, config = chain(**nodes).compile(InMemorySaver()), {"configurable": {"thread_id": 1}}
        graph.invoke(GO, config)
        assert recorder.run.stop.reason == "needs_human"
        graph.invoke(Command(resume="yes"), config)
    assert (senders(recorder.run), recorder.run.stop.reason) == (["user", "a", "user", "b"], "completed")


def test_the_recursion_limit_is_max_turns():
    with rolecall.capture(script={"default": "ok"}) as recorder, pytest.raises(GraphRecursionError):
        chain(a=create_agent(model(), []), b=create_agent(model(), [])).add_edge("b", "a").compile().invoke(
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
        chain(desk=create_agent(model(), [transfer_to_billing])).add_node("billing", talk_afresh).compile().invoke(GO)

    contract = {"roles": {"desk": {"hands_off_to": []}, "billing": {"optional": True}}}
    run = play(start, {"desk": [{"handoff": "billing"}, "Mine."], "billing": ["Paid."]}, contract=contract, guard=guard)
    assert (codes(contract, run), "billing" in senders(run)) == ((set(), False) if guard else ({"handoff"}, True))
    assert bool(events(run, "tool_call")) == guard


Route = Enum("Route", {"b": "b"}, type=str)


@pytest.mark.parametrize("by_edge", [False, True])
@pytest.mark.parametrize(("route", "expected"), [("b", []), (Route.b, []), (END, []), ("nobody", ["unrouted"])])
def test_a_route_follows_the_answer_and_must_lead_somewhere(by_edge, route, expected):
    def start():
        graph = chain(a=lambda state: Command(update=talk(state), goto=() if by_edge else route)).add_node("b", talk)
        (graph.add_conditional_edges("a", lambda state: route) if by_edge else graph).compile().invoke(GO)

    run = play(start, {"a": ["One."], "b": ["Two."]})
    assert faults(run) == expected and run.events[3].content == "One." and run.events[4].branch


def test_a_label_that_the_path_map_lacks_is_kept_with_the_answer_that_gave_it():
    def start():
        graph = chain(a=talk).add_node("b", talk).add_conditional_edges("a", lambda state: "nobody", {"on": "b"})
        with pytest.raises(KeyError):
            graph.compile().invoke(GO)

    run = play(start, {"a": ["One."]})
    assert run.events[3].content == "One." and (run.events[4].branch, run.events[4].fault) == ("nobody", "unrouted")
    assert run.stop.reason == "error"


@pytest.mark.parametrize("answer", [talk, lambda state: {"messages": [("ai", "One.")]}])
@pytest.mark.parametrize("before", [{}, {"prepare": lambda state: {}}])
def test_a_route_to_the_parent_graph_follows_the_answer_too(answer, before):
    def start():
        inner = chain(**before, a=lambda state: Command(update=answer(state), goto="b", graph=Command.PARENT))
        chain(a=inner.compile()).add_node("b", talk).compile().invoke(GO)

    run = play(start, {"a": ["One."], "b": ["Two."]})
    shown = [getattr(event, "content", None) or getattr(event, "branch", None) for event in run.events]
    assert list(filter(None, shown)) == ["Go.", "One.", "b", "Two."]


def test_a_supervisor_that_only_routes_says_its_route():
    def start():
        graph = chain(boss=lambda state: Command(goto=model().invoke("Who?").content))
        graph.add_node("b", talk).compile().invoke(GO)

    assert said(play(start, {"boss": ["b"], "b": ["Done."]}))[1:] == [("boss", "b"), ("b", "Done.")]


@pytest.mark.parametrize("begin", [lambda g: g.invoke(GO), lambda g: asyncio.run(g.ainvoke(GO))])
@only_with("langgraph>=0.4.5")
def test_an_answer_from_the_cache_is_said_again(begin):
    from langgraph.cache.memory import InMemoryCache
    from langgraph.types import CachePolicy

    graph = StateGraph(MessagesState).add_node("a", talk, cache_policy=CachePolicy(key_func=lambda state: "key"))
    graph = graph.add_node("b", talk).add_edge(START, "a").add_edge("a", "b").compile(cache=InMemoryCache())
    first = play(lambda: begin(graph), {"a": ["One."], "b": ["Two."]})
    assert said(play(lambda: begin(graph), {"b": ["Two."]})) == said(first)


def test_parallel_nodes_that_agree_both_speak():
    async def slow(state):
        await asyncio.sleep(0.2)
        return talk(state)

    def start():
        asyncio.run(chain(a=talk).add_node("b", slow).add_edge(START, "b").compile().ainvoke(GO))

    assert sorted(senders(play(start, {"a": ["Yes."], "b": ["Yes."]}))) == ["a", "b", "user"]


@pytest.mark.parametrize("guard", [False, True])
@pytest.mark.parametrize(
    ("decision", "calls"), [("approve", [("a", "search", "ok")]), ("reject", [("a", "search", "denied")])]
)
@with_middleware
def test_a_reviewers_decision_is_an_approval(decision, calls, guard):
    def start():
        review = middleware("HumanInTheLoopMiddleware", {"search": True})
        agent = create_agent(model(), [search], name="a", middleware=[review], checkpointer=InMemorySaver())
        agent.invoke(GO, THREAD)
        agent.invoke(Command(resume={"decisions": [{"type": decision}]}), THREAD)

    contract = {"approvals": ["search"]}
    run = play(start, {"a": [SEARCH, "Done."]}, contract=contract, guard=guard)
    assert results(run) == calls and check(contract, run).passed


def test_an_agent_that_ends_on_a_broken_call():
    run = play(lambda: create_agent(model(), [search], name="a").invoke(GO), {"a": [{"call": {"search": "{broken"}}]})
    assert faults(run) == ["unparsed"]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("ModelCallLimitMiddleware", {}),
        ("ToolCallLimitMiddleware", {"exit_behavior": "end"}),
        ("ToolCallLimitMiddleware", {"exit_behavior": "end", "tool_name": "search"}),
    ],
)
@with_middleware
def test_an_agent_that_ends_at_a_limit(kind, options):
    limit = middleware(kind, run_limit=1, **options)
    run = play(lambda: create_agent(model(), [search], name="a", middleware=[limit]).invoke(GO), {"a": [SEARCH] * 2})
    assert faults(run) == ["max_iter"]


@pytest.mark.parametrize(
    "write",
    [lambda m: {"chat": [m]}, lambda m: {"messages": [m.content]}, lambda m: {"messages": [("user", m.content)]}],
)
def test_an_answer_is_heard_however_it_is_kept(write):
    class State(MessagesState):
        chat: list

    run = play(lambda: chain(State, a=lambda state: write(model().invoke("x"))).compile().invoke(GO), {"a": ["One."]})
    assert said(run)[1:] == [("a", "One.")]
