"""The refund flow in CrewAI. The Flow, not the crew, owns state and acceptance."""

from crewai import Agent, Crew, Task
from crewai.flow.flow import Flow, listen, router, start
from pydantic import BaseModel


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


class RefundFlow(Flow[FlowState]):
    @start()
    def delegate(self) -> None:
        self.state.trace += ["flow:start", "flow:crew_kickoff"]
        self.state.crew_outputs = ask_crew(self.state.goal)

    @router(delegate)
    def evaluate(self) -> str:
        self.state.trace.append("flow:evaluate")
        outputs = self.state.crew_outputs
        self.state.accepted = "refund window" in outputs["evidence"] and "do not promise payment" in outputs["draft"]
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
