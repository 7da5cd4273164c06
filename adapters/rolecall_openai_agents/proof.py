"""Has an agent call one tool, with a model that needs no provider."""

import asyncio
from collections.abc import Callable
from typing import Any
from unittest.mock import AsyncMock

from agents import Agent, Model, ModelResponse, RunConfig, Runner, Usage, function_tool
from openai.types.responses import Response


def call_tool(name: str, function: Callable[[], str]) -> None:
    call = {"type": "function_call", "call_id": "1", "name": name, "arguments": "{}"}
    answer = {"type": "message", "id": "2", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    replies = [ModelResponse(Response.construct(output=[each]).output, Usage(), None) for each in (call, answer)]
    model: Any = type("Caller", (Model,), {"get_response": AsyncMock(side_effect=replies), "stream_response": None})
    agent = Agent("caller", model=model(), tools=[function_tool(function, name_override=name)])
    asyncio.run(Runner.run(agent, "Go.", run_config=RunConfig(tracing_disabled=True)))
