"""Starts a workflow that the app only defines."""

from collections.abc import Callable
from functools import partial
from typing import Any

from agent_framework import BaseAgent, Message, Workflow
from pydantic import TypeAdapter

from rolecall._internal.kit import Task, schema_of


def rank(thing: Any) -> int:
    return 2 if isinstance(thing, Workflow) else int(isinstance(thing, BaseAgent))


def start(team: Any, is_served: bool) -> Callable[[Task], Any]:
    return partial(_run, team)


async def _run(team: Any, task: Task) -> Any:
    kinds = team.input_types if isinstance(team, Workflow) else [str]
    if str in kinds or not kinds:
        return await team.run(task.text)
    if Message in kinds or list[Message] in kinds:
        message = Message("user", [task.text])
        return await team.run(message if Message in kinds else [message])
    return await team.run(TypeAdapter(kinds[0]).validate_python(task.fitting(schema_of(kinds[0]))))
