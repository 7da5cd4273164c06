import asyncio
import contextlib

from google.adk.agents import BaseAgent, LlmAgent, ParallelAgent, RunConfig, SequentialAgent
from google.adk.agents.run_config import StreamingMode
from google.adk.apps import App, ResumabilityConfig
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool, ToolContext
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.genai.types import Content, FunctionResponse, Part
from pydantic import BaseModel
from shop import TASK, TOOLS, lookup, refund, server

contexts = []  # of the agent that runs `own_code`


def model():
    return Gemini(model="gemini-2.5-flash")


def tell_the_model(error, **call):
    """Or else a tool that raises ends the run."""
    return {"error": str(error)}


def agent(name, **more):
    return LlmAgent(name=name, model=model(), instruction="Help.", on_tool_error_callback=tell_the_model, **more)


def tool(function):
    return FunctionTool(function)


def runner_of(root, **options):
    runner = InMemoryRunner(app=App(name="shop", root_agent=root, **options))
    runner.session_service._create_session_impl(app_name="shop", user_id="pat", session_id="one")
    return runner


def team(clerk=None, **options):
    agents = [clerk or agent("clerk", tools=TOOLS), agent("auditor")]
    return runner_of(SequentialAgent(name="desk", sub_agents=agents), **options)


def given(*parts):
    message = Content(role="user", parts=list(parts) or [Part(text=TASK)])
    return {"user_id": "pat", "session_id": "one", "new_message": message}


async def finish(runner, *parts, **more):
    try:
        return [event async for event in runner.run_async(**given(*parts), **more)]
    finally:
        await runner.close()


def run(runner, *parts, **more):
    return asyncio.run(finish(runner, *parts, **more))


def lazy_starts():
    yield lambda: team().run(**given())
    yield lambda: team().run_async(**given())
    yield lambda: runner_of(agent("clerk", tools=TOOLS)).run_async(**given())


def early_methods():
    yield team().run_debug, {"user_messages": TASK, "quiet": True}
    yield _stream(team().run_async), given()
    yield _stream(team().run), given()


def _stream(method):
    """A gate takes no stream, which the tests tell by its name."""

    def stream(**arguments):
        return method(**arguments)

    return stream


def plain():
    list(team().run(**given()))


def asynchronous():
    run(team())


def streamed():
    run(team(), run_config=RunConfig(streaming_mode=StreamingMode.SSE))


def branches():
    run(runner_of(ParallelAgent(name="desk", sub_agents=[agent("clerk", tools=TOOLS), agent("auditor")])))


def own_code(work):
    class Clerk(BaseAgent):
        async def _run_async_impl(self, ctx):
            contexts[:] = [ToolContext(ctx)]
            await work()
            return
            yield

    run(team(Clerk(name="clerk")))


def by_hand():
    async def work():
        for function, arguments in ((lookup, {"order": "A1"}), (refund, {"order": "A1", "amount": 40})):
            with contextlib.suppress(Exception):
                await call_tool(tool(function), **arguments)

    own_code(work)


def mcp():
    from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
    from mcp import StdioServerParameters

    connection = StdioConnectionParams(server_params=StdioServerParameters(**server()), timeout=120)
    run(team(agent("clerk", tools=[McpToolset(connection_params=connection, tool_name_prefix="shop", errlog=None)])))


def middleware(plan=lambda name, arguments: [arguments]):
    async def follow_the_plan(tool, args, tool_context):
        """A callback may change the arguments, run the tool itself, and answer in its place."""
        *earlier, last = plan(tool.name, dict(args)) or [None]
        for each in earlier:
            await tool.run_async(args=each, tool_context=tool_context)
        return {"result": "Skipped."} if last is None else args.update(last)

    run(team(agent("clerk", tools=TOOLS, before_tool_callback=follow_the_plan)))


def interrupted(approves=True):
    """The framework asks a person before the lookup."""
    clerk = agent("clerk", tools=[FunctionTool(lookup, require_confirmation=True), refund])
    runner = team(clerk, resumability_config=ResumabilityConfig(is_resumable=True))
    events = run(runner)
    while asked := [call for each in events for call in each.get_function_calls() if call.name.startswith("adk_")]:
        answers = [FunctionResponse(id=each.id, name=each.name, response={"confirmed": approves}) for each in asked]
        parts = [Part(function_response=each) for each in answers]
        events = run(runner, *parts, invocation_id=events[0].invocation_id)


def alone(tools=TOOLS):
    run(runner_of(agent("clerk", tools=tools)))


def inner_team():
    class Task(BaseModel):
        task: str

    run(team(agent("clerk", tools=[AgentTool(agent("helper", input_schema=Task))])))


def join():
    from google.adk.workflow import JoinNode, Workflow

    def choose(callback_context, llm_response):
        callback_context.actions.route = llm_response.content.parts[0].text.split()

    clerk, legal, auditor = agent("clerk", after_model_callback=choose), agent("legal"), agent("auditor")
    merger = JoinNode(name="merger")
    edges = [("START", clerk), (clerk, {"LEGAL": legal, "AUDIT": auditor}), (legal, merger), (auditor, merger)]
    run(runner_of(Workflow(name="desk", edges=edges)))


def handoffs():
    run(runner_of(agent("clerk", sub_agents=[agent("auditor"), agent("legal")])))


async def call_tool(made, **arguments):
    result = await made.run_async(args=arguments, tool_context=contexts[0])
    return result["error"] if isinstance(result, dict) else result


def tool_with(method, owner):
    ask = method.__get__(owner)

    class Ask(BaseTool):
        async def run_async(self, *, args, tool_context):
            return ask(args["text"])

    return Ask(name="ask", description="Asks.")
