"""A delivery team in AutoGen. It does not import Rolecall."""

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import MaxMessageTermination, TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient

JOBS = {
    "delivery_manager": "Assign the work. Once the plan, risks and tests are in, answer ACCEPTED and say why.",
    "delivery_planner": "Write a short plan with an owner and a rollback.",
    "risk_reviewer": "List the plan's risks. Write BLOCKER before any that must stop the release.",
    "test_planner": "List the tests that must pass before the release.",
}


async def main() -> None:
    model = OpenAIChatCompletionClient(model="gpt-4.1-mini")
    team = RoundRobinGroupChat(
        [AssistantAgent(name, model, system_message=job) for name, job in JOBS.items()],
        termination_condition=TextMentionTermination("ACCEPTED") | MaxMessageTermination(8),
    )
    result = await team.run(task="Ship CSV export.")
    await model.close()
    print(result.stop_reason)


if __name__ == "__main__":
    asyncio.run(main())
