"""The refund review in AutoGen. Each message states its type, recipient and task in its metadata."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.base import Response
from autogen_agentchat.conditions import MaxMessageTermination, SourceMatchTermination, TextMentionTermination
from autogen_agentchat.messages import BaseChatMessage, StructuredMessage, TextMessage
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core import CancellationToken
from autogen_ext.models.openai import OpenAIChatCompletionClient
from pydantic import BaseModel

TASK_ID = "autogen_style_001"
ENVELOPES = {
    "manager": ("task", "researcher"),
    "researcher": ("evidence", "reviewer"),
    "reviewer": ("review", "manager"),
}


class Evidence(BaseModel):
    days: int
    quote: str


class Review(BaseModel):
    accepted: bool
    days: int
    reason: str


class Member(AssistantAgent):
    task_id = TASK_ID

    async def on_messages_stream(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> AsyncGenerator[Any, None]:
        async for item in super().on_messages_stream(messages, cancellation_token):
            if isinstance(item, Response):
                is_final = self.name == "manager" and item.chat_message.to_text().startswith("FINAL")
                kind, recipient = ("final", "team") if is_final else ENVELOPES[self.name]
                item.chat_message.metadata = {"type": kind, "recipient": recipient, "task_id": self.task_id}
            yield item


def members() -> list[Member]:
    model = OpenAIChatCompletionClient(model="gpt-4.1-mini")
    return [
        Member("manager", model, system_message="Ask for evidence. After the review, start your answer with FINAL."),
        Member("researcher", model, system_message="Quote the refund policy.", output_content_type=Evidence),
        Member("reviewer", model, system_message="Accept the evidence if it is enough.", output_content_type=Review),
    ]


async def review(team: list[Member]) -> None:
    done = SourceMatchTermination(["reviewer"]) & TextMentionTermination("FINAL", sources=["manager"])
    chat = RoundRobinGroupChat(
        list(team),
        termination_condition=done | MaxMessageTermination(8),
        custom_message_types=[StructuredMessage[Evidence], StructuredMessage[Review]],
    )
    task = TextMessage(source="user", content="Prepare a refund response", metadata={"task_id": TASK_ID})
    result = await chat.run(task=task)
    print(result.messages[-1].to_text())


if __name__ == "__main__":
    asyncio.run(review(members()))
