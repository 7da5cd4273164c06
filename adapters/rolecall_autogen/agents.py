"""An agent's turn: who is calling the model, and the message that ends it."""

from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any

from autogen_agentchat.agents import AssistantAgent, BaseChatAgent, UserProxyAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import BaseChatMessage

from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.providers.exchange import Call, Caller, Reply, Request
from rolecall._internal.readers import autogen as _autogen
from rolecall._internal.runtime.failures import Attempt, settle, watch
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.spans import Team
from rolecall._internal.values import plain
from rolecall.run import Message, Step, Stop
from rolecall_autogen import private as _private

_patches: list[Patches] = []
_hooked: set[tuple[type, str]] = set()


class AutoGenCaller(Caller):
    def snapshot(self, model: str) -> str:
        return _private.resolve_model(model)  # or AutoGen warns at every call


@dataclass
class _Speaker(AutoGenCaller):
    handoffs: dict[str, str] = field(default_factory=dict)

    def adapt(self, reply: Reply, request: Request, role_names: RoleNames) -> list[Reply]:
        if reply.handoff and (tool := self.handoffs.get(self.peer(reply.handoff, role_names))):
            return [replace(reply, calls=(*reply.calls, Call(tool, {})), handoff=None)]
        return super().adapt(reply, request, role_names)


def dump(message: Any) -> dict[str, Any]:
    data: dict[str, Any] = plain(message.dump() if isinstance(getattr(message, "content", None), list) else message)
    data.setdefault("type", type(message).__name__)
    if isinstance(message, BaseChatMessage) and not isinstance(data.get("content"), str | list | dict):
        data["content"] = message.to_text()  # a message class of the app's own
    return data


def record_task(team: Team, messages: Iterable[Any]) -> None:
    """Whatever source the app gives them, they are its words and not an agent's."""
    for message in messages:
        team.record_if_outermost(_autogen.message(dump(message), "user"))
        team.scope.notes["authors"].setdefault(message.id, "user")


def attempt(name: str, messages: Iterable[Any]) -> Attempt:
    return Attempt(name, "\n".join(message.to_text() for message in messages))


def enter(outer: Scope, key: Any) -> Team:
    team = Team(outer, "autogen", key)
    if team.own or "authors" not in outer.notes:
        team.scope = team.scope.but(authors={})  # message id -> its true sender
    return team


def install(patches: Patches) -> None:
    _patches.append(patches)
    patches.callback(_patches.clear)
    patches.callback(_hooked.clear)
    patches.wrap(BaseChatAgent, "__init__", _init)
    kinds: list[type] = [BaseChatAgent]
    for kind in kinds:
        hook(kind)
        kinds += kind.__subclasses__()


def hook(kind: type) -> None:
    """Apps write their own agents, so each class that answers messages gets the hooks."""
    for owner in kind.__mro__:
        for name, wrapper in (("on_messages", _on_messages), ("on_messages_stream", _on_messages_stream)):
            method = vars(owner).get(name)
            if method and _patches and (owner, name) not in _hooked and not hasattr(method, "__isabstractmethod__"):
                _hooked.add((owner, name))
                _patches[0].wrap(owner, name, wrapper)


def _init(original: Callable[..., None], agent: Any, *args: Any, **kwargs: Any) -> None:
    hook(type(agent))
    original(agent, *args, **kwargs)


class _Turn:
    """A lone agent's turn is a Run too."""

    def __init__(self, outer: Scope, agent: Any, messages: Sequence[Any]) -> None:
        self.agent, self.outer, self.attempt = agent, outer, attempt(agent.name, messages)
        self.team = enter(outer, agent)
        record_task(self.team, messages if self.team.own else ())
        self.asker = outer.notes.get("asker")  # the agent that uses this one as a tool
        people = outer.notes.get("people", set())
        handoffs = _private.handoff_tools(agent)
        for target in people & handoffs.keys():
            handoffs.setdefault("user", handoffs[target])
        role = "user" if isinstance(agent, UserProxyAgent) else agent.name
        speaker = _Speaker(role, peers=list(handoffs), handoffs=handoffs)
        node = agent.name if outer.notes.get("graph") else None  # nodes may run side by side
        self.within: set[tuple[str, str]] = set()  # the messages of this turn and those inside it: id, text
        self.around: set[tuple[str, str]] = outer.notes.get("said", set())
        self.scope = watch(self.team.scope).but(
            speaker, node, speaking=agent.name, asker=None, graph=False, said=self.within
        )
        if node:
            self.scope.record(Step(name=agent.name))

    @staticmethod
    def starts(scope: Scope, agent: Any) -> bool:
        """False within the same turn: a method that calls `super()`, or a wrapper around its namesake."""
        return bool(scope.notes.get("speaking") != agent.name or len(scope.drafts) < len(scope.sessions))

    def say(self, message: Any) -> Message:
        scope, key = self.scope, (message.id, message.to_text())
        event = _autogen.message(dump(message), scope.role, self.asker)
        if event.recipient in scope.notes.get("people", ()):
            event.recipient = "user"
        if key not in self.within:  # or else it only passes on, unchanged, what an agent inside it said
            scope.record(event)
            scope.notes["authors"][message.id] = scope.role
        self.within.add(key)
        self.around.add(key)
        return event

    def passing(self, item: Any) -> None:
        """An agent of the app's own may put more messages into the chat than the one that ends its turn."""
        if isinstance(item, BaseChatMessage) and item.source != "user" and item.id not in self.scope.notes["authors"]:
            self.say(item)

    def finish(self, response: Response) -> None:
        scope, message = self.scope, response.chat_message
        for item in response.inner_messages or ():
            self.passing(item)
        if isinstance(self.agent, AssistantAgent):
            usage = message.models_usage
            scope.count_model_call(*((usage.prompt_tokens, usage.completion_tokens) if usage else ()))
        self.attempt.succeed(self.outer)
        settle(scope)
        event = self.say(message)
        waits = event.handoff and event.recipient == "user"
        self.team.finish(Stop(reason="needs_human" if waits else "completed", by=scope.role))


async def _on_messages(original: Callable[..., Any], agent: Any, messages: Any, *args: Any, **kwargs: Any) -> Any:
    scope = current()
    if scope is None or not _Turn.starts(scope, agent):
        return await original(agent, messages, *args, **kwargs)
    turn = _Turn(scope, agent, messages)
    with turn.attempt.running(scope), turn.team, turn.scope.entered():
        turn.scope.raise_if_halted()
        response = await original(agent, messages, *args, **kwargs)
        turn.finish(response)
        return response


async def _on_messages_stream(
    original: Callable[..., Any], agent: Any, messages: Any, *args: Any, **kwargs: Any
) -> AsyncGenerator[Any, None]:
    scope, items = current(), original(agent, messages, *args, **kwargs)
    if scope is None or not _Turn.starts(scope, agent):
        async for item in items:
            yield item
        return
    turn = _Turn(scope, agent, messages)
    with turn.attempt.running(scope), turn.team:
        turn.scope.raise_if_halted()
        async with aclosing(turn.scope.stream(items)) as stream:
            async for item in stream:
                if isinstance(item, Response):  # callers stop reading here, so nothing can wait for the end
                    turn.finish(item)
                else:
                    turn.passing(item)
                yield item
