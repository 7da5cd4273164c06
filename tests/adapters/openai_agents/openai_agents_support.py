import asyncio
import contextlib
import json

import pytest
from agents import Agent, Model, ModelResponse, Runner, Usage, function_tool
from openai.types.responses import Response

import rolecall

TASK = "Refund order A1."
REFUND = {"call": {"refund": {"order": "A1"}}}
NO_REFUNDS = {"rules": [{"never": {"tool": "refund"}}]}
both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])


def agent(name="clerk", **more):
    return Agent(name, **{"model": "gpt-4.1-mini"} | more)


def refund_tool(paid, **options):
    async def refund(order: str) -> str:
        """Pay money back."""
        if order == "bad":
            raise ValueError("no such order")
        paid.append(order)
        return "refunded"

    return function_tool(refund, **options)


async def run(first, given=TASK, streamed=False, **options):
    if not streamed:
        return await Runner.run(first, given, **options)
    result = Runner.run_streamed(first, given, **options)
    async for _ in result.stream_events():
        pass
    return result


def play(work, replies, raises=None, tools=None, **options):
    """`work` is a coroutine of the test's own, or of `run`."""
    with rolecall.capture(script={"replies": replies, "tools": tools or {}}, **options) as recorder:
        with pytest.raises(raises) if raises else contextlib.nullcontext():
            asyncio.run(work)
    return recorder.run


class Asking(Model):
    """Asks for a kind of call that a script cannot write, and then answers."""

    stream_response = None

    def __init__(self, call):
        done = {"type": "output_text", "text": "Done.", "annotations": []}
        said = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [done]}
        self.outputs, self.told = [{"id": "i", "call_id": "c1", "status": "completed"} | call, said], ""

    async def get_response(self, system_instructions, input, *args, **kwargs):
        self.told = json.dumps(input, default=str)
        return ModelResponse(Response.construct(output=[self.outputs.pop(0)]).output, Usage(), None)
