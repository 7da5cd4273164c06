"""The app that `rolecall port --to autogen` writes. It does not import AutoGen."""

from string import Template

from rolecall._internal.kit import Blueprint, Role, literal

HANDS_OFF = True

_APP = Template('''"""A team that takes its turns in a fixed order. Write the prompts, then fill in the tools."""

import asyncio
import re
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import Any

${tools}from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.base import Response, TaskResult
from autogen_agentchat.conditions import FunctionalTermination
from autogen_agentchat.messages import BaseAgentEvent, BaseChatMessage
from autogen_agentchat.teams import $team
from autogen_core import CancellationToken
from autogen_ext.models.openai import OpenAIChatCompletionClient

Thread = Sequence[BaseAgentEvent | BaseChatMessage]

MAX_TURNS = $most_turns


@dataclass(frozen=True)
class Turn:
    speaker: str
    type: str | None
    phrases: list[list[str]]  # the text needs one out of each list
    patterns: list[list[str]]

    def accepts(self, text: str) -> bool:
        return (
            bool(text.strip())
            and all(any(p in text for p in options) for options in self.phrases)
            and all(any(re.search(p, text) for p in options) for options in self.patterns)
        )


TURNS = [
$turns]


@dataclass
class State:
    """How far the team has come. A reply that does not fit its turn is asked for again."""

    done: int = 0

    def next_speaker(self, thread: Thread) -> str:
        return TURNS[self.done].speaker

    def is_finished(self, new: Thread) -> bool:
        """Only the final owner's last turn ends the run. No word in any text can."""
        return self.done == len(TURNS)


class Member(AssistantAgent):
    def __init__(self, name: str, model: str, state: State, **options: Any) -> None:
        client = OpenAIChatCompletionClient(model=model)
        super().__init__(name, client, max_tool_iterations=10, **options)
        self.state = state

    async def on_messages_stream(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> AsyncGenerator[Any, None]:
        async for item in super().on_messages_stream(messages, cancellation_token):
            turn = TURNS[self.state.done]
            if isinstance(item, Response) and turn.accepts(item.chat_message.to_text()):
                self.state.done += 1
                if turn.type:
                    item.chat_message.metadata = {"type": turn.type}
            yield item


def build_team() -> $team:
    state = State()
    members = [
$members    ]
    return $team(
        list(members),
$selector        termination_condition=FunctionalTermination(state.is_finished),
        max_turns=MAX_TURNS,
    )


def main(request: str = "Describe the task here.") -> TaskResult:
    return asyncio.run(build_team().run(task=request))


if __name__ == "__main__":
    print(main().messages[-1].to_text())
''')
_SELECTOR = Template("""\
        OpenAIChatCompletionClient(model=$model),  # never called: the state chooses
        selector_func=state.next_speaker,
""")


def app(plan: Blueprint) -> str:
    if plan.output in ("document", "table"):
        plan.notes.append(f"have a tool write the {plan.output}, and list that tool in outputs.tools")
    turns = [(stage.role.identifier, stage.type, stage.phrases, stage.patterns) for stage in plan.stages]
    selects = len(plan.roles) > 1  # a selector needs two to choose from
    return _APP.substitute(
        tools="import tools\n" if any(role.tools for role in plan.roles) else "",
        most_turns=plan.most_turns,
        turns="".join(f"    Turn({', '.join(map(literal, turn))}),\n" for turn in turns),
        members="".join(_member(role, plan) for role in plan.roles),
        team="SelectorGroupChat" if selects else "RoundRobinGroupChat",
        selector=_SELECTOR.substitute(model=literal(plan.roles[0].model)) if selects else "",
    )


def _member(role: Role, plan: Blueprint) -> str:
    jobs = ", then the ".join(stage.type or "answer" for stage in plan.stages if stage.role is role)
    lines = [literal(role.identifier), literal(role.model), "state"]
    lines.append(f"system_message={literal(f'You are the {role.name}. You write the {jobs}.')}")
    if role.tools:
        lines.append(f"tools=[{', '.join(f'tools.{tool.function}' for tool in role.tools)}]")
    if role.hands_off_to:
        lines.append(f"handoffs={literal(role.hands_off_to)}")
    return "        Member(\n" + "".join(f"            {line},\n" for line in lines) + "        ),\n"
