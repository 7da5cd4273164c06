"""Has an agent call one tool, with a chat client that needs no provider."""

import asyncio
from collections.abc import Callable
from typing import Any

from agent_framework import Agent, BaseChatClient, ChatResponse, Content, FunctionInvocationLayer, Message, tool


def call_tool(name: str, function: Callable[[], str]) -> None:
    replies = iter([Content.from_function_call("1", name, arguments="{}"), Content.from_text("Done.")])

    class Client(FunctionInvocationLayer[Any], BaseChatClient[Any]):
        async def _inner_get_response(self, **kwargs: Any) -> Any:
            return ChatResponse(messages=[Message("assistant", [next(replies)])])

    async def run() -> None:
        await Agent(Client(), name="caller", tools=[tool(function, name=name)]).run("Go.")

    asyncio.run(run())
