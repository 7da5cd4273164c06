"""The delivery team in Google ADK, as a pipeline. It does not import Rolecall."""

import asyncio

from google.adk.agents import LlmAgent, SequentialAgent
from google.adk.runners import InMemoryRunner


def agent(name: str, instruction: str, output_key: str | None = None) -> LlmAgent:
    return LlmAgent(name=name, model="gemini-2.5-flash", instruction=instruction, output_key=output_key)


root_agent = SequentialAgent(
    name="delivery",
    sub_agents=[
        agent("manager", "Assign the work.", "assignment"),
        agent("planner", "Write a short plan with an owner and a rollback for: {assignment}", "plan"),
        agent("risk_reviewer", "List the risks. Write BLOCKER before any that must stop the release: {plan}", "risks"),
        agent("test_planner", "List the tests that must pass before the release: {plan}", "tests"),
        # Agents of one tree need different names. The contract knows both of the manager's.
        agent("delivery_manager", "Answer ACCEPTED and say why, unless there is a blocker: {plan} {risks} {tests}"),
    ],
)

if __name__ == "__main__":
    asyncio.run(InMemoryRunner(root_agent).run_debug("Ship CSV export."))
