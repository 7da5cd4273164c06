"""Updates that a graph throws away, and those that only look like it."""

import asyncio
import time
from typing import TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send
from langgraph_support import GO, chain, play, talk
from pydantic import BaseModel

from support import codes, faults, only_with


class Claim(TypedDict, total=False):
    text: str
    verdict: str


class WithNotes(Claim, total=False):
    notes: str


class Notes(TypedDict, total=False):
    notes: str


class Review(BaseModel):
    verdict: str
    reason: str


def discarded(graph, is_async=False):
    app, given = graph.compile(), {"text": "claim"}
    run = play(lambda: asyncio.run(app.ainvoke(given)) if is_async else app.invoke(given), {})
    assert set(faults(run)) <= {"discarded"}
    return [each.name for each in run.events if each.fault]


def assigns(then):
    def node(state):
        state["verdict"] = "fraud"
        return then(state)

    return node


def inner(state, update):
    return chain(state, inner=lambda _: update).compile()


def to_parent(**update):
    return inner(WithNotes, Command(graph=Command.PARENT, update=update))


NODES = {
    "a known key": (lambda state: {"verdict": "fraud"}, None),
    "nothing": (lambda state: None, None),
    "a misspelt key": (lambda state: {"text": "x", "verdikt": "fraud"}, "verdikt"),
    "an unknown key without a value": (lambda state: {"verdict": "fraud", "error": None}, None),
    "a command": (lambda state: Command(update={"verdict": "fraud"}), None),
    "a command with an unknown key": (lambda state: Command(update={"risk": 9}), "risk"),
    "several commands": (lambda state: [Command(update={"text": "x"}), Command(update={"risk": 9})], "risk"),
    "an object with more fields": (lambda state: Review(verdict="fraud", reason="odd"), None),
    "a bare message": (lambda state: AIMessage("fraud"), "AIMessage"),
    "a changed copy": (assigns(lambda state: None), "verdict"),
    "a changed copy and a bare command": (assigns(lambda state: Command()), "verdict"),
    "a changed copy that is returned": (assigns(lambda state: state), None),
    "a copy as scratch": (assigns(lambda state: {"text": state["verdict"]}), None),
    "a subgraph's private key": (inner(WithNotes, {"notes": "n", "verdict": "fraud"}), None),
    "the same by invoke": (lambda state: inner(WithNotes, {"notes": "n"}).invoke(state), None),
    "a subgraph that shares no key": (lambda state: inner(Notes, {"notes": "n"}).invoke({"notes": ""}), "notes"),
    "to the parent, with a private key": (to_parent(verdict="fraud", notes="n"), None),
    "to the parent, with an unknown key": (to_parent(verdict="fraud", risk=9), "risk"),
}


@pytest.mark.parametrize("name", NODES)
@pytest.mark.parametrize("is_async", [False, True])
def test_what_a_node_returns(name, is_async):
    node, key = NODES[name]
    assert discarded(chain(Claim, screen=node), is_async) == ([f"screen.{key}"] if key else [])


@pytest.mark.parametrize(("key", "expected"), [("messages", set()), ("mesages", {"incomplete"})])
def test_an_answer_that_is_thrown_away_fails_the_run(key, expected):
    app = chain(clerk=lambda state: {key: talk(state)["messages"]}, auditor=talk).compile()
    assert codes({}, play(lambda: app.invoke(GO), {"clerk": ["Done."], "auditor": ["Fine."]})) == expected


@only_with("langgraph>=0.6")
@pytest.mark.parametrize("is_beside", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
def test_the_update_of_a_node_beside_one_that_leaves_for_the_parent(is_beside, is_async):
    def leave(state):
        time.sleep(0.05)  # so that the other has ended
        return Command(graph=Command.PARENT, update=state)

    checks = chain(Claim, screen=lambda state: {"verdict": "fraud"}).add_node(leave)
    checks.add_edge(START if is_beside else "screen", "leave")
    assert discarded(chain(Claim, checks=checks.compile()), is_async) == (["screen.verdict"] if is_beside else [])


def test_a_node_may_pass_on_what_a_send_gave_it():
    graph = StateGraph(Claim).add_node("screen", lambda given: given | {"verdict": "fraud"})
    assert discarded(graph.add_conditional_edges(START, lambda state: [Send("screen", {"item": 1})])) == []


def test_a_state_without_fields_keeps_any_key():
    assert discarded(chain(dict, screen=lambda state: {"risk": 9})) == []
