"""The delivery team in CrewAI. The Flow is the manager: it hands out the work, and it alone accepts it."""

from pathlib import Path

from crewai import Agent, Crew, Task
from crewai.flow.flow import Flow, listen, router, start
from pydantic import BaseModel

import rolecall

JOBS = {
    "Planner": "Write a short plan with an owner and a rollback.",
    "Risk reviewer": "List the plan's risks. Write BLOCKER before any that must stop the release.",
    "Test planner": "List the tests that must pass before the release.",
}


class Delivery(BaseModel):
    request: str = "Ship CSV export."
    package: dict[str, str] = {}
    accepted: bool = False


def ask_crew(request: str) -> dict[str, str]:
    agents = [Agent(role=role, goal=job, backstory="You are brief.", llm="gpt-4.1-mini") for role, job in JOBS.items()]
    tasks = [Task(description=f"{request} {agent.goal}", expected_output="A line.", agent=agent) for agent in agents]
    return {output.agent: output.raw for output in Crew(agents=agents, tasks=tasks).kickoff().tasks_output}


def checklist(request: str) -> dict[str, str]:
    """The single-owner path: for a crew that fails its gate, and for ROLECALL_DELEGATION=off."""
    return {"Release owner": f"{request} Write the plan, list its risks, name its tests, and sign it off."}


GATE = rolecall.Gate(Path(__file__).with_name("crew_gate.yaml"), fallback=checklist)


class DeliveryFlow(Flow[Delivery]):
    @start()
    def delegate(self) -> None:
        outcome = GATE.run(ask_crew, self.state.request)
        self.state.package, self.state.accepted = outcome.value, not outcome.fell_back

    @router(delegate)
    def decide(self) -> str:
        return "clear" if self.state.accepted else "blocked"

    @listen("clear")
    def accept(self) -> str:
        return "ACCEPTED: ship behind a flag."

    @listen("blocked")
    def send_back(self) -> str:
        return "Escalated to the release owner, with a checklist."


if __name__ == "__main__":
    print(DeliveryFlow().kickoff())
