"""CrewAI's `output_log_file`, as JSON and as text. Every kickoff appends to it, and nothing marks where one starts."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from difflib import SequenceMatcher
from typing import Any

from rolecall._internal.readers import crewai
from rolecall._internal.readers.build import numbered
from rolecall._internal.readers.stream import Damage, Item
from rolecall.run import Message, Run, _AnyEvent

HEADER = re.compile(r'^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d): (?=task(?:_name)?=")')
PAUSE = 60  # seconds of silence, after which a task that starts belongs to another kickoff


@dataclass
class _LogEntry:
    line: int
    at: datetime
    name: str | None
    task: str
    agent: str
    started: bool
    output: str | None

    @property
    def key(self) -> str:
        return self.name or self.task


def is_entry(value: Any) -> bool:
    return isinstance(value, dict) and {"task", "agent", "status", "timestamp"} <= value.keys()


def _entry(line: int, value: Mapping[str, Any]) -> _LogEntry:
    if value["status"] not in ("started", "completed"):
        raise ValueError(f"unknown status {value['status']}")
    name, at = crewai.task_name(value.get("task_name"), value["task"]), datetime.fromisoformat(value["timestamp"])
    agent, started = crewai.role(value["agent"]), value["status"] == "started"
    return _LogEntry(line, at, name, str(value["task"]), agent, started, value.get("output"))


def from_json(values: Iterable[Mapping[str, Any]]) -> list[Run]:
    return [run for _, run in _runs([_entry(0, value) for value in values])]


def from_text(lines: Iterable[tuple[int, str]]) -> Iterator[Item]:
    chunks: list[tuple[int, str, list[str]]] = []
    for number, line in lines:
        if header := HEADER.match(line):
            chunks.append((number, header[1], [line[header.end() :]]))
        elif chunks:
            chunks[-1][2].append(line)
    entries = []
    for number, time, parts in chunks:
        try:
            entries.append(_entry(number, _fields("\n".join(parts).rstrip()) | {"timestamp": time}))
        except (KeyError, ValueError):
            yield number, Damage("this entry of a CrewAI log is cut short or damaged")
    yield from _runs(entries)


def _fields(text: str) -> dict[str, str]:
    """Nothing in the text form is escaped, so each value runs to the first place where the next key could start."""
    fields, (key, _, rest) = {}, text.removesuffix('"').partition('="')
    keys = ("task", "agent", "status", "output")  # `task_name` may come before them
    for following in keys[1:] if key == "task" else keys:
        fields[key], found, rest = rest.partition(f'", {following}="')
        key = following
        if not found:
            break
    else:
        fields[key] = rest
    return fields if text.endswith('"') else {}


def _runs(entries: list[_LogEntry]) -> Iterator[tuple[int, Run]]:
    first = _first_task(entries)
    kickoff: list[_LogEntry] = []
    begun: set[str] = set()
    under_way = 0
    for entry in entries:
        if entry.started and kickoff:
            paused = (entry.at - kickoff[-1].at).total_seconds() > PAUSE
            again = entry.key in begun or entry.key == first or (not under_way and _is_alike(kickoff[0], entry))
            if paused or again:
                yield kickoff[0].line, _run(kickoff)
                kickoff, begun, under_way = [], set(), 0
        kickoff.append(entry)
        begun.add(entry.key)
        under_way = under_way + 1 if entry.started else max(under_way - 1, 0)
    if kickoff:
        yield kickoff[0].line, _run(kickoff)


def _first_task(entries: list[_LogEntry]) -> str | None:
    """For a log that starts half way: the task that follows the one with which the log ends."""
    if not entries or entries[0].started or entries[-1].started:
        return None
    ends = (n for n, entry in enumerate(entries[:-1]) if entry.key == entries[-1].key and not entry.started)
    return next((entries[n + 1].key for n in ends), None)


def _is_alike(first: _LogEntry, entry: _LogEntry) -> bool:
    """The same unnamed task, with other inputs filled in."""
    if first.name or entry.name or first.agent != entry.agent or not first.started:
        return False
    return SequenceMatcher(None, first.task.split()[:200], entry.task.split()[:200]).ratio() >= 0.6


def _run(entries: list[_LogEntry]) -> Run:
    events: list[_AnyEvent] = []
    started, partial = set(), False
    for entry in entries:
        if entry.started:
            started.add(entry.key)
            message = crewai.dispatch("crew", entry.agent, entry.name, entry.task)
        else:
            partial = partial or entry.key not in started
            message = Message(sender=entry.agent, recipient="crew", task=entry.name, content=entry.output)
        message.at = entry.at
        events.append(message)
    return numbered(events, framework="crewai", lacks=["message", *crewai.LACKS] if partial else crewai.LACKS)
