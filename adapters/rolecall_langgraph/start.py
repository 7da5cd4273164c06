"""Starts a graph that the app only defines."""

import re
from collections.abc import Callable
from types import NoneType
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from langgraph.types import Command
from pydantic import BaseModel

from rolecall._internal.kit import Task, parse_arguments, schema_of
from rolecall_langgraph import versions

_MOST_PAUSES = 4
_MEMORY = re.compile(r"history|memory|conversation|summary")


def rank(thing: Any) -> int:
    if isinstance(thing, Pregel):
        return 1 if {"model", "agent"} & thing.nodes.keys() and len(thing.nodes) <= 3 else 3
    return 2 if versions.is_builder(thing) else 0


def start(graph: Any, is_served: bool) -> Callable[[Task], Any]:
    """As LangGraph's server would: all turns on one thread, which is kept if the graph is the server's."""
    graph = graph.compile() if versions.is_builder(graph) else graph
    if is_served and graph.checkpointer is None:
        graph = graph.copy({"checkpointer": InMemorySaver()})
    return _Thread(graph).run


class _Thread:
    def __init__(self, graph: Any) -> None:
        self._graph, self._has_begun = graph, False

    def run(self, task: Task) -> Any:
        graph, saver = self._graph, self._graph.checkpointer
        context = getattr(graph, "context_schema", None)
        options: Any = {"config": {"configurable": {"thread_id": "1"}}, "stream_mode": "updates"}
        if context and not (isinstance(context, type) and issubclass(context, dict)):
            schema = schema_of(context)
            options["context"] = Task(task.text).fitting(schema) if schema.get("required") else {}
        given = _state_for(graph, task)
        if saver and self._has_begun and isinstance(given, dict):  # the thread's memory is not to start empty again
            kept = {name for name, kind in _fields(graph).items() if _MEMORY.search(name) or NoneType in get_args(kind)}
            given = {name: value for name, value in given.items() if value or name not in kept or name in task.fields}
        self._has_begun = True
        if saver and not isinstance(saver, InMemorySaver) and "Async" not in type(saver).__name__:
            return self._invoke(given, options)
        return self._ainvoke(given, options)

    def _invoke(self, given: Any, options: dict[str, Any]) -> None:
        for _ in range(_MOST_PAUSES):
            if (given := self._answer_to(list(self._graph.stream(given, **options)))) is None:
                return

    async def _ainvoke(self, given: Any, options: dict[str, Any]) -> None:
        for _ in range(_MOST_PAUSES):
            if (given := self._answer_to([each async for each in self._graph.astream(given, **options)])) is None:
                return

    def _answer_to(self, updates: list[Any]) -> Command[Any] | None:
        """A person's, if the graph has stopped at an interrupt. Before 0.4, `invoke` does not tell."""
        if self._graph.checkpointer and any(isinstance(each, dict) and each.get("__interrupt__") for each in updates):
            return Command(resume=parse_arguments(input("The graph asks: ")))
        return None


def _fields(graph: Any) -> dict[str, Any]:
    """The types in its input."""
    if not isinstance(kind := versions.input_schema(graph), type):
        return {}
    if issubclass(kind, BaseModel):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    return get_type_hints(kind)


def _state_for(graph: Any, task: Task) -> Any:
    if (kind := versions.input_schema(graph)) is None:
        return task.fields or task.text
    if get_origin(kind) is Annotated:  # the whole state is one list, as in a `MessageGraph`
        return [HumanMessage(task.text)]
    hints = _fields(graph)
    required = getattr(kind, "__required_keys__", hints)
    if issubclass(kind, BaseModel):
        required = [name for name, field in kind.model_fields.items() if field.is_required()]
    elif "active_agent" in hints:  # a swarm goes to its first agent only if this is left out
        required = set(required) - {"active_agent"}
    state = task.state({name: {} if name == "messages" else schema_of(each) for name, each in hints.items()}, required)
    if "messages" in hints and "messages" not in task.fields:
        state["messages"] = [HumanMessage(task.text)]
    return state
