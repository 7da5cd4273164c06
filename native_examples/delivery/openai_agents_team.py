"""The delivery team in the OpenAI Agents SDK, as agents that run one after another. It does not import Rolecall."""

import asyncio

from agents import Agent, Runner, TResponseInputItem

JOBS = {
    "delivery_manager": "Assign the work. Once the plan, risks and tests are in, answer ACCEPTED and say why.",
    "delivery_planner": "Write a short plan with an owner and a rollback.",
    "risk_reviewer": "List the plan's risks. Write BLOCKER before any that must stop the release.",
    "test_planner": "List the tests that must pass before the release.",
}


async def main() -> None:
    manager, *workers = (Agent(name, instructions=job, model="gpt-4.1-mini") for name, job in JOBS.items())
    conversation: list[TResponseInputItem] = [{"role": "user", "content": "Ship CSV export."}]
    for agent in (manager, *workers, manager):
        result = await Runner.run(agent, conversation)
        conversation = result.to_input_list()
    print(result.final_output)


if __name__ == "__main__":
    asyncio.run(main())
