"""One refund desk in each framework: a clerk, then an auditor, both handed every tool. Tools write to a ledger."""

TOOLS = '''
import os
def note(line):
    with open("ledger", "a") as ledger:
        ledger.write(line + "\\n")
def lookup(order: str) -> dict:
    """Look an order up."""
    note(f"lookup {order}")
    return {"order": order, "paid": True}
def refund(order: str, amount: float) -> str:
    """Pay money back."""
    note(f"refund {order}")
    if amount < 0:
        raise ValueError("negative")
    return "refunded"
TOOLS, ROLES, TASK = [lookup, refund], ("clerk", "auditor"), os.environ.get("TASK", "Refund order A1.")
'''
DESKS = {
    "autogen": """
import asyncio, inspect
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import SourceMatchTermination
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
model = OpenAIChatCompletionClient(model="gpt-4.1-mini")
class Looping(AssistantAgent):  # for versions without max_tool_iterations
    async def on_messages_stream(self, messages, token):
        async for item in super().on_messages_stream(messages, token):
            if type(getattr(item, "chat_message", None)).__name__ != "ToolCallSummaryMessage":
                yield item
            else:
                async for later in self.on_messages_stream([], token):
                    yield later
if "max_tool_iterations" in inspect.signature(AssistantAgent).parameters:
    agents = [AssistantAgent(role, model, tools=TOOLS, max_tool_iterations=20) for role in ROLES]
else:
    agents = [Looping(role, model, tools=TOOLS) for role in ROLES]
asyncio.run(RoundRobinGroupChat(agents, termination_condition=SourceMatchTermination(["auditor"])).run(task=TASK))
""",
    "langgraph": """
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent
agents = [(role, create_react_agent(ChatOpenAI(model="gpt-4.1-mini"), ToolNode(TOOLS, handle_tool_errors=True))) for role in ROLES]
StateGraph(MessagesState).add_sequence(agents).add_edge(START, "clerk").compile().invoke({"messages": [("user", TASK)]})
""",
    "agent_framework": """
import asyncio
from agent_framework import Agent
from agent_framework.openai import OpenAIChatCompletionClient
from agent_framework.orchestrations import SequentialBuilder
async def main():
    agents = [Agent(OpenAIChatCompletionClient(model="gpt-4.1-mini"), "Help.", name=role, tools=TOOLS) for role in ROLES]
    await SequentialBuilder(participants=agents).build().run(TASK)
asyncio.run(main())
""",
    "crewai": """
from crewai import Agent, Crew, Task
from crewai.tools import tool
agents = [Agent(role=role, goal="g", backstory="b", tools=[tool(f) for f in TOOLS], llm="gpt-4.1-mini") for role in ROLES]
Crew(agents=agents, tasks=[Task(description=TASK, expected_output="A line.", agent=agent) for agent in agents]).kickoff()
""",
}
CONTRACT = {
    "roles": {"clerk": {"tools": ["lookup", "refund"]}, "auditor": {}},
    "final_owner": "auditor",
    "stop": "completed",
}
LOOKUP = {"call": {"lookup": {"order": "A1"}}}
REFUND = {"call": {"refund": {"order": "A1", "amount": 40}}}
REPLIES = {"clerk": [LOOKUP, REFUND, "Refunded."], "auditor": ["Audited."]}


def desk_source(framework):
    return TOOLS + DESKS[framework] + 'note("shipped")\n'


def ledger(folder):
    return (folder / "ledger").read_text().splitlines() if (folder / "ledger").exists() else []
