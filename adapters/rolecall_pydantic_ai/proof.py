"""Has an agent call one tool, with a model that needs no provider."""

import asyncio
from collections.abc import Callable

from pydantic_ai import Agent, Tool
from pydantic_ai.models.test import TestModel


def call_tool(name: str, function: Callable[[], str]) -> None:
    asyncio.run(Agent(TestModel(), name="caller", tools=[Tool(function, name=name)]).run("Go."))
