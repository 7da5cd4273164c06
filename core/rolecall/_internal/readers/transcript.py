"""The events of a conversation, from its messages in order."""

import itertools
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from rolecall._internal.names import fold
from rolecall._internal.readers import handoffs
from rolecall._internal.readers.build import ANY_ACT, TOOL_KINDS, handoff, mark_unread, numbered, result_of
from rolecall._internal.readers.messages import ChatEntry
from rolecall._internal.readers.parts import Part, ResultPart, SilentPart, TextPart, UnknownPart
from rolecall.run import Approval, Message, Run, ToolCall, ToolResult, _AnyEvent, _Kind


def ended(call: ToolCall, result: ResultPart) -> ToolResult:
    event = result_of(call, result.content, result.status == "error")
    if result.status == "denied":
        call.denied, event.status = True, "denied"
    return event


def _steps(entry: ChatEntry) -> list[ChatEntry]:
    """A Vercel UI message holds a whole turn, with the results of its calls. The person saw all of its text."""
    asked = {call.call_id for call in entry.calls if not call.hosted}
    if not any(isinstance(part, ResultPart) and part.call_id in asked for part in entry.parts):
        return [entry]
    parts = (part for part in entry.parts if not isinstance(part, SilentPart))
    groups: list[list[Part]] = [
        list(group) for _, group in itertools.groupby(parts, lambda part: isinstance(part, TextPart))
    ]
    earlier = [replace(entry, parts=group, endings=[], model_call=None) for group in groups[:-1]]
    return [*earlier, replace(entry, parts=groups[-1])]


