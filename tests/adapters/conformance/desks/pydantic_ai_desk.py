import asyncio
import contextlib
from dataclasses import dataclass
from typing import Any

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, RunContext, RunUsage, Tool
from pydantic_ai.models.test import TestModel
from pydantic_ai.toolsets import FunctionToolset, WrapperToolset
from shop import TASK, TOOLS, lookup, refund, server

MODEL = "openai-chat:gpt-4.1-mini"
tool = Tool


@dataclass
class Middleware(WrapperToolset):
    """It also tells the model of a tool's error, which would otherwise end the run."""

    plan: Any = lambda name, arguments: [arguments]

    async def call_tool(self, name, arguments, *rest):
        result = "Skipped."
        for each in self.plan(name, {key: value for key, value in arguments.items() if value != "EUR"}):
            try:
                result = await super().call_tool(name, arguments | each, *rest)
            except Exception as error:
                result = f"Error: {error}"
        return result


def agent(name, tools=(), **more):
    more.setdefault("toolsets", [Middleware(FunctionToolset(tools))])
    return Agent(MODEL, name=name, instructions="Help.", **more)


def team():
    agent("auditor")
    return agent("clerk", TOOLS)


async def work(clerk=None, **options):
    result = await (clerk or agent("clerk", TOOLS)).run(TASK, **options)
    await agent("auditor").run(f"Check this: {result.output}")


def lazy_starts():
    yield lambda: agent("clerk", TOOLS).run(TASK)
    yield lambda: _entered(agent("clerk", TOOLS).iter(TASK), _to_the_end)
    yield lambda: _entered(agent("clerk", TOOLS).run_stream(TASK), lambda stream: stream.get_output())


async def _entered(manager, use):
    async with manager as inside:
        return await use(inside)


async def _to_the_end(run):
    return [node async for node in run]


def early_methods():
    yield agent("clerk", TOOLS).run, {"user_prompt": TASK}


def plain():
    said = agent("clerk", TOOLS).run_sync(TASK).output
    agent("auditor").run_sync(f"Check this: {said}")


def asynchronous():
    asyncio.run(work())


def streamed():
    async def main():
        for each in (agent("clerk", TOOLS), agent("auditor")):
            async with each.run_stream(TASK) as stream:
                async for _ in stream.stream_text():
                    pass

    asyncio.run(main())


def branches():
    async def main():
        await asyncio.gather(agent("clerk", TOOLS).run(TASK), agent("auditor").run(TASK))

    asyncio.run(main())


async def call_tool(made, **given):
    toolset = FunctionToolset([made], max_retries=1)
    context = RunContext(deps=None, model=TestModel(), usage=RunUsage())
    return await toolset.call_tool(made.name, given, context, (await toolset.get_tools(context))[made.name])


def _clerk_that_first_does(own_work):
    """An agent's own code is in its instructions."""
    clerk = Agent(TestModel(custom_output_text="Done."), name="clerk", instructions=own_work)
    asyncio.run(work(clerk))


def by_hand():
    async def look_up_and_pay():
        for function, arguments in ((lookup, {"order": "A1"}), (refund, {"order": "A1", "amount": 40})):
            with contextlib.suppress(Exception):
                await call_tool(tool(function), **arguments)
        return "Help."

    _clerk_that_first_does(look_up_and_pay)


def own_code(own_work):
    _clerk_that_first_does(own_work)


def mcp(**options):
    from pydantic_ai import mcp

    if hasattr(mcp, "MCPToolset"):
        from fastmcp.client.transports import StdioTransport

        shop = mcp.MCPToolset(StdioTransport(**server(), keep_alive=False), init_timeout=60, **options)
    else:
        shop = mcp.MCPServerStdio(**server(), timeout=60, **options)
    asyncio.run(work(agent("clerk", toolsets=[shop.prefixed("shop")])))


def middleware(plan=lambda name, arguments: [arguments]):
    asyncio.run(work(agent("clerk", toolsets=[Middleware(FunctionToolset(TOOLS), plan)])))


def interrupted(approves=True):
    """The framework asks a person before the lookup."""
    clerk = agent("clerk", [tool(lookup, requires_approval=True), refund], output_type=[str, DeferredToolRequests])
    result = clerk.run_sync(TASK)
    while isinstance(result.output, DeferredToolRequests):
        answers = DeferredToolResults(approvals={each.tool_call_id: approves for each in result.output.approvals})
        result = clerk.run_sync(message_history=result.all_messages(), deferred_tool_results=answers)
    agent("auditor").run_sync(f"Check this: {result.output}")


def alone(tools=TOOLS):
    agent("clerk", tools).run_sync(TASK)


def inner_team():
    async def helper(task: str) -> str:
        return (await agent("helper").run(task)).output

    asyncio.run(work(agent("clerk", [helper])))


def handoffs():
    auditor, legal = agent("auditor"), agent("legal")

    async def to_auditor(task: str) -> str:
        return (await auditor.run(task)).output

    async def to_legal(task: str) -> str:
        return (await legal.run(task)).output

    agent("clerk", output_type=[to_auditor, to_legal]).run_sync(TASK)


def tool_with(method, owner):
    return Tool(method.__get__(owner), name="ask", takes_ctx=False)
