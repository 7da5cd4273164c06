"""A chat of two agents or of a group: who is in it, who chooses the speaker, and why it stopped."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from autogen import GroupChatManager

from rolecall._internal import kit
from rolecall._internal.kit import Caller, Original, Scope
from rolecall.run import Message, Step, Stop
from rolecall_ag2 import team_map


def as_message(given: Any) -> dict[str, Any]:
    return given if isinstance(given, dict) else {"content": given}


def text_of(given: Any) -> str:
    content = as_message(given).get("content")
    if isinstance(content, list):
        return "\n".join(kit.as_text(part["text"]) for part in content if isinstance(part, dict) and "text" in part)
    return "" if content is None else kit.as_text(content)


@dataclass
class Chat:
    """One without agents stands for all the turns that the app's own code asks for."""

    agents: Sequence[Any] = ()
    manager: Any = None
    unopened: kit.TeamSpan | None = None  # its span, until its first message is recorded
    said: list[tuple[str, str]] = field(default_factory=list)  # each role with its text
    calls: list[kit.OpenCall] = field(default_factory=list)  # those of the latest reply, for the next agent to execute
    latest: dict[str, Any] = field(default_factory=dict)  # that reply
    replies: int = 0
    declined: Stop | None = None  # why an agent gave no reply, which ends a chat

    def open(self, task: Any) -> None:
        """Whichever agent sends the first message, it is the app's words."""
        if span := self.unopened:
            self.unopened = None
            self.said.append(("user", text_of(task)))
            span.record_if_outermost(Message(sender="user", recipient="team", content=text_of(task)))

    def carries_out(self, agent: Any, tool: str) -> bool:
        """False if it is left to the app's own code, or to a client for the Responses API, which runs two itself."""
        is_offered = tool in (*team_map.offered_tools(agent), "shell", "apply_patch")
        return bool(self.agents) and (not is_offered or tool in team_map.functions_of(self.agents))

    def stop(self) -> Stop:
        """The framework ends a chat at a limit just as it ends one that is done."""
        done = Stop(reason="completed", by=self.said[-1][0] if self.said else None)
        if self.manager and not self.declined and self.replies < self.manager.groupchat.max_round - 1:
            return done
        stop = self.declined or Stop(reason="max_turns", detail="max_round" if self.manager else "max_turns")
        is_one_question = stop.reason == "max_turns" and self.replies <= 1
        return done if is_one_question or stop == Stop(reason="completed") or self._has_ended() else stop

    def _has_ended(self) -> bool:
        for agent in filter(None, (self.manager, *self.agents)):
            with suppress(Exception):  # the app's function may not be meant for this message
                if agent.name != self.latest["name"] and agent._is_termination_msg(self.latest):
                    return True
        return False


async def hold(outer: Scope, original: Original, sender: Any, recipient: Any, task: Any, turns: int | None) -> Any:
    manager = next((each for each in (recipient, sender) if isinstance(each, GroupChatManager)), None)
    name, task = kit.as_text((manager or recipient).name), None if callable(task) else task
    async with kit.TeamSpan(outer, "ag2", name=name, prompt=text_of(task), shares_run=manager is None) as team:
        if manager:
            team.declare(lambda: team_map.of_group(manager), text_of(task))
        else:
            team.declare(lambda: team_map.of_pair(sender, recipient, turns), text_of(task))
        agents = [*(manager.groupchat.agents if manager else ()), *filter(None, (sender, recipient))]
        chat = Chat(agents, manager, unopened=team)
        result = await original(team.scope.child(chat, caller=Caller("system")))
        for call in chat.calls:
            team.scope.record(kit.dropped_call(call.scope.role, call.tool))
        stop = chat.stop()
        # The team around it goes on. An inner chat with `max_turns` is meant to be that long.
        if team.is_nested and stop.reason == "max_turns" and turns is None:
            team.scope.record(Step(name=name, fault="max_iter"))
        team.finish(stop)
        return result


async def initiate(outer: Scope, original: Original, sender: Any, /, recipient: Any, *args: Any, **given: Any) -> Any:
    if outer.framework_internal:
        return await original()
    names = "clear_history", "silent", "cache", "max_turns", "summary_method", "summary_args", "message"
    given |= dict(zip(names, args, strict=False))
    return await hold(outer, original, sender, recipient, given.get("message"), given.get("max_turns"))


async def choose_speaker(outer: Scope, original: Original, group: Any, last_speaker: Any, *args: Any) -> Any:
    """The framework holds a chat of its own for that. Who may speak next depends on who spoke last."""
    start = group.agents.index(last_speaker) + 1 if last_speaker in group.agents else 0
    in_turn = [each for each in group.agents[start:] + group.agents[:start] if each in (args[-1] or group.agents)]
    peers = [each.name for each in sorted(in_turn, key=lambda each: not team_map.is_role(each))]
    caller = Caller("system", takes_default=False, peers=peers)
    return await original(outer.child(under=f"after {last_speaker.name}", caller=caller, framework_internal=True))


async def take_choice(scope: Scope, original: Original, group: Any, result: Any, *args: Any, **kwargs: Any) -> Any:
    """If the model has named nobody, the next agent in the list speaks."""
    speaker = await original()
    if speaker and "[AGENT SELECTED]" not in text_of(result.chat_history[-1]):
        scope.record(kit.unchosen_speaker(speaker.name))
    return speaker


def tether_thread(scope: Scope, original: Original, response: Any, start_thread_func: Any, **kwargs: Any) -> None:
    """The thread of `run_iter` starts only when its first event is read, which may be outside the capture."""

    def make_thread(stream: Any) -> Any:
        inside, thread = kit.consumer_scope(scope), start_thread_func(stream)
        thread.run = inside.entered()(thread.run) if inside else thread.run
        return thread

    original.replace(start_thread_func, make_thread)
    original.call()
