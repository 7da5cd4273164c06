"""A delivery team with no framework, on OpenAI's SDK. It does not import Rolecall."""

from dataclasses import dataclass

from openai import OpenAI

client = OpenAI()


@dataclass
class Agent:
    name: str
    instructions: str

    def answer(self, notes: list[str]) -> str:
        reply = client.responses.create(model="gpt-4.1-mini", instructions=self.instructions, input="\n".join(notes))
        return reply.output_text


MANAGER = Agent(
    "delivery_manager", "Assign the work. Once the plan, risks and tests are in, answer ACCEPTED and say why."
)
WORKERS = [
    Agent("delivery_planner", "Write a short plan with an owner and a rollback."),
    Agent("risk_reviewer", "List the plan's risks. Write BLOCKER before any that must stop the release."),
    Agent("test_planner", "List the tests that must pass before the release."),
]


def deliver(task: str) -> str:
    notes = [task]
    for agent in (MANAGER, *WORKERS):
        notes.append(f"{agent.name}: {agent.answer(notes)}")
    return MANAGER.answer(notes)


if __name__ == "__main__":
    print(deliver("Ship CSV export."))
