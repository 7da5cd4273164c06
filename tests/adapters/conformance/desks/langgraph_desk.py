import asyncio
import contextlib
from typing import Annotated

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent
from langgraph.types import Command, interrupt
from shop import TASK, TOOLS, lookup, refund, server

from support import installed

if installed("langchain>=1"):
    from langchain.agents import create_agent
else:
    create_agent = create_react_agent

GO = {"messages": [("user", TASK)]}


def model():
    return ChatOpenAI(model="gpt-4.1-mini")


def agent(tools=()):
    return create_react_agent(model(), ToolNode(tools, handle_tool_errors=True))


def team(clerk=None, **options):
    nodes = [("clerk", clerk or agent(TOOLS)), ("auditor", agent())]
    return StateGraph(MessagesState).add_sequence(nodes).add_edge(START, "clerk").compile(**options)


def lazy_starts():
    yield lambda: team().stream(GO)
    yield lambda: team().astream(GO)
    yield lambda: team().ainvoke(GO)
    yield lambda: team().astream_events(GO, version="v2")


def early_methods():
    for name in ("invoke", "stream", "astream"):
        yield getattr(team(), name), {"input": GO}


def plain():
    team().invoke(GO)


def asynchronous():
    asyncio.run(team().ainvoke(GO))


def streamed():
    list(team().stream(GO, stream_mode="messages", subgraphs=True))


def branches():
    graph = StateGraph(MessagesState).add_node("clerk", agent(TOOLS)).add_node("auditor", agent())
    asyncio.run(graph.add_edge(START, "clerk").add_edge(START, "auditor").compile().ainvoke(GO))


def by_hand():
    async def clerk(state):
        own = {each.__name__: tool(each) for each in TOOLS}
        for call in (await model().bind_tools(TOOLS).ainvoke(TASK)).tool_calls:
            with contextlib.suppress(Exception):
                await own[call["name"]].ainvoke(call["args"])
        return {"messages": [await model().ainvoke(TASK)]}

    asyncio.run(team(clerk).ainvoke(GO))


def own_code(work):
    async def clerk(state):
        return {"messages": [("ai", await work())]}

    asyncio.run(team(clerk).ainvoke(GO))


def mcp(**options):
    from langchain_mcp_adapters.client import MultiServerMCPClient

    async def main():
        servers = {"shop": server() | {"transport": "stdio"}}
        if installed("langchain-mcp-adapters<0.1"):
            async with MultiServerMCPClient(servers) as client:
                await team(agent(client.get_tools())).ainvoke(GO)
            return
        prefix = {"tool_name_prefix": True} if installed("langchain-mcp-adapters>=0.2") else {}
        await team(agent(await MultiServerMCPClient(servers, **prefix, **options).get_tools())).ainvoke(GO)

    asyncio.run(main())


def middleware(plan=lambda name, arguments: [arguments]):
    from langchain.agents.middleware import wrap_tool_call

    @wrap_tool_call
    def follow_the_plan(request, execute):
        call = request.tool_call
        result = ToolMessage("Skipped.", tool_call_id=call["id"])
        for each in plan(call["name"], call["args"]):
            result = execute(request.override(tool_call=call | {"args": each}))
        return result

    team(create_agent(model(), TOOLS, middleware=[follow_the_plan])).invoke(GO)


def interrupted():
    @tool("refund")
    def refund_if_allowed(order: str, amount: int) -> str:
        """Pay money back."""
        interrupt("May I?")
        return refund(order, amount)

    graph, thread = team(agent([lookup, refund_if_allowed]), checkpointer=InMemorySaver()), {"thread_id": "1"}
    graph.invoke(GO, {"configurable": thread})
    if graph.get_state({"configurable": thread}).next:
        graph.invoke(Command(resume="Yes."), {"configurable": thread})


def alone(tools=TOOLS):
    create_agent(model(), tools, name="clerk").invoke(GO)


def inner_team():
    @tool
    def helper(task: str) -> str:
        """Ask the helper."""
        return agent().invoke({"messages": [("user", task)]})["messages"][-1].content

    team(agent([helper])).invoke(GO)


def join():
    def choose(state):
        return [name for name in ("legal", "auditor") if name[:5].upper() in state["messages"][-1].content]

    graph = StateGraph(MessagesState)
    for name in ("clerk", "legal", "auditor", "merger"):
        graph.add_node(name, agent())
    graph.add_edge(START, "clerk").add_conditional_edges("clerk", choose).add_edge(["legal", "auditor"], "merger")
    graph.compile().invoke(GO)


def handoffs():
    def transfer(target):
        @tool(f"transfer_to_{target}")
        def hand_off(call_id: Annotated[str, InjectedToolCallId]) -> Command:
            """Hand off."""
            return Command(goto=target, graph=Command.PARENT)

        return hand_off

    graph = StateGraph(MessagesState).add_node("clerk", agent([transfer("auditor"), transfer("legal")]))
    for name in ("auditor", "legal"):  # before 0.3.5, the history that they get ends in the unanswered call
        graph.add_node(name, lambda state: {"messages": [model().invoke(TASK)]})
    graph.add_edge(START, "clerk").compile().invoke(GO)


async def call_tool(made, **given):
    return made.invoke(given)


def tool_with(method, owner):
    """A tool of the app's own class, which has this method and the owner's attributes."""
    made = object.__new__(type("Ask", (BaseTool,), {"_run": method, "__module__": method.__module__}))
    vars(made).update(vars(owner))
    return made
