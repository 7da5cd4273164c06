"""The update streams of LangGraph."""

from collections.abc import Sequence
from typing import Any

from rolecall._internal.readers.build import TOOL_KINDS
from rolecall._internal.readers.langchain import ROLES, as_message, could_be_message, is_message, is_person, names_in
from rolecall._internal.readers.messages import LANGCHAIN_TYPES, entries
from rolecall._internal.readers.parts import Dump
from rolecall._internal.readers.transcript import Transcript
from rolecall._internal.values import as_text
from rolecall.run import Run, Step, Stop, _Kind


def _unwrapped(value: Any) -> tuple[Any, Any]:
    """The namespace, if the stream has them, and the update."""
    match value:
        case {"ns": list(ns), "update": update} | {"type": "updates", "ns": list(ns), "data": update}:
            return ns, update
        case [list(ns), update] | [list(ns), "updates", update] if all(isinstance(each, str) for each in ns):
            return ns, update
        case ["updates", update]:
            return None, update
    return None, value


def _written(write: Any) -> list[Any]:
    """The messages among what a node wrote. A node that returns several commands writes a list."""
    found: list[Any] = []
    for each in write if isinstance(write, list) else [write]:
        if not isinstance(each, dict):
            continue
        for key, value in each.items():
            values = value if isinstance(value, list) else [value]
            if key == "messages" and values and values[0] in (*ROLES, *LANGCHAIN_TYPES):
                found.append(values)  # one pair of role and text
            elif (key == "messages" and value is not None) or any(map(could_be_message, values)):
                found += values
    return found


def could_be_update(value: Any) -> bool:
    """An update without messages looks like any object, and counts only within a stream."""
    update = _unwrapped(value)[1]
    return isinstance(update, dict) and all(isinstance(each, dict | list | None) for each in update.values())


def is_update(value: Any) -> bool:
    if not could_be_update(value):
        return False
    update = _unwrapped(value)[1]
    messages = (message for write in update.values() for message in _written(write))
    return update is not value or "__interrupt__" in update or any(map(is_message, messages))


def _identity(message: Dump) -> str:
    return as_text([message.get(key) for key in ("id", "type", "content", "tool_calls", "tool_call_id")])


class _Echoes:
    """A subgraph's node reports the subgraph's whole state, with all that the stream has already shown."""

    def __init__(self) -> None:
        self._history: list[str] = []
        self._where: dict[str, list[str]] = {}

    def new(self, messages: list[Dump], path: list[str]) -> list[Dump]:
        keys = [_identity(each) for each in messages]
        known = len(self._history)
        start = known if len(keys) > known and keys[:known] == self._history else 0
        fresh = []
        for key, message in zip(keys[start:], messages[start:], strict=True):
            if (first := self._where.get(key)) is not None:
                from_within = len(first) > len(path) and first[: len(path)] == path
                if from_within or (message.get("id") and len(messages) > 1):
                    continue
            self._where[key] = path
            self._history.append(key)
            fresh.append(message)
        return fresh


def stream(values: Sequence[Any]) -> Run:
    updates = [_unwrapped(value) for value in values]
    writes = [
        ([each.partition(":")[0] for each in ns or ()], node, [as_message(each) for each in _written(write)])
        for ns, update in updates
        for node, write in update.items()
        if not node.startswith("__")
    ]
    speakers = {name for path, node, messages in writes for name in (*path, node, *names_in(messages))}
    transcript, echoes = Transcript(speakers, has_names=True), _Echoes()
    for path, node, messages in writes:
        parent = "/".join(path) or None
        transcript.events.append(Step(name=node, parent=parent))
        fresh = echoes.new(messages, [*path, node])
        if fresh and fresh[0] is messages[0] and is_person(fresh[0]) and len(fresh) < len(messages):
            # The task is no node's update: it first shows in a state, ahead of the replies to it.
            count = len(transcript.events)
            transcript.add(entries(fresh.pop(0))[0])
            transcript.events = transcript.events[count:] + transcript.events[:count]
        for entry in (entry for message in fresh for entry in entries(message)):
            transcript.add(entry, path[-1] if path else node, parent)
    lacks: list[_Kind] = ["model_call", "approval"]
    if not any(ns for ns, _ in updates):  # what ran inside a node is not in the stream
        lacks += ["step", *TOOL_KINDS]
    if not any(messages for _, _, messages in writes):
        lacks = list(dict.fromkeys([*lacks, "message", *TOOL_KINDS]))
    stop = Stop(reason="needs_human" if "__interrupt__" in updates[-1][1] else "unknown")
    return transcript.run(framework="langgraph", lacks=lacks, stop=stop)
