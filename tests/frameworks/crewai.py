from frameworks import OPENAI, Framework

DESK = """
from crewai import Agent, Crew, Task
from crewai.tools import tool
agents = [Agent(role=role, goal="g", backstory="b", tools=[tool(f) for f in TOOLS], llm="gpt-4.1-mini") for role in ROLES]
Crew(agents=agents, tasks=[Task(description=TASK, expected_output="A line.", agent=agent) for agent in agents]).kickoff()
"""
CLERK = """
from crewai import Agent, Crew, Task
clerk = Agent(role="clerk", goal="g", backstory="b", llm="gpt-4.1-mini")
crew = Crew(agents=[clerk], tasks=[Task(description="See to {wish}", expected_output="A note.", agent=clerk)])
"""
FRAMEWORK = Framework(
    distributions={"crewai": ""},
    module="crewai",
    libraries=["crewai", "crewai.flow.flow", "crewai.llms.providers.openai.completion", *OPENAI],
    patched=("crewai.tools.structured_tool", "CrewStructuredTool.invoke"),
    desk=DESK,
    to_define=("Crew(agents", "team = Crew(agents", ".kickoff()", "", "description=TASK", "description='{job}'"),
    clerk=CLERK,
    maker="from crewai import Crew as Maker",
    builder="crew",
    starts_with="kickoff",
    own_code=("flow", "system"),
    lacks={
        "streamed": "<1.6.1",
        "streamed calls": "==1.9.*",  # its streams lose native tool calls
        "parallel calls": "==1.9.*",  # it executes only the first
        "mcp": "<1.4",
        "middleware": "<1.5",
        "answering middleware": "",  # its hooks can only let a call through or block it
        "interrupted": "<1.8",
        "retry": "",
        "handoffs": "",  # a delegation returns, so a second one is not dropped
    },
)
