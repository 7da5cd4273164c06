"""A Gate inside a node, and a person who steps in while a graph waits."""

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt
from langgraph_support import GO, SEARCH, THREAD, chain, create_agent, model, play, search, talk

import rolecall
from support import faults, installed, results


def gated_in_a_node(team, contract, replies, **options):
    outcomes = []

    def node(state):
        outcomes.append(rolecall.Gate(contract, fallback=lambda: None).run(team.invoke, state))

    graph = chain(outer=node, after=lambda state: None).compile(**options)
    play(lambda: graph.invoke(GO, THREAD), replies)
    return outcomes, graph


def test_a_gate_in_a_node_sees_a_call_that_nothing_runs():
    team = chain(a=talk, b=lambda _: {"messages": [("ai", "Bye.")]}).add_node("tools", ToolNode([search])).compile()
    (outcome,), _ = gated_in_a_node(team, {}, {"a": [SEARCH]})
    assert outcome.fell_back and faults(outcome.run) == ["unrouted"]


def test_an_unnamed_agent_in_a_gate_is_not_named_after_the_node_around_it():
    agent, role = create_agent(model_in_capture(), []), "model" if installed("langchain>=1") else "agent"
    (outcome,), _ = gated_in_a_node(agent, {"roles": {role: {}}}, {role: ["Done."]})
    assert not outcome.fell_back


def test_an_interrupt_passes_through_a_gate():
    team = chain(a=talk, review=lambda state: interrupt("May I?"), act=ToolNode([search])).compile()
    outcomes, graph = gated_in_a_node(team, {}, {"a": [SEARCH]}, checkpointer=InMemorySaver())
    assert outcomes == [] and [each.value for each in graph.get_state(THREAD).tasks[0].interrupts] == ["May I?"]


def model_in_capture():
    with rolecall.capture(script={}):  # for its dummy key
        return model()


@pytest.fixture
def waiting():
    return chain(a=talk, act=ToolNode([search])).compile(InMemorySaver(), interrupt_before=["act"])


def test_a_call_that_a_person_takes_out_is_not_dropped_work(waiting):
    def start():
        asked = waiting.invoke(GO, THREAD)["messages"][-1]
        waiting.update_state(THREAD, {"messages": [AIMessage("No need.", id=asked.id)]}, as_node="act")
        waiting.invoke(None, THREAD)

    assert faults(play(start, {"a": [SEARCH]})) == []


def test_a_call_stays_its_askers_when_another_capture_resumes_it(waiting):
    play(lambda: waiting.invoke(GO, THREAD), {"a": [SEARCH]})
    assert results(play(lambda: waiting.invoke(None, THREAD), {})) == [("a", "search", "ok")]
