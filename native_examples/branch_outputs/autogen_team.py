"""A GraphFlow whose triager picks one of three outputs. Try it with `-- Write it up.` or `-- Export the refunds.`"""

import asyncio
import sys
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path
from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import BaseChatMessage
from autogen_agentchat.teams import DiGraphBuilder, GraphFlow
from autogen_core import CancellationToken
from autogen_ext.models.openai import OpenAIChatCompletionClient

# A branch -> its writer's job, and the file for the answer
BRANCHES = {
    "quick_reply": ("Answer in one line.", None),
    "full_report": ("Answer with a report.", "report.md"),
    "export": ("Answer as CSV.", "refunds.csv"),
}


class Writer(AssistantAgent):
    """It saves its answer while the team runs, so that the file is the Run's."""

    async def on_messages_stream(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> AsyncGenerator[Any, None]:
        async for item in super().on_messages_stream(messages, cancellation_token):
            if isinstance(item, Response) and (file := BRANCHES[self.name][1]):
                Path(file).write_text(item.chat_message.to_text(), encoding="utf-8")
            yield item


async def main(request: str = "How many refunds were there?") -> str:
    model = OpenAIChatCompletionClient(model="gpt-4.1-mini")
    triager = AssistantAgent("triager", model, system_message=f"Answer with one of: {', '.join(BRANCHES)}.")
    builder = DiGraphBuilder().add_node(triager)
    for name, (job, _) in BRANCHES.items():
        writer = Writer(name, model, system_message=job)
        builder.add_node(writer).add_edge(triager, writer, condition=name)
    result = await GraphFlow(builder.get_participants(), builder.build()).run(task=f"Request: {request}")
    await model.close()
    return result.messages[-1].to_text()


if __name__ == "__main__":
    print(asyncio.run(main(" ".join(sys.argv[1:])) if sys.argv[1:] else main()))
