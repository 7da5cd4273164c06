"""A team's run: its task, what its manager says, and why it stopped."""

import re
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from autogen_agentchat.agents import UserProxyAgent
from autogen_agentchat.base import TaskResult
from autogen_agentchat.messages import BaseChatMessage, TextMessage
from autogen_agentchat.teams import BaseGroupChat, GraphFlow

from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.providers.exchange import Reply, Request
from rolecall._internal.readers import autogen as _autogen
from rolecall._internal.runtime.failures import settle, watch
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.values import plain
from rolecall.run import Step, Stop, _Reason
from rolecall_autogen import agents as _agents
from rolecall_autogen import private as _private

# An app's own termination condition says why only in words. A limit must not pass for a completion.
_OWN_CONDITIONS: dict[str, _Reason] = {
    r"\b(timed? ?out|deadline)\b": "timeout",
    r"\b(budget|tokens?|cost)\b(?!.*(approved|accepted))": "budget",
    r"\b(max|maximum|limit|too many)\b": "max_turns",
    r"\b(cancell?ed|aborted)\b": "cancelled",
}


class _Chooser(_agents.AutoGenCaller):
    """The manager, whose model picks the next speaker by name."""

    def adapt(self, reply: Reply, request: Request, role_names: RoleNames) -> list[Reply]:
        return [replace(reply, text=self.peer(reply.text, role_names)) if reply.text else reply]


class _Chat:
    def __init__(self, outer: Scope, chat: Any, task: Any) -> None:
        self.chat = chat
        self.team = _agents.enter(outer, chat)
        members = _private.participants(chat)
        names = [member.name for member in members]
        for member in members:
            if not isinstance(member, BaseGroupChat):
                _agents.hook(type(member))
        people = {member.name for member in members if isinstance(member, UserProxyAgent)}
        people |= _private.pause_targets(chat) - set(names)
        self.scope = watch(self.team.scope).but(
            _Chooser("system", takes_default=False, peers=names),
            under=chat.name if self.team.nested else None,
            people=people | outer.notes.get("people", set()),
            graph=isinstance(chat, GraphFlow),
            speaking=None,
        )
        self.turn: list[Any] = []  # what the termination condition sees
        self.stop: Stop | None = None
        self.orchestrator: str | None = None
        given = [TextMessage(content=task, source="user")] if isinstance(task, str) else task
        messages = [
            each for each in (given if isinstance(given, list) else [given]) if isinstance(each, BaseChatMessage)
        ]
        self.outer, self.attempt = outer, _agents.attempt(chat.name, messages)
        _agents.record_task(self.team, messages if self.team.own else ())

    def stopped(self, manager: Any, signal: Any) -> None:
        text, authors = signal.content, self.scope.notes["authors"]
        turn = [
            (authors.get(message.id, message.source), message.to_text())
            for message in self.turn
            if _private.may_say_stop_word(self.chat, message.source, text)
        ]
        if isinstance(manager, _private.Orchestrator) and signal.source == self.orchestrator:
            spent = text == "Max rounds reached."  # any other reason is the model's own text
            by = None if spent else signal.source
            self.stop = Stop(reason="max_turns" if spent else "completed", by=by, detail=plain(text))
            return
        words = f"{re.sub('(?<=[a-z])(?=[A-Z])', ' ', signal.source)} {text}"
        for member in _private.participants(self.chat):
            words = words.replace(member.name, "") if len(member.name) > 3 else words
        own = next((reason for pattern, reason in _OWN_CONDITIONS.items() if re.search(pattern, words, re.I)), None)
        self.stop = _autogen.stop(text, turn, own or "completed")
        # A condition names a message's source, which is not always its author.
        self.stop.by = next((authors.get(m.id, m.source) for m in self.turn if m.source == self.stop.by), self.stop.by)

    def check_route(self, message: Any) -> None:
        """A node that had a choice of edges and fit none ends the graph as if it were complete."""
        edges = _private.edges(self.chat, message.source)
        spoken = set(self.scope.notes["authors"].values())
        leads_on = any(edge.target not in spoken for edge in edges)  # edges that only loop back end it rightly
        if len(edges) > 1 and leads_on and not any(edge.check_condition(message) for edge in edges):
            self.scope.record(Step(name=message.source, fault="unrouted"))

    def finish(self, result: TaskResult) -> None:
        stop = self.stop or _autogen.stop(result.stop_reason, [])
        self.attempt.succeed(self.outer)
        settle(self.scope)
        if self.team.nested:
            self.team.scope.record(Step(name=self.chat.name, branch=stop.reason))
        self.team.finish(stop)
        if stop.reason == "needs_human" and self.turn:  # the app may go on with another team, from saved state
            for session in self.scope.sessions:
                session.alias(self.chat, self.turn[-1].id)


