"""The delivery team in Microsoft Agent Framework, as a group chat. It does not import Rolecall."""

import asyncio

from agent_framework import Agent, Message
from agent_framework.openai import OpenAIChatClient
from agent_framework.orchestrations import GroupChatBuilder

JOBS = {
    "delivery_manager": "Assign the work. Once the plan, risks and tests are in, answer ACCEPTED and say why.",
    "delivery_planner": "Write a short plan with an owner and a rollback.",
    "risk_reviewer": "List the plan's risks. Write BLOCKER before any that must stop the release.",
    "test_planner": "List the tests that must pass before the release.",
}


def is_accepted(conversation: list[Message]) -> bool:
    return conversation[-1].author_name == "delivery_manager" and conversation[-1].text.startswith("ACCEPTED")


async def main() -> None:
    client = OpenAIChatClient(model="gpt-4.1-mini")
    chat = GroupChatBuilder(
        participants=[Agent(client, job, name=name) for name, job in JOBS.items()],
        selection_func=lambda state: list(JOBS)[state.current_round % len(JOBS)],
        termination_condition=is_accepted,
        max_rounds=8,
    )
    print((await chat.build().run("Ship CSV export.")).get_final_state())


if __name__ == "__main__":
    asyncio.run(main())
