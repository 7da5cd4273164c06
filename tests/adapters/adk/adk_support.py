"""Agents on Gemini, and a way to run them under a script."""

import asyncio
import contextlib

import pytest
from google.adk.agents import LlmAgent
from google.adk.runners import InMemoryRunner
from google.genai.types import Content, FunctionResponse, Part

import rolecall


def agent(name, instruction="Help.", **more):
    return LlmAgent(name=name, model="gemini-2.5-flash", instruction=instruction, **more)


def call(tool, **arguments):
    return {"call": {tool: arguments}}


class Chat:
    """One session with a team."""

    def __init__(self, root):
        self.runner, self.events = InMemoryRunner(root, app_name="shop"), []
        self.runner.session_service._create_session_impl(app_name="shop", user_id="pat", session_id="one")

    def given(self, part=None):
        message = Content(role="user", parts=[part or Part(text="Refund A1.")])
        return {"user_id": "pat", "session_id": "one", "new_message": message}

    def send(self, part=None, until=lambda event: False, **more):
        async def read():
            async for event in self.runner.run_async(**self.given(part), **more):
                self.events.append(event)
                if until(event):
                    break

        asyncio.run(read())

    def answer(self, **response):
        """To the last call that waits."""
        asked = [call for each in self.events if each.long_running_tool_ids for call in each.get_function_calls()][-1]
        self.send(Part(function_response=FunctionResponse(id=asked.id, name=asked.name, response=response)))


def capture(replies, tools=None, **options):
    return rolecall.capture(script={"replies": replies, "tools": tools or {}}, **options)


def play(root, replies, tools=None, raises=None, sending=None, **options):
    with capture(replies, tools, **options) as recorder, pytest.raises(raises) if raises else contextlib.nullcontext():
        Chat(root).send(**sending or {})
    return recorder.run
