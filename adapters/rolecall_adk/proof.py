"""Has an agent call one tool, with a callback in the place of its model."""

import asyncio
from collections.abc import Callable

from google.adk.agents import LlmAgent
from google.adk.models.llm_response import LlmResponse
from google.genai.types import ModelContent, Part

from rolecall._internal.kit import Task
from rolecall_adk.start import start


def call_tool(name: str, function: Callable[[], str]) -> None:
    function.__name__ = name
    parts = (Part.from_function_call(name=name, args={}), Part(text="Done."))
    replies = (LlmResponse(content=ModelContent(part)) for part in parts)
    agent = LlmAgent(
        name="caller", model="gemini-2.5-flash", tools=[function], before_model_callback=lambda **_: next(replies)
    )
    asyncio.run(start(agent, False)(Task("Go.")))