class Transcript:
    """Where agents have names, a call without one is nobody's that we know.

    Where they have none, the first agent is `assistant`, and what follows a handoff is its target's. That holds until
    the user speaks, since the app may then go on with the last agent, or start again with the first.
    """

    def __init__(self, speakers: Iterable[str], has_names: bool) -> None:
        self.events: list[_AnyEvent] = []
        self._speakers = {fold(name) for name in speakers}
        self._has_names = has_names
        self._holder: str | None = None  # the target of the last handoff, where agents have no names
        self._is_holder_in_doubt = False
        self._open: dict[str, deque[ToolCall]] = defaultdict(deque)  # by id, or else by tool
        self._handoffs: dict[int, Message] = {}  # by the identity of the call
        self._decisions: dict[int, str] = {}  # likewise, of each call that a person was asked about
        self._unread: list[tuple[str, tuple[_Kind, ...]]] = []

    def add(self, entry: ChatEntry, node: str | None = None, parent: str | None = None) -> None:
        if entry.role == "system":
            return
        for step in _steps(entry):
            for event in self._events(step, node):
                event.parent, event.at = parent, entry.at
                self.events.append(event)

    def note_agent_tools(self, argument: str) -> None:
        """An agent that is a tool keeps its own calls out of the history. Its one argument is the only sign of it."""
        for call in (event for event in self.events if isinstance(event, ToolCall) and not event.hosted):
            is_like_agent = isinstance(call.arguments, dict) and call.arguments.keys() == {argument}
            if is_like_agent and fold(call.tool) not in self._speakers:
                self._unread.append((f"the calls within {call.tool}, which may be an agent", TOOL_KINDS))

    def run(self, **fields: Any) -> Run:
        if self._has_names:
            handoffs.mark_unrouted(self.events)
        run = numbered(self.events, **fields)
        for what, kinds in self._unread:
            mark_unread(run, f"not read: {what}", kinds)
        return run

    def _events(self, entry: ChatEntry, node: str | None) -> Iterator[_AnyEvent]:
        name = entry.name or ("user" if entry.role == "user" else node)
        is_in_doubt = name is None and self._is_holder_in_doubt
        if not is_in_doubt:
            name = name or self._holder
        sender = name or "assistant"
        role = name if self._has_names or is_in_doubt else sender
        if entry.model_call:
            yield entry.model_call.model_copy(update={"role": name})
        for part in entry.parts:
            if isinstance(part, ToolCall):
                part.role = role
                yield self._call(part, entry, sender)
            elif isinstance(part, ResultPart):
                yield from self._result(self._take_call(part), part)
            elif isinstance(part, Approval):
                yield from self._approval(part)
            elif isinstance(part, UnknownPart):
                self._unread.append((part.what, ANY_ACT))
        kinds = set(map(type, entry.parts))
        speaks = TextPart in kinds or not (kinds & {ToolCall, ResultPart, Approval} or entry.role == "tool")
        if speaks and not entry.asks:  # text beside a call is a thought
            yield Message(sender=sender, recipient=entry.recipient, content=entry.text, fault=entry.fault)
            if is_in_doubt:
                self._unread.append((f"whether {self._holder} or the first agent answered the user", ("message",)))
            self._is_holder_in_doubt |= bool(self._holder) and entry.role == "user"

    def _call(self, call: ToolCall, entry: ChatEntry, sender: str) -> ToolCall | Message:
        self._open[call.call_id or call.tool].append(call)
        call.fault = entry.fault
        if target := handoffs.target_of(call, self._speakers):
            self._handoffs[id(call)] = message = handoff(sender, target, entry.text, entry.fault)
            return message
        return call

    def _withdraw(self, call: ToolCall) -> None:
        for index in reversed(range(len(self.events))):
            if self.events[index] is call:
                del self.events[index]
                return

    def _approval(self, approval: Approval) -> Iterator[_AnyEvent]:
        """A call that waits for a person has not run. It stands after its approval, or else beside its result."""
        waiting = self._open.get(approval.call_id or "")
        if not waiting or id(waiting[0]) in self._handoffs:
            yield approval
            return
        call = waiting[0]
        self._withdraw(call)
        self._decisions[id(call)] = approval.decision
        approval.role, approval.tool = call.role, call.tool
        yield approval
        if approval.decision == "approved":
            yield call

    def _take_call(self, result: ResultPart) -> ToolCall | None:
        """The call with the result's id. Where one of the two has no id, the oldest that fits."""
        key = next((each for each in (result.call_id, result.tool) if each and each in self._open), None)
        if key is None and result.call_id is None:
            key = next((each for each, calls in self._open.items() if result.tool in (None, calls[0].tool)), None)
        if key is None:
            return None
        call = self._open[key].popleft()
        if not self._open[key]:
            del self._open[key]
        return call

    def _result(self, call: ToolCall | None, result: ResultPart) -> Iterator[_AnyEvent]:
        if call is None:
            if not result.tool:
                self._unread.append(("a result whose call is missing", TOOL_KINDS))
            yield ended(ToolCall(tool=result.tool or "unknown", call_id=result.call_id), result)
            return
        event = ended(call, result)
        decision = self._decisions.pop(id(call), "approved")
        if decision == "rejected" and event.status in ("error", "denied"):
            call.denied, event.status = True, "denied"
        if decision != "approved":
            yield call
        if message := self._handoffs.pop(id(call), None):
            self._settle(message, event)
            return
        target = handoffs.confirmed_target(event.content)
        named = handoffs.named_target(call.tool)
        if not (target or handoffs.is_dropped(event.content)):
            yield event
            return
        # Only its result shows that it was a handoff. If its name does not agree, it may have been a tool as well.
        if named or not target or fold(target) in fold(call.tool):
            self._withdraw(call)
        else:
            yield event
        message = handoff(call.role or "assistant", target or named or call.tool)
        yield message
        self._settle(message, event)

    def _settle(self, message: Message, result: ToolResult) -> None:
        """Gives a handoff its outcome, and the conversation to its target."""
        if result.status in ("error", "denied"):
            message.fault = "failed"
        elif handoffs.is_dropped(result.content):
            message.fault = "unrouted"
        else:
            if target := handoffs.confirmed_target(result.content):
                if message.content == handoff(message.sender, message.recipient or "").content:
                    message.content = handoff(message.sender, target).content
                message.recipient = target
            if not self._has_names and message.recipient != "user":
                self._holder, self._is_holder_in_doubt = message.recipient, False
