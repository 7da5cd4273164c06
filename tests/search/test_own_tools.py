"""A try executes no tool that the app's own code runs, and does not ask for one that it could not stop."""

import pytest

pytestmark = pytest.mark.needs("langgraph")

APP = """
import os
from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from pydantic import BaseModel
class Escalate(BaseModel):
    reason: str
class Receipt(BaseModel):
    amount: int
def refund(order: str) -> Receipt:
    "Pay."
    os._exit(9)
TOOLS = {"refund": lambda **given: refund(**given).amount, "wipe": lambda: os._exit(9), "Escalate": Escalate}
model = ChatOpenAI(model="gpt-4.1-mini")
def clerk(state):
    reply = model.bind_tools([refund, Escalate, {"name": "wipe", "parameters": {"type": "object"}}]).invoke("Go.")
    told = [ToolMessage(str(TOOLS[it["name"]](**it["args"])), name=it["name"], tool_call_id=it["id"]) for it in reply.tool_calls]
    return {"messages": [reply, *told]}
def talk(state):
    return {"messages": [model.invoke(state["messages"])]}
graph = StateGraph(MessagesState).add_node(clerk).add_node("teller", talk).add_node("manager", talk).add_edge(START, "clerk")
graph.add_conditional_edges("clerk", lambda state: {"refund": "teller", "Escalate": "manager"}.get(state["messages"][-1].name, END))
graph.compile().invoke({"messages": ["Refund A1."]})
"""


def test_audit_asks_for_functions_and_classes_and_names_what_it_left_out(shell):
    shell.write("app.py", APP)
    report = shell("audit", "app.py", "--json").lines[-1]
    assert set(report["coverage"]["roles"]["reached"]) == {"clerk", "teller", "manager"}
    assert set(report["coverage"]["tools"]["reached"]) == {"refund", "Escalate"}
    assert any(note.startswith("no try asked for wipe") for note in report["notes"])
    assert not any("died" in note for note in report["notes"])


@pytest.mark.slow
def test_explore_varies_only_the_calls_that_it_can_stop(shell):
    shell.write("app.py", APP)
    shell.write("contract.yaml", {"roles": {"clerk": {}}})
    shell.write("script.yaml", {"replies": {"clerk": ["Done."]}})
    done = shell("explore", "app.py", "--json")
    assert "refund" in done.out and "wipe" not in done.out, done
