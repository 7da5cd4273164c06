"""Small apps for the search. In one with a fault, `<<faulty||sound>>` marks what its sound twin has in its place."""

import re

GRAPH = """
import json, re
from typing import Literal, TypedDict
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, StateGraph
from pydantic import BaseModel
model = ChatOpenAI(model="gpt-4.1-mini", max_retries=0)
def ask(orders, text=""):
    return model.invoke([("system", orders), ("user", text or "Go.")]).content
def bare(text):
    return text.strip("*. ").upper()
class State(TypedDict, total=False):
    text: str
    said: str
    tries: int
def role(orders):
    return lambda state: {"said": ask(orders, state.get("text"))}
graph = StateGraph(State)
"""
# Nothing starts it.
DEFINED = (
    GRAPH
    + """
graph.add_sequence([("author", lambda state: {"text": ask("Write.", state.get("text"))}), ("editor", role("Edit."))]).add_edge(START, "author")
desk = graph.compile()
"""
)
STARTED = DEFINED + 'desk.invoke({"text": "Ink."})\n'
CHAT = """
import asyncio
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import *
from autogen_agentchat.teams import *
from autogen_ext.models.openai import OpenAIChatCompletionClient
model = OpenAIChatCompletionClient(model="gpt-4.1-mini")
def agent(name, orders="Work.", **more):
    return AssistantAgent(name, model, system_message=orders, **more)
def say(name, task, orders="Work."):
    return asyncio.run(agent(name, orders).run(task=task)).messages[-1].content
"""
FLOW = """
from crewai import Agent
from crewai.flow.flow import Flow, listen, router, start
def ask(role, text):
    return Agent(role=role, goal="g", backstory="b", llm="gpt-4.1-mini").kickoff(text).raw
"""
WORKFLOW = """
import asyncio
from agent_framework import Agent, WorkflowBuilder
from agent_framework.openai import OpenAIChatCompletionClient
def agent(name, orders="Work."):
    return Agent(OpenAIChatCompletionClient(model="gpt-4.1-mini"), orders, name=name)
"""


def gated(orders, condition):
    """A judge, and a printer that works if the condition holds for `said`."""
    return f"""{GRAPH}
graph.add_node("judge", role({orders!r})).add_node("printer", role("Print.")).add_edge(START, "judge")
def route(state):
    said = state["said"]
    return "printer" if {condition} else END  # here
graph.add_conditional_edges("judge", route, ["printer", END]).compile().invoke({{}})
"""


def variant(source, is_faulty):
    return re.sub(r"<<(.*?)\|\|(.*?)>>", r"\1" if is_faulty else r"\2", source, flags=re.S)


def audit(shell, *words):
    """The findings, and the last line."""
    done = shell("audit", "--json", *words)
    assert done.code in (0, 1) and done.code == (len(done.lines) > 1), done
    return done.lines[:-1], done.lines[-1]


def reached(shell, *words):
    return set(audit(shell, *words)[1]["coverage"]["roles"]["reached"])
