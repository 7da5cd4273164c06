"""The events of a conversation, from its messages in order."""

import itertools
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from rolecall._internal.names import fold
from rolecall._internal.readers.build import ANY_ACT, handoff, handoff_target, mark_unread, numbered, result_of
from rolecall._internal.readers.messages import ChatEntry
from rolecall._internal.readers.parts import Part, ResultPart, SilentPart, TextPart, UnknownPart
from rolecall.run import Message, Run, ToolCall, ToolResult, _AnyEvent, _Kind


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
    def __init__(self, speakers: Iterable[str], has_names: bool) -> None:
        """Where agents have names, a call without one is nobody's that we know."""
        self.events: list[_AnyEvent] = []
        self._speakers = {fold(name) for name in speakers}
        self._has_names = has_names
        self._open: dict[str, deque[ToolCall]] = defaultdict(deque)  # by id, or else by tool
        self._handoffs: dict[int, Message] = {}  # by the identity of the call
        self._unread: list[tuple[str, tuple[_Kind, ...]]] = []

    def add(self, entry: ChatEntry, node: str | None = None, parent: str | None = None) -> None:
        for step in () if entry.role == "system" else _steps(entry):
            for event in self._events(step, node):
                event.parent = parent
                self.events.append(event)

    def run(self, **fields: Any) -> Run:
        run = numbered(self.events, **fields)
        for what, kinds in self._unread:
            mark_unread(run, f"not read: {what}", kinds)
        return run

    def _events(self, entry: ChatEntry, node: str | None) -> Iterator[_AnyEvent]:
        name = entry.name or ("user" if entry.role == "user" else node)
        sender = name or "assistant"
        role = name if self._has_names else sender
        if entry.model_call:
            yield entry.model_call.model_copy(update={"role": name})
        for part in entry.parts:
            if isinstance(part, ToolCall):
                part.role = role
                yield self._call(part, entry, sender)
            elif isinstance(part, ResultPart):
                yield from self._result(self._take_call(part), part)
            elif isinstance(part, UnknownPart):
                self._unread.append((part.what, ANY_ACT))
        kinds = set(map(type, entry.parts))
        speaks = TextPart in kinds or not (kinds & {ToolCall, ResultPart} or entry.role == "tool")
        if speaks and not entry.asks:  # text beside a call is a thought
            yield Message(sender=sender, recipient=entry.recipient, content=entry.text, fault=entry.fault)

    def _call(self, call: ToolCall, entry: ChatEntry, sender: str) -> ToolCall | Message:
        self._open[call.call_id or call.tool].append(call)
        call.fault = entry.fault
        if target := handoff_target(call, self._speakers):
            self._handoffs[id(call)] = message = handoff(sender, target, entry.text, entry.fault)
            return message
        return call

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

    def _result(self, call: ToolCall | None, result: ResultPart) -> Iterator[ToolResult]:
        if call is None and not result.tool:
            self._unread.append(("a result whose call is missing", ("tool_call", "tool_result")))
        event = ended(call or ToolCall(tool=result.tool or "unknown", call_id=result.call_id), result)
        if not (message := self._handoffs.pop(id(call), None)):
            yield event
        elif event.status in ("error", "denied"):
            message.fault = "failed"
