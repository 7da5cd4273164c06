"""One process of `service.py`. It runs on the first release too, which has no `protect`."""

import asyncio
import gc
import logging
import sys
import time
from collections.abc import Awaitable, Callable

import psutil
from autogen_agentchat.agents import AssistantAgent
from autogen_core import FunctionCall
from autogen_core.models import CreateResult, RequestUsage
from autogen_core.tools import FunctionTool
from autogen_ext.models.replay import ReplayChatCompletionClient

import rolecall

logging.disable()  # the fake model warns of every request
measure, team, store = sys.argv[1:]
CONTRACT = {"roles": {"clerk": {"tools": ["look"]}}, "final_owner": "clerk", "budget": {"tool_calls": 3}}
MODEL = {"function_calling": True, "vision": False, "json_output": False, "structured_output": False, "family": "x"}
CALLS = [FunctionCall("c1", '{"order": "A1"}', "look")]
ASKS = CreateResult(finish_reason="function_calls", content=CALLS, usage=RequestUsage(1, 1), cached=False)


async def look(order: str) -> str:
    return "paid " * 200


TOOL = FunctionTool(look, "Looks an order up.")


async def autogen() -> None:
    model = ReplayChatCompletionClient([ASKS, "Done. " * 200], model_info=MODEL)
    await AssistantAgent("clerk", model, tools=[TOOL], max_tool_iterations=2).run(task="Look A1 up.")


async def plain() -> None:
    with rolecall.capture() as recorder:
        recorder.tool_call("look", role="clerk", arguments={"order": "A1"})
        recorder.tool_result("look", "paid " * 200)
        recorder.message("clerk", "Done. " * 200)
        recorder.stop()


async def milliseconds(request: Callable[[], Awaitable[object]], times: int) -> float:
    await request()
    start = time.process_time()
    for _ in range(times):
        await request()
    return (time.process_time() - start) / times * 1000


async def main() -> None:
    bare = await milliseconds(autogen, 300) if team == "autogen" else 0
    getattr(rolecall, "protect", lambda: None)()
    gate = rolecall.Gate(CONTRACT, store=None if store == "none" else store)

    async def gated() -> None:
        assert (await gate.arun(autogen if team == "autogen" else plain)).verdict.passed

    if measure == "cpu":
        print(await milliseconds(gated, 300) - bare, bare)
        return
    for requests in (1_000, 10_000):
        await milliseconds(gated, requests)
        gc.collect()
        print(psutil.Process().memory_info().rss / 1e6)


asyncio.run(main())
