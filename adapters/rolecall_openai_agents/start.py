"""Starts the top agent of an app that only defines its agents."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, get_args

from agents import Agent, Runner
from pydantic import TypeAdapter

from rolecall._internal.kit import Task, schema_of
from rolecall_openai_agents.team_map import reached_from


def rank(thing: Any) -> int:
    """The top agent reaches the most others. Where they hand back to it, it has the most handoffs."""
    if not isinstance(thing, Agent):
        return 0
    return 1 + 1000 * (len(reached_from(thing, through_tools=True)) - 1) + len(thing.handoffs)


def start(agent: Any, is_served: bool) -> Callable[[Task], Any]:
    history: list[Any] = []
    context = None

    async def run(task: Task) -> Any:
        """A later turn goes on with the conversation."""
        nonlocal agent, history, context
        for kind in get_args(getattr(agent, "__orig_class__", None)):  # as in `Agent[Customer](...)`
            with suppress(Exception):
                context = context or TypeAdapter(kind).validate_python(task.fitting(schema_of(kind)))
        result = await Runner.run(agent, [*history, {"role": "user", "content": task.text}], context=context)
        agent, history = result.last_agent, result.to_input_list()
        return result.final_output

    return run
