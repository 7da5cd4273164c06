"""A gate's Run on a graph that keeps threads, and builds its tools in any order."""

import asyncio

import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph_support import THREAD, create_agent, model, search

import rolecall


def reply(request):
    last = request.messages[-1]["content"]
    return {"call": {"pay": {"order": last.split()[1]}}} if last.startswith("Pay ") else f"Heard {last}"


@pytest.mark.parametrize("earlier", [[], ["Hello."]])
@pytest.mark.parametrize(("is_async", "is_nested"), [(False, False), (True, False), (False, True), (True, True)])
def test_a_thread_goes_on_from_where_the_request_found_it(tmp_path, earlier, is_async, is_nested):
    paid, saver, address = [], InMemorySaver(), tmp_path / "runs.db"

    @tool
    def pay(order: str) -> str:
        """Pay."""
        paid.append(order)
        return "paid"

    tools = [pay, search]

    def work(message):
        tools.reverse()
        graph = create_agent(model(), tools, name="clerk", checkpointer=None if is_nested else saver)
        if is_nested:
            graph = StateGraph(MessagesState).add_node("clerk", graph).add_edge(START, "clerk").compile(saver)
        given = {"messages": [message]}
        state = asyncio.run(graph.ainvoke(given, THREAD)) if is_async else graph.invoke(given, config=THREAD)
        return [each.content for each in state["messages"] if each.content]

    gate = rolecall.Gate({"approvals": ["pay"]}, store=address, wait=True, script=reply)
    for text in earlier:
        gate.run(work, HumanMessage(text))
    run = gate.run(work, HumanMessage("Pay A1")).run.id
    rolecall.Store(address).approve(run, by="pat")
    thread = [*(each for text in earlier for each in (text, f"Heard {text}")), "Pay A1", "paid", "Heard paid"]
    assert (gate.resume(run, work, HumanMessage("Pay A1")).value, paid) == (thread, ["A1"])
    assert gate.run(work, HumanMessage("Bye.")).value == [*thread, "Bye.", "Heard Bye."]
