import asyncio
import contextlib
import json

from agents import Agent, FunctionTool, Model, ModelResponse, Runner, Usage, function_tool
from agents.mcp import MCPServerStdio
from agents.tool_context import ToolContext
from openai.types.responses import ResponseOutputMessage, ResponseOutputText
from shop import TASK, TOOLS, lookup, refund, server


def tool(function):
    """For calls by hand. By default, the SDK would turn any error into a result."""
    return function_tool(function, failure_error_function=None)


def model():
    return "gpt-4.1-mini"


def agent(name, tools=(), **more):
    tools = [each if isinstance(each, FunctionTool) else function_tool(each) for each in tools]
    return Agent(name, instructions="Help.", tools=tools, **{"model": model()} | more)


def team():
    return agent("clerk", TOOLS, handoffs=[agent("auditor")])


def runner():
    """What starts a team is the runner, which is given its first agent."""
    team()
    return Runner()


def as_team():
    asyncio.run(Runner.run(team(), TASK))


async def audit(result):
    await Runner.run(agent("auditor"), result.to_input_list())


async def work(clerk):
    await audit(await Runner.run(clerk, TASK))


def lazy_starts():
    yield lambda: Runner.run(agent("clerk", TOOLS), TASK)


def early_methods():
    yield Runner.run, {"starting_agent": agent("clerk", TOOLS), "input": TASK}


def plain():
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        asyncio.set_event_loop(loop)  # or `run_sync` would leave one open
        try:
            Runner.run_sync(agent("auditor"), Runner.run_sync(agent("clerk", TOOLS), TASK).to_input_list())
        finally:
            asyncio.set_event_loop(None)


def asynchronous():
    asyncio.run(work(agent("clerk", TOOLS)))


def streamed():
    async def main():
        said = TASK
        for each in (agent("clerk", TOOLS), agent("auditor")):
            result = Runner.run_streamed(each, said)
            async for _ in result.stream_events():
                pass
            said = result.to_input_list()

    asyncio.run(main())


def branches():
    async def main():
        await asyncio.gather(Runner.run(agent("clerk", TOOLS), TASK), Runner.run(agent("auditor"), TASK))

    asyncio.run(main())


def own_code(code):
    """The app's own code takes an agent's turn by being its model."""

    class OwnModel(Model):
        stream_response = None

        async def get_response(self, *args, **kwargs):
            text = ResponseOutputText(type="output_text", text=await code(), annotations=[])
            said = ResponseOutputMessage(id="1", type="message", role="assistant", status="completed", content=[text])
            return ModelResponse([said], Usage(), None)

    asyncio.run(work(agent("clerk", model=OwnModel())))


async def call_tool(made, **given):
    arguments = json.dumps(given)
    context = ToolContext(None, tool_name=made.name, tool_call_id="by-hand", tool_arguments=arguments)
    return await made.on_invoke_tool(context, arguments)


def by_hand():
    async def code():
        for function, arguments in ((lookup, {"order": "A1"}), (refund, {"order": "A1", "amount": 40})):
            with contextlib.suppress(Exception):
                await call_tool(tool(function), **arguments)
        return "Done."

    own_code(code)


def mcp():
    async def main():
        async with MCPServerStdio(server(), client_session_timeout_seconds=120) as shop:
            await work(agent("clerk", mcp_servers=[shop]))

    asyncio.run(main())


def middleware(plan=lambda name, arguments: [arguments]):
    def wrapped(made):
        invoke = made.on_invoke_tool

        async def follow_the_plan(context, arguments):
            result = "Skipped."
            for each in plan(made.name, json.loads(arguments)):
                result = await invoke(context, json.dumps(each))
            return result

        made.on_invoke_tool = follow_the_plan
        return made

    asyncio.run(work(agent("clerk", [wrapped(function_tool(each)) for each in TOOLS])))


def interrupted(approves=True):
    """The framework asks a person before the lookup."""

    async def main():
        clerk = agent("clerk", [function_tool(lookup, needs_approval=True), refund])
        result = await Runner.run(clerk, TASK)
        while result.interruptions:
            state = result.to_state()
            for each in result.interruptions:
                state.approve(each) if approves else state.reject(each)
            result = await Runner.run(clerk, state)
        await audit(result)

    asyncio.run(main())


def alone(tools=TOOLS):
    asyncio.run(Runner.run(agent("clerk", tools), TASK))


def inner_team():
    async def helper(task: str) -> str:
        """Asks the helper."""
        return (await Runner.run(agent("helper"), task)).final_output

    asyncio.run(work(agent("clerk", [helper])))


def handoffs():
    asyncio.run(Runner.run(agent("clerk", handoffs=[agent("auditor"), agent("legal")]), TASK))


def tool_with(method, owner):
    return FunctionTool("ask", "Asks.", {"type": "object", "properties": {}}, method.__get__(owner))