_running: dict[str, _Chat] = {}


def install(patches: Patches) -> None:
    patches.wrap(BaseGroupChat, "run_stream", _run_stream)
    patches.wrap(BaseGroupChat, "reset", _reset)
    patches.wrap(_private.Member, "on_message_impl", _on_message)
    for manager in (_private.Manager, _private.Selector):  # the selector's does not call its parent's
        patches.wrap(manager, "update_message_thread", _update_thread)
    patches.wrap(BaseGroupChat, "load_state", _load_state)
    patches.wrap(*_private.SIGNAL_STOP, _signal_stop)


async def _run_stream(original: Callable[..., Any], team: Any, **kwargs: Any) -> AsyncGenerator[Any, None]:
    scope, key = current(), _private.team_id(team)
    if scope is None or key in _running:  # a team that is already running refuses
        async with aclosing(original(team, **kwargs)) as stream:
            async for item in stream:
                yield item
        return
    chat = _running[key] = _Chat(scope, team, kwargs.get("task"))
    with chat.attempt.running(scope), chat.team:
        try:
            async with aclosing(chat.scope.stream(original(team, **kwargs))) as stream:
                async for item in stream:
                    if isinstance(item, TaskResult):
                        chat.finish(item)
                    yield item
        finally:
            del _running[key]


async def _reset(original: Callable[..., Any], team: Any) -> None:
    for session in scope.sessions if (scope := current()) else ():
        session.forget(team)
    await original(team)


async def _load_state(original: Callable[..., Any], team: Any, state: Any) -> None:
    await original(team, state)
    threads = [each["message_thread"] for each in state["agent_states"].values() if each.get("message_thread")]
    for session in scope.sessions if (scope := current()) and threads else ():
        session.alias(threads[0][-1].get("id"), team)


async def _on_message(original: Callable[..., Any], member: Any, *args: Any, **kwargs: Any) -> Any:
    """A runtime of the app's own was started before the run, so its tasks do not inherit the scope."""
    chat = _running.get(member.id.key)
    if chat is None:
        return await original(member, *args, **kwargs)
    with chat.scope.entered():
        return await original(member, *args, **kwargs)


async def _update_thread(original: Callable[..., Any], manager: Any, messages: Sequence[Any]) -> None:
    if chat := _running.get(manager.id.key):
        chat.turn = list(messages)
        authors = chat.scope.notes["authors"]
        if isinstance(chat.chat, GraphFlow):
            chat.check_route(messages[-1])
        if isinstance(manager, _private.Orchestrator) and messages[-1].id not in authors:
            # MagenticOne's manager speaks in the chat, and is no agent.
            chat.orchestrator = authors[messages[-1].id] = messages[-1].source
            chat.scope.record(_autogen.message(_agents.dump(messages[-1]), messages[-1].source))
    await original(manager, messages)


async def _signal_stop(original: Callable[..., Any], manager: Any, message: Any) -> None:
    if chat := _running.get(manager.id.key):
        chat.stopped(manager, message)
    await original(manager, message)
