"""Starts an agent that the app only defines."""

from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai.agent import AbstractAgent

from rolecall._internal.kit import Task, schema_of


def rank(thing: Any) -> int:
    return int(isinstance(thing, AbstractAgent))


def start(agent: Any, is_served: bool) -> Callable[[Task], Any]:
    history: list[Any] = []

    async def run(task: Task) -> Any:
        result = await agent.run(task.text, message_history=list(history), deps=_deps(agent.deps_type, task))
        history[:] = result.all_messages() if is_served else []
        return result.output

    return run


def _deps(kind: Any, task: Task) -> Any:
    try:
        return None if kind is object else TypeAdapter(kind).validate_python(task.fitting(schema_of(kind)))
    except Exception:  # they hold a client or a connection, which cannot be made up
        return None
