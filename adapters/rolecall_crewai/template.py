"""The app that `rolecall port --to crewai` writes. It does not import CrewAI."""

from string import Template

from rolecall._internal.kit import Blueprint, Role, Stage, literal

HANDS_OFF = False

_APP = Template('''"""A Flow that hands out one task at a time. Write the prompts, then fill in the tools."""

import re
from collections.abc import Sequence

${tools}from crewai import Agent, Crew, Task
from crewai.flow.flow import Flow, listen, start
${tool}from pydantic import BaseModel

MAX_TURNS = $most_turns


class State(BaseModel):
    request: str = "Describe the task here."
    turns: int = 0
$fields    accepted: bool = False


class TypedTask(Task):
    message_type: str | None = None  # Rolecall records it as the answer's type


def validated(
    text: str,
    phrases: Sequence[Sequence[str]] = (),
    patterns: Sequence[Sequence[str]] = (),
) -> str:
    """Raises unless the text has one out of each list, so that no bad output reaches the state."""
    if not text.strip():
        raise ValueError("the answer is blank")
    for options in phrases:
        if not any(phrase in text for phrase in options):
            raise ValueError(f"the answer lacks {options}")
    for options in patterns:
        if not any(re.search(pattern, text) for pattern in options):
            raise ValueError(f"the answer does not match {options}")
    return text
$agents

class TeamFlow(Flow[State]):
    def assign(self, agent: Agent, job: str, kind: str | None, file: str | None = None) -> str:
        if self.state.turns >= MAX_TURNS:
            raise ValueError("the team is out of turns")
        self.state.turns += 1
        task = TypedTask(
            description=f"{job}\\nSo far: {self.state.model_dump_json(exclude={'id'})}",
            expected_output="A short paragraph.",
            agent=agent,
            message_type=kind,
            output_file=file,
        )
        Crew(agents=[agent], tasks=[task]).kickoff()
        return task.output.raw if task.output else ""
$steps

def main() -> State:
    flow = TeamFlow()
    flow.kickoff()
    state: State = flow.state
    return state


if __name__ == "__main__":
    print(main())
''')


def app(plan: Blueprint) -> str:
    stages, closing = list(plan.stages), None
    # Where the contract makes the Flow a role, its dispatches open the run, and its result closes it.
    if stages[0].role is plan.coordinator and len(stages) > 1:
        del stages[0]
    if stages[-1].role is plan.coordinator and len(stages) > 1:
        closing = stages.pop()
    roles = [role for role in plan.roles if any(stage.role is role for stage in stages)]
    file = {"document": "report.md", "table": "table.csv"}.get(plan.output or "")
    steps, trigger = "", "start()"
    for stage in stages:
        steps += _step(stage, trigger, file if stage is stages[-1] else None)
        trigger = f"listen(write_{stage.identifier})"
    steps += f"\n    @{trigger}\n    def finish(self) -> {'str' if closing else 'None'}:\n"
    steps += '        """The Flow, not an agent, accepts the work."""\n        self.state.accepted = True\n'
    steps += f"        return {literal(closing.sample)}\n" if closing else ""
    has_tools = any(role.tools for role in roles)
    return _APP.substitute(
        tools="import tools\n" * has_tools,
        tool="from crewai.tools import tool\n" * has_tools,
        most_turns=plan.most_turns,
        fields="".join(f'    {stage.identifier}: str = ""\n' for stage in stages),
        agents="".join(map(_agent, roles)),
        steps=steps,
    )


def _agent(role: Role) -> str:
    lines = [f"role={literal(role.name)}", 'goal="Do your part of the task."', 'backstory="You are careful and brief."']
    lines.append(f"llm={literal(role.model)}")
    if role.tools:
        lines.append(f"tools=[{', '.join(f'tool(tools.{tool.function})' for tool in role.tools)}]")
    arguments = "".join(f"        {line},\n" for line in lines)
    return f"\n\ndef {role.identifier}_agent() -> Agent:\n    return Agent(\n{arguments}    )\n"


def _step(stage: Stage, trigger: str, file: str | None) -> str:
    given = [f"{stage.role.identifier}_agent()", literal(f"Write the {stage.type or 'answer'}."), literal(stage.type)]
    checks = [
        f", {name}={literal(value)}"
        for name, value in (("phrases", stage.phrases), ("patterns", stage.patterns))
        if value
    ]
    return (
        f"\n    @{trigger}\n    def write_{stage.identifier}(self) -> None:\n"
        f"        text = self.assign({', '.join(given + [literal(file)] * bool(file))})\n"
        f"        self.state.{stage.identifier} = validated(text{''.join(checks)})\n"
    )
