"""The delivery team in Pydantic AI, as agents that plain code starts in turn. It does not import Rolecall."""

from pydantic_ai import Agent

JOBS = {
    "delivery_manager": "Assign the work. Once the plan, risks and tests are in, answer ACCEPTED and say why.",
    "delivery_planner": "Write a short plan with an owner and a rollback.",
    "risk_reviewer": "List the plan's risks. Write BLOCKER before any that must stop the release.",
    "test_planner": "List the tests that must pass before the release.",
}


def main() -> None:
    manager, *workers = (Agent("openai:gpt-4.1-mini", name=name, instructions=job) for name, job in JOBS.items())
    notes = ["Ship CSV export."]
    for agent in (manager, *workers, manager):
        said = agent.run_sync("\n\n".join(notes)).output
        notes.append(f"{agent.name}: {said}")
    print(notes[-1])


if __name__ == "__main__":
    main()
