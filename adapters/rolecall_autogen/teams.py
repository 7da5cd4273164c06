"""A team's run: its task, what its manager says, the edges that it takes, and why it stopped."""

import logging
import re
from collections.abc import AsyncGenerator, Hashable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any

from autogen_agentchat.agents import UserProxyAgent
from autogen_agentchat.base import TaskResult
from autogen_agentchat.conditions import HandoffTermination, TextMentionTermination
from autogen_agentchat.messages import BaseChatMessage, TextMessage
from autogen_agentchat.teams import GraphFlow, MagenticOneGroupChat

from rolecall._internal import kit
from rolecall._internal.kit import Original, Reply, Scope
from rolecall.run import Step, Stop, _Reason
from rolecall_autogen import team_map
from rolecall_autogen.agents import AutoGenCaller, Conversation, prompt_of
from rolecall_autogen.results import dump, identity

# An app's own termination condition says why only in words. A limit must not pass for a completion.
_OWN_CONDITIONS: dict[str, _Reason] = {
    r"\b(timed? ?out|deadline)\b": "timeout",
    r"\b(budget|tokens?|cost)\b(?!.*(approved|accepted))": "budget",
    r"\b(max|maximum|limit|too many)\b": "max_turns",
    r"\b(cancell?ed|aborted)\b": "cancelled",
    r"\bwas rejected\b": "rejected",
}


class _Chooser(AutoGenCaller):
    """The manager, whose model picks the next speaker by name."""

    def adapt(self, reply: Reply, request: kit.Request, role_names: kit.RoleNames) -> list[Reply]:
        return [replace(reply, text=self.peer(reply.text, role_names)) if reply.text else reply]


@dataclass
class _Update:
    """The manager is taking in one turn."""

    manager: object
    edges_checked: dict[int, bool] = field(default_factory=dict)  # so that no condition of the app's runs twice


def _messages_of(task: Any) -> list[BaseChatMessage]:
    given = [TextMessage(content=task, source="user")] if isinstance(task, str) else task
    return [each for each in (given if isinstance(given, list) else [given]) if isinstance(each, BaseChatMessage)]


class _ChatSpan(kit.TeamSpan):
    def __init__(self, outer: Scope, team: Any, task: Any) -> None:
        given = _messages_of(task)
        self.team, self.name = team, team_map.name_of(team)
        super().__init__(outer, "autogen", team, self.name, prompt_of(given))
        self._names = [member.name for member in team._participants]
        self._conditions = list(team_map.flattened(team._termination_condition))
        self.declare(lambda: team_map.of_chat(team), given)
        people = {member.name for member in team._participants if isinstance(member, UserProxyAgent)}
        people |= {each._target for each in self._conditions if isinstance(each, HandoffTermination)} - {*self._names}
        around = Conversation.of(outer, self, given)
        around = replace(around, participants=team._participants)
        self._authors = around.authors
        self.scope = self.scope.child(
            replace(around, people=around.people | people, in_graph=isinstance(team, GraphFlow)),
            caller=_Chooser("system", takes_default=False, peers=self._names),
            under=self.name if self.is_nested else None,
        )
        self._turn: list[Any] = []  # what the termination condition sees
        self._stop: Stop | None = None
        self._orchestrator: str | None = None
        self._due: dict[str, str] = {}  # a node that has not run since an edge to it was taken -> that edge's source

    def note_messages(self, messages: Sequence[Any]) -> None:
        self._turn, last = list(messages), messages[-1]
        if isinstance(self.team, MagenticOneGroupChat) and identity(last) not in self._authors:
            self._orchestrator = self._authors[identity(last)] = last.source  # it speaks in the chat, and is no agent
            self.scope.record(kit.autogen_data.message(dump(last), last.source))

    def note_routes(self, message: Any, checked: dict[int, bool]) -> None:
        """A node that had a choice of edges and fit none ends the graph as if it were complete."""
        node = self.team._graph.nodes.get(message.source)
        edges = node.edges if node else []
        # Before 0.6 a condition is only text, and no method checks it.
        taken = [edge for edge in edges if checked.get(id(edge), str(edge.condition or "") in message.to_text())]
        self._due.pop(message.source, None)
        self._due |= {edge.target: message.source for edge in taken}
        leads_on = any(edge.target not in self._authors.values() for edge in edges)  # a loop back may rightly end it
        if len(edges) > 1 and leads_on and not taken:
            self.scope.record(Step(name=message.source, fault="unrouted"))

    def note_stop(self, signal: Any) -> None:
        text, last = signal.content, self._turn[-1] if self._turn else None
        if signal.source == self._orchestrator:
            spent = text == "Max rounds reached."  # any other reason is the model's own text
            by = None if spent else signal.source
            self._stop = Stop(reason="max_turns" if spent else "completed", by=by, detail=kit.plain(text))
            return
        text = last.content if last and last.source == kit.autogen_data.STOP_AGENT else text
        if text == kit.autogen_data.GRAPH_COMPLETE:
            for target, source in self._due.items():
                self.scope.record(Step(name=source, branch=target, fault="unrouted"))  # a join that never fired
        own = self._reason_of_own_condition(signal.source, text)
        turn = [(self._author(each), each.to_text()) for each in self._turn if self._may_stop(each.source, text)]
        stop = self._stop = kit.autogen_data.stop(text, turn, own or "completed")
        # If one of AutoGen's conditions was met in the same turn, its reason wins, except over a rejection.
        if own == "rejected" and stop.reason == "completed":
            stop.reason, stop.by = own, None
        # A condition names a message's source, which is not always its author.
        stop.by = next((self._author(each) for each in self._turn if each.source == stop.by), stop.by)

    def _reason_of_own_condition(self, condition: str, text: str) -> _Reason | None:
        """From the words in its name and its message. The participants' names do not count."""
        words = f"{re.sub('(?<=[a-z])(?=[A-Z])', ' ', condition)} {text}"
        for name in self._names:
            if len(name) > 3:
                words = words.replace(name, "")
        return next((reason for pattern, reason in _OWN_CONDITIONS.items() if re.search(pattern, words, re.I)), None)

    def _author(self, message: Any) -> str:
        return self._authors.get(identity(message)) or str(message.source)

    def _may_stop(self, source: str, stop_reason: str) -> bool:
        """False if the stop word that fired counts only from other sources."""
        mentions = [each for each in self._conditions if isinstance(each, TextMentionTermination)]
        fired = [each for each in mentions if f"'{each._termination_text}'" in stop_reason]
        return not fired or any(each._sources is None or source in each._sources for each in fired)

    def conclude(self, result: TaskResult) -> None:
        stop = self._stop or kit.autogen_data.stop(result.stop_reason, [])
        self.finish(stop, last=Step(name=self.name, branch=stop.reason) if self.is_nested else None)
        if stop.reason == "needs_human" and self._turn:  # the app may go on with another team, from saved state
            self.scope.alias_waiting_team(self.team, _saved_identity(dump(self._turn[-1])))


