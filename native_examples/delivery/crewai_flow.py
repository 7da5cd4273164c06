"""The delivery team in CrewAI. The Flow is the manager: it hands out the work, and it alone accepts it."""

from crewai import Agent, Crew, Task
from crewai.flow.flow import Flow, listen, router, start
from pydantic import BaseModel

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


class DeliveryFlow(Flow[Delivery]):
    @start()
    def delegate(self) -> None:
        self.state.package = ask_crew(self.state.request)

    @router(delegate)
    def decide(self) -> str:
        self.state.accepted = "BLOCKER" not in self.state.package["Risk reviewer"]
        return "clear" if self.state.accepted else "blocked"

    @listen("clear")
    def accept(self) -> str:
        return "ACCEPTED: ship behind a flag."

    @listen("blocked")
    def send_back(self) -> str:
        return "Sent back: the risk review has a blocker."


if __name__ == "__main__":
    print(DeliveryFlow().kickoff())
