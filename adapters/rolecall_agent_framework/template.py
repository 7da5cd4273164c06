"""The app that `rolecall port --to agent-framework` writes. It does not import Agent Framework."""

from string import Template

from rolecall._internal.kit import Blueprint, fill_turns

HANDS_OFF = False

_APP = Template('''"""A workflow with an executor for each turn. Write the prompts, then fill in the tools."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass

${tools}from agent_framework import (
    Agent,
    Executor,
    Message,
    Workflow,
    WorkflowBuilder,
    WorkflowContext,
    handler,
)
from agent_framework.openai import OpenAIChatClient

MAX_TURNS = $most_turns


${turn}

TURNS = [
$turns]


class Member(Executor):
    """The conversation is the state, and only an answer that fits its turn is added to it."""

    def __init__(self, turn: Turn) -> None:
        super().__init__(id=turn.name)
        self.turn = turn
        self.agent = Agent(
            OpenAIChatClient(model=turn.model),
            turn.prompt,
            name=turn.speaker,
            tools=turn.tools,
            additional_properties={"message_type": turn.type},
        )

    @handler
    async def speak(self, so_far: list[Message], context: WorkflowContext[list[Message], str]) -> None:
        if len(so_far) > MAX_TURNS:
            raise ValueError("the team is out of turns")
        text = (await self.agent.run(so_far)).text
        self.turn.validate(text)
        if self.turn is TURNS[-1]:  # only the final owner's last turn ends the run
            await context.yield_output(text)
        else:
            answer = Message("assistant", [text], author_name=self.turn.speaker)
            await context.send_message([*so_far, answer])


def build_workflow() -> Workflow:
    members = [Member(turn) for turn in TURNS]
    builder = WorkflowBuilder(start_executor=members[0])
    return (builder.add_chain(members) if members[1:] else builder).build()


def main(request: str = "Describe the task here.") -> str:
    async def run() -> str:
        result = await build_workflow().run([Message("user", [request])])
        return str(result.get_outputs()[-1])

    return asyncio.run(run())


if __name__ == "__main__":
    print(main())
''')


def app(plan: Blueprint) -> str:
    return fill_turns(_APP, plan)
