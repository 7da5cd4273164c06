"""Has an agent call one tool, with a model client that needs no provider."""

import asyncio
from collections.abc import Callable
from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_core import FunctionCall
from autogen_core.models import CreateResult, RequestUsage
from autogen_core.tools import FunctionTool


def call_tool(name: str, function: Callable[[], str]) -> None:
    class Client:
        model_info = {"function_calling": True, "vision": False}  # noqa: RUF012

        async def create(self, *args: Any, **kwargs: Any) -> CreateResult:
            calls, usage = [FunctionCall("1", "{}", name)], RequestUsage(0, 0)
            return CreateResult(finish_reason="function_calls", content=calls, usage=usage, cached=False)

    client: Any = Client()
    asyncio.run(AssistantAgent("caller", client, tools=[FunctionTool(function, "A dummy.", name)]).run(task="Go."))
