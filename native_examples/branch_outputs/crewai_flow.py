"""A Flow whose router picks one of three outputs. Try it with `-- Write it up.` or `-- Export the refunds.`"""

import sys

from crewai import Agent, Crew, Task
from crewai.flow.flow import Flow, listen, router, start
from pydantic import BaseModel


class Desk(BaseModel):
    request: str = "How many refunds were there?"


def ask(role: str, job: str, file: str | None = None) -> str:
    agent = Agent(role=role, goal="Serve the request.", backstory="You are brief.", llm="gpt-4.1-mini")
    task = Task(description=job, expected_output="Only what was asked for.", agent=agent, output_file=file)
    return Crew(agents=[agent], tasks=[task]).kickoff().raw


class DeskFlow(Flow[Desk]):
    @start()
    def triage(self) -> str:
        return ask("Triager", f"Answer quick_reply, full_report or export. Request: {self.state.request}")

    @router(triage)
    def choose(self, choice: str) -> str:
        return choice.strip()

    @listen("quick_reply")
    def reply(self) -> str:
        return ask("Writer", f"Answer in one line: {self.state.request}")

    @listen("full_report")
    def write_report(self) -> str:
        ask("Writer", f"Answer with a report: {self.state.request}", "report.md")
        return "See report.md."

    @listen("export")
    def write_table(self) -> str:
        ask("Writer", f"Answer as CSV: {self.state.request}", "refunds.csv")
        return "See refunds.csv."


if __name__ == "__main__":
    print(DeskFlow().kickoff(inputs={"request": " ".join(sys.argv[1:])} if sys.argv[1:] else None))
