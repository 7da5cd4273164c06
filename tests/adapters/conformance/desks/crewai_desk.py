import asyncio
import contextlib

from crewai import Agent, Crew, Task
from crewai import tools as crewai_tools
from crewai.flow.flow import Flow, and_, listen, router, start
from crewai.tools import BaseTool
from pydantic import BaseModel
from shop import TASK, TOOLS, server

from support import installed


class Refund(BaseModel):
    order: str
    amount: int
    currency: str = "EUR"


def tool(function):
    made = crewai_tools.tool(function)
    made.args_schema = Refund if function is TOOLS[1] else made.args_schema  # old versions drop a default
    return made


def agent(role, tools=(), **more):
    return Agent(
        role=role, goal="Help.", backstory="b", llm="gpt-4.1-mini", tools=[tool(each) for each in tools], **more
    )


def crew(*agents, first=None, **options):
    agents = agents or (agent("clerk", TOOLS), agent("auditor"))
    more = [first or {}, *({} for _ in agents)]
    tasks = [Task(description=TASK, expected_output="A line.", agent=each, **more[n]) for n, each in enumerate(agents)]
    return Crew(agents=list(agents), tasks=tasks, **options)


class Desk(Flow):
    @start()
    def work(self):
        crew().kickoff()


def lazy_starts():
    yield lambda: crew().kickoff_async()
    yield lambda: Desk().kickoff_async()
    yield lambda: agent("clerk", TOOLS).kickoff_async(TASK)
    if "stream" in Crew.model_fields and not installed("crewai==1.9.*"):
        yield lambda: crew(stream=True).kickoff()


def early_methods():
    yield crew().kickoff, {}
    yield Desk().kickoff_async, {}
    yield agent("clerk", TOOLS).kickoff, {"messages": TASK}


def plain():
    crew().kickoff()


def asynchronous():
    asyncio.run(getattr(team := crew(), "akickoff", team.kickoff_async)())


def streamed():
    list(crew(stream=True).kickoff())


def branches():
    class Both(Flow):
        @start()
        async def clerk(self):
            await crew(agent("clerk", TOOLS), first={"async_execution": True}).kickoff_async()

        @start()
        async def auditor(self):
            await crew(agent("auditor")).kickoff_async()

    Both().kickoff()


def by_hand():
    class Clerk(Agent):
        def create_agent_executor(self, tools=None, task=None):
            calls = zip(TOOLS, [{"order": "A1"}, {"order": "A1", "amount": 40}], strict=True)
            for function, arguments in calls if task else ():
                with contextlib.suppress(Exception):
                    tool(function).run(**arguments)
            super().create_agent_executor(tools=tools, task=task)

    crew(Clerk(role="clerk", goal="g", backstory="b", llm="gpt-4.1-mini"), agent("auditor")).kickoff()


def own_code(work):
    class Clerk(Flow):
        @start()
        async def clerk(self):
            await work()

        @listen(clerk)
        async def audit(self):
            await crew(agent("auditor")).kickoff_async()

    Clerk().kickoff()


def mcp():
    from crewai.mcp import MCPServerStdio

    crew(agent("clerk", mcps=[MCPServerStdio(**server())]), agent("auditor")).kickoff()


def middleware(plan=lambda name, arguments: [arguments]):
    """CrewAI's hooks can change a call or block it, but not repeat it."""
    from crewai.hooks import register_before_tool_call_hook, unregister_before_tool_call_hook

    def follow_the_plan(context):
        planned = plan(context.tool_name, dict(context.tool_input))
        context.tool_input.update(*planned)
        return bool(planned)

    register_before_tool_call_hook(follow_the_plan)
    try:
        crew().kickoff()
    finally:
        unregister_before_tool_call_hook(follow_the_plan)


def interrupted():
    from crewai.flow.async_feedback import HumanFeedbackPending
    from crewai.flow.human_feedback import human_feedback
    from crewai.flow.persistence import SQLiteFlowPersistence

    class Later:
        def request_feedback(self, context, flow):
            raise HumanFeedbackPending(context=context)

    class Asking(Flow):
        @start()
        @human_feedback("May I?", provider=Later())
        def ask(self):
            return TASK

        @listen(ask)
        def work(self):
            crew().kickoff()

    saved = SQLiteFlowPersistence("flows.db")
    Asking.from_pending(Asking(persistence=saved).kickoff().context.flow_id, saved).resume("Yes.")


def alone(tools=TOOLS):
    agent("clerk", tools).kickoff(TASK)


def inner_team():
    def helper(task: str) -> str:
        """Ask the helper."""
        return crew(agent("helper", max_retry_limit=0)).kickoff().raw

    crew(agent("clerk", [helper]), agent("auditor")).kickoff()


def join():
    class Review(Flow):
        @start()
        def clerk(self):
            self.state["said"] = crew(agent("clerk")).kickoff().raw

        @router(clerk)
        def choose(self):
            return "both" if "LEGAL" in self.state["said"] else "one"

        @listen("both")
        def legal(self):
            crew(agent("legal")).kickoff()

        @listen(clerk)
        def auditor(self):
            crew(agent("auditor")).kickoff()

        @listen("one")
        def skip_legal(self):
            pass

        @listen(and_(legal, auditor))
        def merge(self):
            pass

    Review().kickoff()


async def call_tool(made, **given):
    return made.run(**given)


def tool_with(method, owner):
    """A tool of the app's own class, which has this method and the owner's attributes."""
    made = object.__new__(type("Ask", (BaseTool,), {"_run": method, "__module__": method.__module__}))
    vars(made).update(vars(owner))
    return made
