import asyncio
import contextlib
from typing import Never

from agent_framework import (
    Agent,
    AgentExecutorResponse,
    FunctionTool,
    MCPStdioTool,
    WorkflowBuilder,
    WorkflowContext,
    chat_middleware,
    executor,
    function_middleware,
    tool,
)
from agent_framework.openai import OpenAIChatCompletionClient
from agent_framework.orchestrations import ConcurrentBuilder, HandoffBuilder, SequentialBuilder
from shop import TASK, TOOLS, lookup, refund, server


def model():
    return OpenAIChatCompletionClient(model="gpt-4.1-mini")


def agent(name, **more):
    return Agent(model(), "Help.", name=name, **more)


def team(clerk=None):
    return SequentialBuilder(participants=[clerk or agent("clerk", tools=TOOLS), agent("auditor")]).build()


def run(workflow):
    async def main():
        await workflow.run(TASK)

    asyncio.run(main())


def lazy_starts():
    for stream in (False, True):
        yield lambda stream=stream: team().run(TASK, stream=stream)
        yield lambda stream=stream: agent("clerk", tools=TOOLS).run(TASK, stream=stream)


def early_methods():
    yield team().run, {"message": TASK}
    yield agent("clerk", tools=TOOLS).run, {"messages": TASK}
    yield agent("clerk", tools=TOOLS).run, {"messages": TASK, "stream": True}


def plain():
    run(team())


def asynchronous():
    async def main():
        await asyncio.ensure_future(team().as_agent(name="desk").run(TASK))

    asyncio.run(main())


def streamed():
    async def main():
        async for _ in team().run(TASK, stream=True):
            pass

    asyncio.run(main())


def branches():
    run(ConcurrentBuilder(participants=[agent("clerk", tools=TOOLS), agent("auditor")]).build())


def by_hand():
    @executor(id="clerk")
    async def clerk(task: str, context: WorkflowContext[str]) -> None:
        for function, arguments in ((lookup, {"order": "A1"}), (refund, {"order": "A1", "amount": 40})):
            with contextlib.suppress(Exception):
                tool(function)(**arguments) if function is lookup else await tool(function).invoke(arguments=arguments)
        await context.send_message(task)

    run(WorkflowBuilder(start_executor=clerk).add_edge(clerk, agent("auditor")).build())


def own_code(work):
    @executor(id="clerk")
    async def clerk(task: str, context: WorkflowContext[str]) -> None:
        await context.send_message(await work())

    run(WorkflowBuilder(start_executor=clerk).add_edge(clerk, agent("auditor")).build())


def mcp():
    async def main():
        async with MCPStdioTool("shop", **server(), tool_name_prefix="shop", load_prompts=False) as shop:
            await team(agent("clerk", tools=[shop])).run(TASK)

    asyncio.run(main())


def middleware(plan=lambda name, arguments: [arguments]):
    @function_middleware
    async def follow_the_plan(context, proceed):
        context.result = "Skipped."
        for each in plan(context.function.name, dict(context.arguments)):
            context.arguments = each
            await proceed()

    run(team(agent("clerk", tools=TOOLS, middleware=[follow_the_plan])))


def interrupted(approves=True):
    """The framework asks a person before the lookup."""

    @chat_middleware
    async def without_tool_calls(context, call_next):
        """The framework passes the approved call's result on without its call, which a provider would refuse."""
        context.messages = [each for each in context.messages if each.text]
        await call_next()

    async def main():
        clerk = agent("clerk", tools=[tool(lookup, approval_mode="always_require"), refund])
        auditor = agent("auditor", middleware=[without_tool_calls])
        workflow = SequentialBuilder(participants=[clerk, auditor]).build()
        result = await workflow.run(TASK)
        while asked := result.get_request_info_events():
            answers = {each.request_id: each.data.to_function_approval_response(approves) for each in asked}
            result = await workflow.run(responses=answers)

    asyncio.run(main())


def alone(tools=TOOLS):
    run(agent("clerk", tools=tools))


def inner_team():
    run(team(agent("clerk", tools=[agent("helper").as_tool()])))


def join():
    @executor(id="merge")
    async def merge(answers: list[AgentExecutorResponse], context: WorkflowContext[Never, str]) -> None:
        await context.yield_output("Merged.")

    clerk, legal, auditor = agent("clerk"), agent("legal"), agent("auditor")
    builder = WorkflowBuilder(start_executor=clerk)
    builder.add_edge(clerk, legal, condition=lambda answer: "LEGAL" in answer.agent_response.text)
    builder.add_edge(clerk, auditor, condition=lambda answer: "AUDIT" in answer.agent_response.text)
    run(builder.add_fan_in_edges([legal, auditor], merge).build())


def handoffs():
    agents = [agent(name, require_per_service_call_history_persistence=True) for name in ("clerk", "auditor", "legal")]
    builder = HandoffBuilder(participants=agents, termination_condition=lambda said: "Audited" in said[-1].text)
    run(builder.with_start_agent(agents[0]).build())


async def call_tool(made, **given):
    result = await made.invoke(arguments=given)
    return result if isinstance(result, str) else result[0].text


def tool_with(method, owner):
    return FunctionTool(name="ask", func=method.__get__(owner))
