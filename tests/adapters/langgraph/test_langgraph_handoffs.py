"""A tool that is named like a handoff is one only if something says so."""

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from langgraph_support import GO, create_agent, model, talk_afresh

import rolecall
from support import check, codes, events, results

ROLES = {"a": {}, "b": {"optional": True}}


def play(function, roles=ROLES, guard=True, canned=None, arguments=None, **node):
    function.__name__, function.__doc__ = "transfer_to_b", "Transfer."
    replies = {"a": [{"call": {"transfer_to_b": arguments or {}}}, "Done."], "b": ["Taken."]}
    with rolecall.capture(
        script={"replies": replies, "tools": canned or {}}, contract={"roles": roles}, guard=guard
    ) as r:
        graph = StateGraph(MessagesState).add_node("a", create_agent(model(), [function]), **node)
        graph.add_node("b", talk_afresh).add_edge(START, "a").compile().invoke(GO)
    return r.run


def undeclared():
    return Command(goto="b", graph=Command.PARENT)


def annotated() -> Command:
    return undeclared()


def handoffs(run):
    return [message.recipient for message in events(run, "message") if message.handoff]


@pytest.mark.parametrize(
    "function, options",
    [
        (annotated, {}),
        (undeclared, {"destinations": ("b",)}),
        (undeclared, {"roles": ROLES | {"a": {"hands_off_to": ["b"]}}}),
        (undeclared, {"guard": False}),
        (undeclared, {"guard": False, "canned": {"*": "ok"}}),
    ],
)
def test_a_handoff(function, options):
    run = play(function, **options)
    assert handoffs(run) == ["b"] and results(run) == [] and check({"roles": ROLES}, run).passed


def test_the_guard_takes_an_undeclared_one_for_a_tool_and_says_how_to_declare_it():
    run = play(undeclared)
    (result,) = events(run, "tool_result")
    assert result.status == "denied" and "hands_off_to" in result.content and handoffs(run) == []


@pytest.mark.parametrize("canned, moved", [(None, [900]), ({"*": "ok"}, [])])
def test_one_that_moves_money_is_a_tool_without_the_guard_too(canned, moved):
    ran = []

    def move(amount: int):
        ran.append(amount)
        return "moved"

    run = play(move, guard=False, canned=canned, arguments={"amount": 900})
    assert (ran, handoffs(run), codes({"roles": ROLES}, run)) == (moved, [], {"tool"})
