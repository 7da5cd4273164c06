"""What a try's process reports: what was asked and said, what the app compared that with, and what it then did."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from rolecall._internal.runtime.app_tools.unseen_span import NO_FUNCTION
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.runtime.team_map import TeamMap, declared_name
from rolecall._internal.samples import Path
from rolecall._internal.search.plan import Asker, Move


@dataclass
class Question:
    """An asker's first request."""

    prompt: str = ""  # without the made-up replies in it
    shape: Any = None  # the JSON Schema of the answer, whether it was sent as one or given in words
    is_enforced: bool = False  # the provider would see to it that the answer is JSON
    actions: list[Move] = field(default_factory=list)  # the calls and handoffs that it offers
    choices: list[str] = field(default_factory=list)  # the names that a manager picks from
    goes_to_code: bool = False  # a tool's result, which no model gets


class Said(NamedTuple):
    asker: Asker
    move: Move
    entry: str  # under which a script would list it
    at: int  # its place in the log
    request: str = ""  # a digest
    alarms: int = 0  # how often the request has a word such as "error"


class Happening(NamedTuple):
    """One entry of a try's log. A `branch` is the outcome of a condition in the app's own code."""

    kind: Literal["ask", "person", "step", "tool", "route", "branch", "end"]
    name: str
    detail: str = ""


CheckKind = Literal["word", "separator", "pattern", "entry", "number", "length", "parse_json", "parse_number", "key"]


class Check(NamedTuple):
    """The app has looked at a made-up answer."""

    site: Site
    said: Said
    path: Path  # to the field, in a structured answer
    kind: CheckKind
    wanted: Any
    subject: str  # the text that it looked at
    held: bool
    is_sure: bool  # False if we only guess that the subject came from that answer


class Loop(NamedTuple):
    """The loop at which a try was cut."""

    team: TeamMap | None  # None for a `while` of the app's own
    site: Site | None
    roles: tuple[str, ...]
    requests: int
    is_bounded: bool


@dataclass
class Trail:
    questions: dict[Asker, Question] = field(default_factory=dict)
    said: list[Said] = field(default_factory=list)
    log: list[Happening] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    maps: dict[tuple[str, ...], TeamMap] = field(default_factory=dict)
    starts: dict[tuple[str, ...], Site] = field(default_factory=dict)  # where each team was made, or else started
    stop_sites: dict[str, Site] = field(default_factory=dict)  # where each stop word was declared
    labels: dict[str, Site] = field(default_factory=dict)  # the texts that the app's functions returned as constants
    catches: list[tuple[int, Site]] = field(default_factory=list)  # each `except` that ran, with its place in the log
    has_handlers: bool = False  # the app has an `except`
    fields: dict[str, Site] = field(default_factory=dict)  # where each name that may be a verdict is read, or declared
    unasked: dict[str, None] = field(default_factory=dict)  # the offered tools that would have executed unseen
    loop: Loop | None = None
    is_idle: bool = False  # it was cut while it only waited, for a person or a request

    def declared_name(self, role: str) -> str:
        return declared_name(role, list(self.maps.values()))

    def notes(self) -> list[str]:
        return [f"no try asked for {tool}, which would have executed: it {NO_FUNCTION}" for tool in self.unasked]

    def answers(self, asker: Asker) -> list[Said]:
        return [each for each in self.said if each.asker == asker]
