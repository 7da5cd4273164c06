"""Has a graph call one tool, as a model's message asks."""

from collections.abc import Callable

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode


def call_tool(name: str, function: Callable[[], str]) -> None:
    graph = StateGraph(MessagesState).add_node("caller", ToolNode([tool(name)(function)])).add_edge(START, "caller")
    graph.add_node("speaker", lambda state: {"messages": [AIMessage("Done.")]}).add_edge("caller", "speaker")
    graph.compile().invoke({"messages": [AIMessage("", tool_calls=[{"name": name, "args": {}, "id": "1"}])]})
