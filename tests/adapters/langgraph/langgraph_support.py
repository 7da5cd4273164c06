from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

import rolecall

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


def talk(state):
    return {"messages": [model().invoke(state["messages"])]}
