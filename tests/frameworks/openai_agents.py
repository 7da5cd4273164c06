from frameworks import OPENAI, Framework

DESK = """
import asyncio
from agents import Agent, OpenAIChatCompletionsModel, RunConfig, Runner, function_tool
from openai import AsyncOpenAI
async def main():
    config, said = RunConfig(), TASK
    config.tool_not_found_behavior = "return_error_to_model"
    for role in ROLES:
        model = OpenAIChatCompletionsModel("gpt-4.1-mini", AsyncOpenAI())
        agent = Agent(role, instructions="Help.", model=model, tools=[function_tool(each) for each in TOOLS])
        said = (await Runner.run(agent, said, run_config=config, max_turns=20)).to_input_list()
asyncio.run(main())
"""
DEFINED = """
from agents import Agent, function_tool
tools = [function_tool(each) for each in TOOLS]
clerk = Agent("clerk", instructions="Help.", model="gpt-4.1-mini", tools=tools)
auditor = Agent("auditor", instructions="Help.", model="gpt-4.1-mini", tools=tools)
clerk.handoffs.append(auditor)
"""
CLERK = """
from agents import Agent
team = Agent("clerk", instructions="Work.", model="gpt-4.1-mini")
"""
FRAMEWORK = Framework(
    distributions={"openai-agents": ""},
    module="agents",
    libraries=["agents", *OPENAI],
    patched=("agents.run", "AgentRunner.run_streamed"),
    desk=DESK,
    to_define=(DESK, DEFINED),
    clerk=CLERK,
    maker="from agents import Runner as Maker",
    builder="runner",
    shares_run=True,
    lacks={
        "join": "",  # it has no graph
        "interrupted": "<0.8",  # it has no approvals yet
        "unknown tools": "<0.17.4",  # a call of one always ends the run with an error
    },
)
