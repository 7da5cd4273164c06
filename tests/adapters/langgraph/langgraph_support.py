from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

import rolecall
from support import installed, only_with

if installed("langchain>=1"):
    from langchain.agents import create_agent
else:
    from langgraph.prebuilt import create_react_agent as create_agent  # noqa: F401

with_middleware = only_with("langchain>=1")

THREAD = {"configurable": {"thread_id": 1}}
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


def middleware(name, *args, **options):
    from langchain.agents import middleware

    return getattr(middleware, name)(*args, **options)


def talk_afresh(state):
    """For a role that is handed the work. Before 0.3.5, the history then ends in the handoff's unanswered call."""
    return talk(GO)


def talk(state):
    return {"messages": [model().invoke(state["messages"])]}
