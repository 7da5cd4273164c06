from frameworks import OPENAI, Framework

DESK = """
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
"""
CLERK = """
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
team = RoundRobinGroupChat([AssistantAgent("clerk", OpenAIChatCompletionClient(model="gpt-4.1-mini"))], max_turns=1)
"""
FRAMEWORK = Framework(
    distributions={"autogen-agentchat": ">=0.4"},
    module="autogen_agentchat",
    libraries=[
        *(f"autogen_agentchat.{part}" for part in ("agents", "conditions", "teams", "ui")),
        "autogen_ext.models.openai",
        *OPENAI,
    ],
    patched=("autogen_agentchat.agents", "AssistantAgent._execute_tool_call"),
    desk=DESK,
    to_define=("asyncio.run(", "team = (", ".run(task=TASK))", ")"),
    clerk=CLERK,
    maker="from autogen_agentchat.teams import RoundRobinGroupChat as Maker",
    agent_class="AssistantAgent",
    lacks={"join": "<0.6"},  # only the first edge that fits is taken, and a join that cannot fire raises
)
