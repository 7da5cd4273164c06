"""An event as the contract sees it."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC
from typing import Any

from msgspec import Struct

from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.names import BUILT_IN, COORDINATORS, fits, fold
from rolecall._internal.values import as_text, parse_json, parse_result, shorten

# What a test can say of an event. Both kinds of doubt count against the Run.
NO = 0
YES = 1
WRONG_TYPE = 2  # a value of the wrong type: it satisfies no `must` and escapes no `never`
UNSURE = 3  # the source did not keep what would decide it

MISSING: Any = object()
NOT_KEPT: Any = object()
GARBLED: Any = object()
_UNREAD: Any = object()
_WRAPPED_JSON = re.compile(r'\A\s*\{|```(?:json)?\s*\{\s*"')  # broken, or in a code fence


Test = Callable[["EventView"], int]
Listener = Callable[["EventView"], None]


class EventGroup:
    """Events of one kind, by one name, with one tool or type. What follows from those three is worked out once."""

    def __init__(
        self, kind: str, name: str | None, topic: str | None, role_names: RoleNames, alias: str | None = None
    ) -> None:
        self.kind = kind
        self.topic = topic  # the tool or type
        self.alias = alias  # the framework's own name for the tool
        self.name = name  # who did it, as the Run spells it
        self.role = None if name is None else role_names.resolve(name)  # and as the contract does
        folded = fold(name or "")
        self.agent = folded not in BUILT_IN  # not user, flow, crew or system
        self.coordinator = folded in COORDINATORS
        self.user = folded == "user"
        self.answers: dict[object, int] = {}  # what each selector's tests of names said
        self.labels: list[Any] = []  # the labels that such a message may get
        self.listeners: list[Listener] = []
        self.denial_listeners: list[Listener] = []  # those that are told of a denied call too
        self.takes_fast_path = False  # an agent's message that nothing labels or listens to

    def subscribe(self, listeners: list[Listener], with_denied_calls: bool) -> None:
        self.listeners += listeners
        if with_denied_calls:
            self.denial_listeners += listeners

    def is_of_tool(self, patterns: Iterable[str]) -> bool:
        return any(fits(pattern, name) for pattern in patterns for name in (self.topic, self.alias) if name is not None)


class EventView(Struct, eq=False):
    """What every monitor would otherwise work out for itself. A Struct, since it is made for every event.

    Monitors keep views, and a view's group leads back to them, so the garbage collector must track it.
    """

    event: Any
    group: EventGroup
    index: int  # below 0 in an earlier Run of the thread
    turn: int  # a message's own, or the one that is under way
    denied: bool = False  # of a call
    call: "EventView" = MISSING  # a result's
    # Messages
    blank: bool = False
    dispatch: bool = False
    is_task: bool = False  # the user's task, or a dispatch
    possible_labels: tuple[str, ...] = ()  # the labels that it could have, if its text had been kept
    parsed: Any = _UNREAD  # its data

    @property
    def kind(self) -> str:
        return self.group.kind

    @property
    def name(self) -> str | None:
        return self.group.name

    @property
    def role(self) -> str | None:
        return self.group.role

    @property
    def agent(self) -> bool:
        return self.group.agent

    @property
    def type(self) -> str | None:
        """A message's, stated or labelled."""
        return self.group.topic or None

    @property
    def who(self) -> str:
        name = (self.name or "an unnamed role").strip()
        return name if len(name) <= 80 else shorten(self.role or name)  # CrewAI's roles may be whole paragraphs

    @property
    def what(self) -> str:
        """The event as a noun phrase, for findings."""
        return self._noun if self.index >= 0 else f"{self._noun} earlier in the thread"

    @property
    def what_and_when(self) -> str:
        return f"{self._noun} on turn {self.turn}" if self.index >= 0 else self.what

    @property
    def _noun(self) -> str:
        event = self.event
        if self.kind == "message":
            return f"{self.who}'s {self.type or 'message'}"
        if self.kind in ("tool_call", "tool_result"):
            return f"{self.who}'s call of {event.tool}"
        if self.kind == "model_call":
            return f"{self.who}'s prompt"
        return f"the step {event.name}" if self.kind == "step" else f"the {self.kind.replace('_', ' ')}"

    @property
    def time(self) -> float | None:
        at = self.event.at
        return None if at is None else float((at if at.tzinfo else at.replace(tzinfo=UTC)).timestamp())

    @property
    def redacted(self) -> bool:
        return bool(self.event.redacted or (self.kind == "tool_result" and self.call.event.redacted))

    def texts(self) -> list[str] | None:
        """What `contains` and `matches` search, or None if the source did not keep it."""
        event = self.event
        if self.kind == "tool_call":
            return None if event.arguments is None else [*_strings(event.arguments), as_text(event.arguments)]
        if self.kind == "model_call":
            return None if event.prompt is None else [event.prompt]
        if self.kind == "step":
            return [event.name, event.branch or ""]
        content, data = getattr(event, "content", ""), getattr(event, "data", None)
        if data is not None:
            return [content or as_text(data), *_strings(data)]
        return None if content is None else [content]

    def data(self) -> Any:
        """Structured output or, without it, the content read as JSON."""
        if self.parsed is _UNREAD:
            self.parsed = self._read_data()
        return self.parsed

    def _read_data(self) -> Any:
        if (data := getattr(self.event, "data", None)) is not None:
            return data
        content = getattr(self.event, "content", "")
        if content is None:
            return NOT_KEPT
        data = (parse_result if self.kind == "tool_result" else parse_json)(content, MISSING)
        return GARBLED if data is MISSING and _WRAPPED_JSON.search(content) else data

    def values_at(self, paths: Sequence[tuple[str, ...]]) -> Any:
        """For a finding: the value at one path, those at several by their names, or with none what the event says."""
        if len(paths) == 1:
            return self.get(paths[0])
        if not paths:
            return self.event.arguments if self.kind == "tool_call" else getattr(self.event, "content", None)
        found = {".".join(path): self.get(path) for path in paths}
        return {name: known for name, value in found.items() if (known := known_part(value)) is not None}

    def get(self, path: tuple[str, ...]) -> Any:
        """The value at a dotted path, or MISSING, NOT_KEPT or GARBLED."""
        root = path[0]
        if root == "data":
            value = self.data()
        elif root in ("type", "label") and self.kind == "message":
            value = NOT_KEPT if self.possible_labels else self.type
        elif root == "accepted" and self.kind == "message" and self.event.accepted is None:
            value = self.get(("data", "accepted"))
        else:
            event = self.call.event if root == "arguments" and self.kind == "tool_result" else self.event
            value = getattr(event, root, MISSING)
            if value is None and root in ("arguments", "content", "status", "prompt"):
                return NOT_KEPT
            if root == "arguments" and isinstance(value, str) and len(path) > 1:
                return GARBLED
        return value if value is NOT_KEPT or value is GARBLED else dig(value, path[1:])


