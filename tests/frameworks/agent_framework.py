from frameworks import OPENAI, Framework

DESK = """
import asyncio
from agent_framework import Agent
from agent_framework.openai import OpenAIChatCompletionClient
from agent_framework.orchestrations import SequentialBuilder
async def main():
    agents = [Agent(OpenAIChatCompletionClient(model="gpt-4.1-mini"), "Help.", name=role, tools=TOOLS) for role in ROLES]
    await SequentialBuilder(participants=agents).build().run(TASK)
asyncio.run(main())
"""
CLERK = """
from agent_framework import Agent, WorkflowBuilder
from agent_framework.openai import OpenAIChatCompletionClient
team = WorkflowBuilder(start_executor=Agent(OpenAIChatCompletionClient(model="gpt-4.1-mini"), "Work.", name="clerk")).build()
"""
FRAMEWORK = Framework(
    distributions={"agent-framework-core": ""},
    module="agent_framework",
    libraries=["agent_framework", "agent_framework_openai", "agent_framework_orchestrations", *OPENAI],
    patched=("agent_framework._tools", "_auto_invoke_function"),
    desk=DESK,
    to_define=("async def main", "def build_workflow", "await ", "return ", ".run(TASK)\nasyncio.run(main())", ""),
    clerk=CLERK,
    maker="from agent_framework.orchestrations import SequentialBuilder as Maker",
    handoff=lambda target: {f"handoff_to_{target}": {}},
    own_code=("clerk", "system"),
)
