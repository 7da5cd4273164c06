"""Has an agent call one tool, with a model that needs no provider."""

import asyncio
from collections.abc import Callable
from typing import Any

from agents import Agent, Model, ModelResponse, RunConfig, Runner, Usage, function_tool
from openai.types.responses import ResponseFunctionToolCall


def call_tool(name: str, function: Callable[[], str]) -> None:
    class Caller(Model):
        stream_response: Any = None

        async def get_response(self, *args: Any, **kwargs: Any) -> Any:
            call = ResponseFunctionToolCall(type="function_call", call_id="1", name=name, arguments="{}")
            return ModelResponse([call], Usage(), None)

    tool = function_tool(function, name_override=name)
    agent = Agent("caller", model=Caller(), tools=[tool], tool_use_behavior="stop_on_first_tool")
    asyncio.run(Runner.run(agent, "Go.", run_config=RunConfig(tracing_disabled=True)))
