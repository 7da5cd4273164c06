"""The refund flow in CrewAI. The Flow, not the crew, owns state and acceptance."""

from pathlib import Path

from crewai import Agent, Crew, Task
from crewai.flow.flow import Flow, listen, router, start
from pydantic import BaseModel

import rolecall


class FlowState(BaseModel):
    goal: str = "Prepare a refund response"
    accepted: bool = False
    crew_outputs: dict[str, str] = {}
    trace: list[str] = []
    final: str = ""


def ask_crew(goal: str) -> dict[str, str]:
    researcher = Agent(role="Researcher", goal="Find the policy.", backstory="You quote it.", llm="gpt-4.1-mini")
    writer = Agent(role="Writer", goal="Draft the reply.", backstory="You promise nothing.", llm="gpt-4.1-mini")
    tasks = [
        Task(name="evidence", description=f"Find the policy for: {goal}", expected_output="A line.", agent=researcher),
        Task(name="draft", description="Draft a reply from the evidence.", expected_output="A line.", agent=writer),
    ]
    result = Crew(agents=[researcher, writer], tasks=tasks).kickoff()
    return {output.name: output.raw for output in result.tasks_output}


def checklist(goal: str) -> dict[str, str]:
    """The single-owner path: for a crew that fails its gate, and for ROLECALL_DELEGATION=off."""
    return {"checklist": f"{goal}: quote the refund window, offer a review, promise no payment."}


GATE = rolecall.Gate(Path(__file__).with_name("crew_gate.yaml"), fallback=checklist)


class RefundFlow(Flow[FlowState]):
    @start()
    def delegate(self) -> None:
        self.state.trace += ["flow:start", "flow:crew_kickoff"]
        outcome = GATE.run(ask_crew, self.state.goal)
        self.state.crew_outputs, self.state.accepted = outcome.value, not outcome.fell_back

    @router(delegate)
    def evaluate(self) -> str:
        self.state.trace.append("flow:evaluate")
        return "accepted" if self.state.accepted else "rejected"

    @listen("accepted")
    def accept(self) -> str:
        return self.close("accepted")

    @listen("rejected")
    def reject(self) -> str:
        return self.close("rejected")

    def close(self, decision: str) -> str:
        self.state.trace.append(f"flow:{decision}")
        self.state.final = f"Crew output {decision} by the flow."
        return self.state.final


if __name__ == "__main__":
    print(RefundFlow().kickoff())