class Items(list[Any]):
    """The values at a path with `*`, one for each item. Some may be MISSING or GARBLED."""


def items_of(value: Any) -> list[Any]:
    return value if isinstance(value, Items) else [value]


def is_absent(value: Any) -> bool:
    return value is None or value is MISSING or value is GARBLED


def known_part(value: Any) -> Any:
    """Without MISSING, NOT_KEPT and GARBLED."""
    if isinstance(value, Items):
        return [item for item in value if known_part(item) is not None]
    return None if is_absent(value) or value is NOT_KEPT else value


def dig(value: Any, path: tuple[str, ...], start: int = 0) -> Any:
    for depth, part in enumerate(path[start:] if start else path, start):
        if part == "*" and isinstance(value, list):
            return Items(found for item in value for found in items_of(dig(item, path, depth + 1)))
        if isinstance(value, dict) and (part != "*" or part in value):
            value = value.get(part, MISSING)
        elif isinstance(value, list) and part.removeprefix("-").isdecimal():
            value = value[int(part)] if -len(value) <= int(part) < len(value) else MISSING
        elif isinstance(value, str) and value.startswith("[redacted-"):
            return value  # a sensitive field is redacted whole, with its parts
        else:
            return GARBLED if (depth or part == "*") and value is not None and value is not MISSING else MISSING
    return value


def _strings(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in _strings(item)]
    return [value] if isinstance(value, str) else []