_running: dict[str, _ChatSpan] = {}  # by the team's id, which is the key of each of its members in the runtime


def _saved_identity(message: dict[str, Any]) -> Hashable:
    return message.get("id") or kit.as_text([message.get("source"), message.get("content")])


def _should_log(record: logging.LogRecord) -> bool:
    """AutoGen logs some sixty lines of traceback for an error that it then raises out of `run` anyway."""
    return not (record.exc_info and str(record.msg).startswith("Error processing publish message") and kit.current())


async def run_stream(outer: Scope, original: Original, team: Any, **options: Any) -> AsyncGenerator[Any, None]:
    key, logger = str(team._team_id), logging.getLogger("autogen_core")
    if key in _running:  # AutoGen will refuse to run it twice at once, and this task then goes undone.
        prompt = prompt_of(_messages_of(options.get("task")))
        async with kit.TeamSpan(outer, "autogen", name=team_map.name_of(team), prompt=prompt):
            async for item in original.stream():
                yield item
        return
    async with _ChatSpan(outer, team, options.get("task")) as chat:
        _running[key] = chat
        logger.addFilter(_should_log)
        try:
            async with aclosing(original.stream(chat.scope)) as stream:
                async for item in stream:
                    if isinstance(item, TaskResult):
                        chat.conclude(item)
                    yield item
        finally:
            del _running[key]
            if not _running:
                logger.removeFilter(_should_log)


async def reset(scope: Scope, original: Original, team: Any) -> None:
    scope.forget_waiting_team(team)
    await original()


async def load_state(scope: Scope, original: Original, team: Any, state: Any) -> None:
    await original()
    for saved in state["agent_states"].values():
        if thread := saved.get("message_thread"):
            scope.alias_waiting_team(_saved_identity(thread[-1]), team)


def scope_of(member: Any, *args: Any, **kwargs: Any) -> Scope | None:
    """A runtime of the app's own was started before the run, so its tasks do not inherit the scope."""
    chat = _running.get(member.id.key)
    return chat.scope if chat else None


async def update_thread(scope: Scope, original: Original, manager: Any, messages: Sequence[Any]) -> None:
    chat, outer_update = _running.get(manager.id.key), scope.context(_Update)
    if chat is None:
        kit.refuse_unseen_start(scope, "a group chat's manager")  # raising here would hang the team
    if chat is None or (outer_update and outer_update.manager is manager):  # the latter is its call of `super()`
        await original()
        return
    chat.note_messages(messages)
    await original(scope.child(update := _Update(manager)))
    if isinstance(chat.team, GraphFlow):
        chat.note_routes(messages[-1], update.edges_checked)


async def check_edge(scope: Scope, original: Original, edge: Any, message: Any) -> Any:
    holds = await original()
    if update := scope.context(_Update):
        update.edges_checked[id(edge)] = bool(holds)
    return holds


async def signal_stop(scope: Scope, original: Original, manager: Any, message: Any) -> None:
    if chat := _running.get(manager.id.key):
        chat.note_stop(message)
    await original()
