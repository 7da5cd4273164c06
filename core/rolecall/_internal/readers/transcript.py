"""The events of a conversation, from its messages in order."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from rolecall._internal.names import fold
from rolecall._internal.readers.build import ANY_ACT, handoff, handoff_target, mark_unread, numbered, result_of
from rolecall._internal.readers.messages import Entry
from rolecall._internal.readers.parts import Part, Result, Text, Unknown
from rolecall.run import Message, Run, ToolCall, ToolResult, _AnyEvent, _Kind


def ended(call: ToolCall, result: Result) -> ToolResult:
    event = result_of(call, result.content, result.status == "error")
    if result.status == "denied":
        call.denied, event.status = True, "denied"
    return event


class Transcript:
    def __init__(self, speakers: Iterable[str], has_names: bool) -> None:
        """Where agents have names, a call without one is nobody's that we know."""
        self.events: list[_AnyEvent] = []
        self._speakers = {fold(name) for name in speakers}
        self._has_names = has_names
        self._open: dict[str, deque[ToolCall]] = defaultdict(deque)  # by id, or else by tool
        self._handoffs: dict[int, Message] = {}  # by the identity of the call
        self._unread: list[tuple[str, tuple[_Kind, ...]]] = []

    def add(self, entry: Entry, node: str | None = None, parent: str | None = None) -> None:
        for event in () if entry.role == "system" else self._events(entry, node):
            event.parent = parent
            self.events.append(event)

    def run(self, **fields: Any) -> Run:
        run = numbered(self.events, **fields)
        for what, kinds in self._unread:
            mark_unread(run, f"not read: {what}", kinds)
        return run

    def _events(self, entry: Entry, node: str | None) -> Iterator[_AnyEvent]:
        name = entry.name or ("user" if entry.role == "user" else node)
        sender = name or "assistant"
        role = name if self._has_names else sender
        if entry.model_call:
            yield entry.model_call.model_copy(update={"role": name})
        spoken: list[Part] = []
        waiting, acted = 0, False  # how many of its calls wait for the app, and whether it has any call or result
        for part in entry.parts:
            if isinstance(part, ToolCall):
                part.role, waiting, acted = role, waiting + (not part.hosted), True
                yield self._call(part, entry, sender)
            elif isinstance(part, Result):
                call, acted = self._take_call(part), True
                yield from self._result(call, part)
                if waiting and call and not call.hosted:  # a UI message holds many steps
                    spoken, waiting = [], waiting - 1
            else:
                spoken.append(part)
                self._unread += [(part.what, ANY_ACT)] if isinstance(part, Unknown) else []
        has_text = any(isinstance(part, Text) for part in spoken)
        # Text beside a call is a thought.
        if not waiting and (has_text or not (acted or entry.role == "tool")):
            content = replace(entry, parts=spoken).text
            yield Message(sender=sender, recipient=entry.recipient, content=content, fault=entry.fault)

    def _call(self, call: ToolCall, entry: Entry, sender: str) -> ToolCall | Message:
        self._open[call.call_id or call.tool].append(call)
        call.fault = entry.fault
        if target := handoff_target(call, self._speakers):
            self._handoffs[id(call)] = message = handoff(sender, target, entry.text, entry.fault)
            return message
        return call

    def _take_call(self, result: Result) -> ToolCall | None:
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

    def _result(self, call: ToolCall | None, result: Result) -> Iterator[ToolResult]:
        if call is None and not result.tool:
            self._unread.append(("a result whose call is missing", ("tool_call", "tool_result")))
        event = ended(call or ToolCall(tool=result.tool or "unknown", call_id=result.call_id), result)
        if not (message := self._handoffs.pop(id(call), None)):
            yield event
        elif event.status in ("error", "denied"):
            message.fault = "failed"
