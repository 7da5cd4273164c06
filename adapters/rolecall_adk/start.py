"""Starts an agent, a workflow or an `App` that is only defined, as `adk run` would."""

from collections.abc import Callable
from typing import Any

from google.adk.agents import BaseAgent
from google.adk.apps import App
from google.adk.runners import InMemoryRunner
from google.genai import types

from rolecall._internal.kit import Task, as_text, schema_of


def rank(thing: Any) -> int:
    """An `App` has the plugins, so it comes before its own root agent."""
    if isinstance(thing, App):
        return 3
    if isinstance(thing, BaseAgent):
        if thing.parent_agent:
            return 0
        return 2 if thing.sub_agents else 1
    return 2 if any(kind.__module__ == "google.adk.workflow._workflow" for kind in type(thing).__mro__) else 0


def start(team: Any, is_served: bool) -> Callable[[Task], Any]:
    """Later turns go on in the same session. A task that is a JSON object is also its first state."""
    runner = InMemoryRunner(app=team) if isinstance(team, App) else InMemoryRunner(team, app_name="app")
    where: Any = {"user_id": "user", "session_id": "session"}

    async def run(task: Task) -> None:
        if not await runner.session_service.get_session(app_name=runner.app_name, **where):
            await runner.session_service.create_session(app_name=runner.app_name, state=task.fields, **where)
        schema = getattr(runner.agent, "input_schema", None)
        text = as_text(task.fitting(schema_of(schema))) if schema else task.text
        async with runner:
            async for _ in runner.run_async(new_message=types.UserContent(text), **where):
                pass

    return run
