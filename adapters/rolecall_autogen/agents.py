"""An agent's turn: who is calling the model, and the message that ends it."""

import sys
from collections.abc import AsyncGenerator, Hashable, Iterable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any

from autogen_agentchat.agents import AssistantAgent, BaseChatAgent, UserProxyAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import BaseChatMessage

from rolecall._internal import kit
from rolecall._internal.kit import Call, Original, Reply, Scope
from rolecall.run import Message
from rolecall_autogen.results import dump, identity
from rolecall_autogen.team_map import of_agent, workbenches


@dataclass(frozen=True)
class Conversation:
    """What a turn knows of the teams and turns around it."""

    authors: dict[Hashable, str] = field(default_factory=dict)  # of messages, whatever source those state
    people: frozenset[str] = frozenset()  # the names that stand for the user
    participants: Sequence[Any] = ()  # of the chat whose turn is next
    in_graph: bool = False  # the next turn is a node, and may run beside others
    said: set[tuple[Hashable, str]] = field(default_factory=set)  # in the turn around this one, with those inside it

    @staticmethod
    def of(outer: Scope, team: kit.TeamSpan, task: Iterable[Any]) -> "Conversation":
        """Records the task too. Whatever source the app gives it, it is the app's words and not an agent's."""
        known = outer.context(Conversation) or Conversation()
        if not team.is_outermost:
            return known
        conversation = replace(known, authors={})
        for message in task:
            team.record_if_outermost(kit.autogen_data.message(dump(message), "user"))
            conversation.authors.setdefault(identity(message), "user")
        return conversation


class AutoGenCaller(kit.Caller):
    def snapshot(self, model: str) -> str:
        """The dated name that AutoGen expects OpenAI to answer with. It warns at every call that gets another."""
        table = getattr(sys.modules.get("autogen_ext.models.openai._model_info"), "_MODEL_POINTERS", {})
        return str(table.get(model, model))


@dataclass
class Speaker(AutoGenCaller):
    handoffs: dict[str, str] = field(default_factory=dict)  # target -> the name of the tool that hands off to it
    renamed: dict[str, str] = field(default_factory=dict)

    def speak_for(self, agent: Any, people: frozenset[str]) -> None:
        """Takes in the handoffs and tools of the turn's agent, or of a namesake that it wraps."""
        self.handoffs |= {handoff.target: name for name, handoff in getattr(agent, "_handoffs", {}).items()}
        for target in people & self.handoffs.keys():
            self.handoffs.setdefault("user", self.handoffs[target])
        self.renamed |= renamed_tools(*workbenches(getattr(agent, "_workbench", None)))
        self.peers, self.offered_names = list(self.handoffs), self.renamed.copy

    def adapt(self, reply: Reply, request: kit.Request, role_names: kit.RoleNames) -> list[Reply]:
        if reply.handoff and (tool := self.handoffs.get(self.peer(reply.handoff, role_names))):
            return [replace(reply, calls=(*reply.calls, Call(tool, {})), handoff=None)]
        return super().adapt(reply, request, role_names)


def prompt_of(messages: Iterable[Any]) -> str:
    return "\n".join(message.to_text() for message in messages)


def renamed_tools(*benches: Any) -> dict[str, str]:
    """A tool's own name -> the name under which a workbench offers it."""
    tables = (getattr(bench, "_override_name_to_original", {}) for bench in benches)
    return {own: offered for table in tables for offered, own in table.items()}


class _ChatTurnSpan(kit.TurnSpan):
    def __init__(self, outer: Scope, agent: Any, messages: Sequence[Any]) -> None:
        around = outer.context(Conversation) or Conversation()
        caller = Speaker("user" if isinstance(agent, UserProxyAgent) else agent.name)
        caller.speak_for(agent, around.people)
        node = agent.name if around.in_graph else None
        super().__init__(outer, "autogen", agent, caller, key=agent, prompt=prompt_of(messages), node=node)
        if not (isinstance(agent, UserProxyAgent) or any(each is agent for each in around.participants)):
            self.declare(lambda: of_agent(agent), messages)
        self._said_around = around.said
        conversation = Conversation.of(outer, self, messages)
        self._conversation = replace(conversation, participants=(), in_graph=False, said=set())
        self.scope = self.scope.child(self._conversation)

    def _take(self, message: Any) -> tuple[Message, bool]:
        """The event, and False if this agent only passes on, unchanged, what an agent inside it said."""
        conversation, key = self._conversation, (identity(message), message.to_text())
        event = kit.autogen_data.message(dump(message), self.scope.role, self.asker)
        event.recipient = "user" if event.recipient in conversation.people else event.recipient
        if is_new := key not in conversation.said:
            conversation.authors[identity(message)] = self.scope.role
        conversation.said.add(key)
        self._said_around.add(key)
        return event, is_new

    def passing(self, item: Any) -> None:
        """An agent of the app's own may put more messages into the chat than the one that ends its turn."""
        is_speech = isinstance(item, BaseChatMessage) and item.source != "user"
        if is_speech and identity(item) not in self._conversation.authors:
            self.scope.record(self._take(item)[0])

    def respond(self, response: Response) -> None:
        for item in response.inner_messages or ():
            self.passing(item)
        if isinstance(self.scope.speaker, AssistantAgent):
            usage = response.chat_message.models_usage
            kit.count_model_call(self.scope, *((usage.prompt_tokens, usage.completion_tokens) if usage else ()))
        event, is_new = self._take(response.chat_message)
        self.reply(event if is_new else None, waits=event.handoff and event.recipient == "user")


def _starts_a_turn(scope: Scope, agent: Any) -> bool:
    """Not within the same turn: a method that calls `super()`, or a wrapper around its namesake."""
    if not isinstance(agent, BaseChatAgent) or agent.name == kit.autogen_data.STOP_AGENT:
        return False
    if getattr(scope.speaker, "name", None) != agent.name or not scope.is_in_team:
        return True
    if isinstance(scope.caller, Speaker):
        scope.caller.speak_for(agent, (scope.context(Conversation) or Conversation()).people)
    return False


async def on_messages(outer: Scope, original: Original, agent: Any, messages: Any, *args: Any, **kwargs: Any) -> Any:
    if not _starts_a_turn(outer, agent):
        return await original()
    async with _ChatTurnSpan(outer, agent, messages) as turn:
        response = await original(turn.scope)
        turn.respond(response)
        return response


async def on_messages_stream(
    outer: Scope, original: Original, agent: Any, messages: Any, *args: Any, **kwargs: Any
) -> AsyncGenerator[Any, None]:
    if not _starts_a_turn(outer, agent):
        async for item in original.stream():
            yield item
        return
    async with _ChatTurnSpan(outer, agent, messages) as turn, aclosing(original.stream(turn.scope)) as stream:
        async for item in stream:
            if isinstance(item, Response):  # callers stop reading here, so nothing can wait for the end
                turn.respond(item)
            else:
                turn.passing(item)
            yield item
