"""Starts a graph that the app only defines."""

import asyncio
from typing import Any, get_type_hints

from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.types import Command
from pydantic import BaseModel

from rolecall._internal.kit import Task, parse_arguments, schema_of

_MOST_PAUSES = 4


def rank(thing: Any) -> int:
    if isinstance(thing, Pregel):
        return 1 if {"model", "agent"} & thing.nodes.keys() and len(thing.nodes) <= 3 else 3
    return 2 if isinstance(thing, StateGraph) else 0


def start(graph: Any, task: Task) -> None:
    """As LangGraph's server would: on a thread of its own, and asking a person at each interrupt."""
    graph = graph.compile() if isinstance(graph, StateGraph) else graph
    context = getattr(graph, "context_schema", None)
    options: Any = {"config": {"configurable": {"thread_id": "1"}}}
    if context and not (isinstance(context, type) and issubclass(context, dict)):
        options["context"] = Task(task.text).fitting(schema) if (schema := schema_of(context)).get("required") else {}
    saver = graph.checkpointer
    is_sync = saver and not isinstance(saver, InMemorySaver) and "Async" not in type(saver).__name__
    given = _first_state(graph, task)
    with asyncio.Runner() as runner:
        for _ in range(_MOST_PAUSES):
            result = graph.invoke(given, **options) if is_sync else runner.run(graph.ainvoke(given, **options))
            if not (saver and isinstance(result, dict) and result.get("__interrupt__")):
                return
            given = Command(resume=parse_arguments(input("The graph asks: ")))


def _first_state(graph: Any, task: Task) -> Any:
    kind = getattr(getattr(graph, "builder", None), "input_schema", None)
    if kind is None:  # an entrypoint
        return task.fields or task.text
    hints = get_type_hints(kind)
    required = getattr(kind, "__required_keys__", hints)
    if issubclass(kind, BaseModel):
        hints = {name: field.annotation for name, field in kind.model_fields.items()}
        required = [name for name, field in kind.model_fields.items() if field.is_required()]
    state = task.state({name: {} if name == "messages" else schema_of(each) for name, each in hints.items()}, required)
    if "messages" in hints and "messages" not in task.fields:
        state["messages"] = [HumanMessage(task.text)]
    return state
