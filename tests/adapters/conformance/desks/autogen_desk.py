import asyncio
import contextlib
import json

from autogen_agentchat.agents import AssistantAgent, BaseChatAgent
from autogen_agentchat.base import Response
from autogen_agentchat.conditions import HandoffTermination, SourceMatchTermination
from autogen_agentchat.messages import HandoffMessage, TextMessage
from autogen_agentchat.teams import DiGraphBuilder, GraphFlow, RoundRobinGroupChat, Swarm
from autogen_agentchat.tools import AgentTool
from autogen_core import CancellationToken
from autogen_core.models import UserMessage
from autogen_core.tools import BaseTool, FunctionTool, StaticWorkbench, TextResultContent, ToolResult
from autogen_ext.models.openai import OpenAIChatCompletionClient
from shop import TASK, TOOLS, server


def model():
    return OpenAIChatCompletionClient(model="gpt-4.1-mini")


def agent(name, **more):
    return AssistantAgent(name, model(), reflect_on_tool_use=True, **more)


def tools():
    return [tool(each) for each in TOOLS]


def team(clerk=None):
    agents = [clerk or agent("clerk", tools=TOOLS), agent("auditor")]
    return RoundRobinGroupChat(agents, termination_condition=SourceMatchTermination(["auditor"]))


def lazy_starts():
    yield lambda: team().run(task=TASK)
    yield lambda: team().run_stream(task=TASK)
    yield lambda: agent("clerk", tools=TOOLS).run(task=TASK)


def early_methods():
    yield team().run, {"task": TASK}
    yield team().run_stream, {"task": TASK}


def plain():
    asyncio.run(team().run(task=TASK))


def asynchronous():
    async def main():
        await asyncio.create_task(team().run(task=TASK))

    asyncio.run(main())


def streamed():
    async def main():
        async for _ in team(agent("clerk", tools=TOOLS, model_client_stream=True)).run_stream(task=TASK):
            pass

    asyncio.run(main())


def branches():
    agents, graph = [agent("clerk", tools=TOOLS), agent("auditor")], DiGraphBuilder()
    for each in agents:
        graph.add_node(each)
    asyncio.run(GraphFlow(agents, graph.build()).run(task=TASK))


def by_hand():
    class Clerk(BaseChatAgent):
        produced_message_types = (TextMessage,)

        async def on_reset(self, token):
            pass

        async def on_messages(self, messages, token):
            client, own, asked = model(), {each.name: each for each in tools()}, [UserMessage(content=TASK, source="u")]
            for call in (await client.create(asked, tools=list(own.values()))).content:
                with contextlib.suppress(Exception):
                    await own[call.name].run(own[call.name].args_type()(**json.loads(call.arguments)), token)
            return Response(chat_message=TextMessage(source="clerk", content=(await client.create(asked)).content))

    asyncio.run(team(Clerk("clerk", "Refunds.")).run(task=TASK))


def own_code(work):
    class Clerk(BaseChatAgent):
        produced_message_types = (TextMessage,)

        async def on_reset(self, token):
            pass

        async def on_messages(self, messages, token):
            return Response(chat_message=TextMessage(source="clerk", content=await work()))

    asyncio.run(team(Clerk("clerk", "Refunds.")).run(task=TASK))


def mcp():
    from autogen_ext.tools.mcp import McpWorkbench, StdioServerParams

    async def main():
        async with McpWorkbench(StdioServerParams(**server(), read_timeout_seconds=60)) as bench:
            await team(agent("clerk", workbench=bench)).run(task=TASK)

    asyncio.run(main())


def middleware(plan=lambda name, arguments: [arguments]):
    class Bench(StaticWorkbench):
        async def call_tool(self, name, arguments=None, *args, **kwargs):
            result = ToolResult(name=name, result=[TextResultContent(content="Skipped.")])
            for each in plan(name, arguments):
                result = await super().call_tool(name, each, *args, **kwargs)
            return result

    asyncio.run(team(agent("clerk", workbench=Bench(tools()))).run(task=TASK))


def interrupted():
    """The clerk's team stops for a person, and goes on with the answer."""

    class Asker(BaseChatAgent):
        produced_message_types = (HandoffMessage,)

        async def on_reset(self, token):
            pass

        async def on_messages(self, messages, token):
            return Response(chat_message=HandoffMessage(source="asker", target="user", content="May I?"))

    async def main():
        stop = HandoffTermination("user") | SourceMatchTermination(["clerk"])
        swarm = Swarm([Asker("asker", "Asks."), agent("clerk", tools=TOOLS)], termination_condition=stop)
        await swarm.run(task=TASK)
        await swarm.run(task=HandoffMessage(source="user", target="clerk", content="Yes."))

    asyncio.run(main())


def alone(tools=TOOLS):
    asyncio.run(agent("clerk", tools=tools, system_message="Help.").run(task=TASK))


def inner_team():
    asyncio.run(team(agent("clerk", tools=[AgentTool(agent("helper"))])).run(task=TASK))


def join():
    """The merger waits for both, but legal runs only if the clerk says LEGAL."""
    clerk, legal, auditor, merger = agents = [agent(name) for name in ("clerk", "legal", "auditor", "merger")]
    graph = DiGraphBuilder()
    for each in agents:
        graph.add_node(each)
    graph.add_edge(clerk, legal, "LEGAL").add_edge(clerk, auditor, "AUDIT")
    graph.add_edge(legal, merger).add_edge(auditor, merger)
    asyncio.run(GraphFlow(agents, graph.build()).run(task=TASK))


def handoffs():
    agents = [agent("clerk", handoffs=["auditor", "legal"]), agent("auditor"), agent("legal")]
    asyncio.run(Swarm(agents, termination_condition=SourceMatchTermination(["auditor", "legal"])).run(task=TASK))


def tool(function):
    return FunctionTool(function, function.__doc__ or "A tool.")


async def call_tool(made, **given):
    return made.return_value_as_string(await made.run_json(given, CancellationToken()))


def tool_with(method, owner):
    """A tool of the app's own class, which has this method and the owner's attributes."""
    made = object.__new__(type("Ask", (BaseTool,), {"run": method, "__module__": method.__module__}))
    vars(made).update(vars(owner))
    return made
