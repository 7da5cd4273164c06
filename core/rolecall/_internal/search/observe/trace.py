"""What a try reports: what was asked and answered, where each text went, and what the app then did.

A set of sources is an `int` with one bit for each, and so is a set of lines. A request repeats all earlier turns, so
keeping its text would take memory that grows with the square of their number.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from rolecall._internal.runtime.app_tools.unseen_span import NO_FUNCTION
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.runtime.team_map import TeamMap, declared_name
from rolecall._internal.samples import Path
from rolecall._internal.search.engine.plan import InputPoint, Reply

Bits = int
TeamKey = tuple[str, ...]
# `given` is text that the app's own code starts a team with, and `input` is what the user gave.
SourceKind = Literal["input", "given", "reply", "result"]
# `stored` is added to a history, and `history` is what that held before, if it is a list.
SinkKind = Literal["request", "arguments", "shell", "python", "sql", "stored", "history", "result"]
# The names of a result's sinks. Each field of the last Run's state is one too, as `state.FIELD`.
OUTPUTS = ("printed", "written", "returned", "shown", "responded")
LAST_MESSAGE = "last message"


def positions(bits: Bits) -> Iterator[int]:
    return (position for position, digit in enumerate(reversed(f"{bits:b}")) if digit == "1")


class Source(NamedTuple):
    """The user's input, one reply or field, or one tool's result. One without a mark is matched as text."""

    kind: SourceKind
    name: str  # of the role or the tool, or of the team that was given it
    text: str
    has_mark: bool
    at: int  # its place among the events
    turn: int
    is_second_session: bool
    path: Path = ()
    behind: Bits = 0  # all that the model or the tool had to go on, directly or not


class Sink(NamedTuple):
    """A place that text has reached."""

    kind: SinkKind
    name: str  # of the role, the tool or the result
    sources: Bits
    lines: Bits
    at: int
    turn: int
    is_second_session: bool
    site: Site | None = None
    statement: str = ""  # the whole text, if it is run as code


@dataclass
class Question:
    """The first request at an input point."""

    prompt: str = ""  # without the made-up replies in it
    instructions: str = ""  # its system messages
    task: str = ""  # its last other message
    shape: Any = None  # the JSON Schema of the answer, whether it was sent as one or given in words
    is_enforced: bool = False  # the provider would see to it that the answer is JSON
    tools: dict[str, Any] = field(default_factory=dict)  # all that it offers, with their schemas
    peers: list[str] = field(default_factory=list)  # the names that it can hand off to, or choose from
    actions: list[Reply] = field(default_factory=list)  # the calls and handoffs that it offers
    choices: list[str] = field(default_factory=list)  # the names that a manager picks from
    callers: tuple[Site, ...] = ()  # the app's lines that led to it, the innermost first
    team: TeamKey | None = None  # the innermost
    steps: tuple[str, ...] = ()  # that it was asked under
    is_in_tool: bool = False  # or asked as a coworker
    own_reply: str | None = None  # of a role that asks no model
    offers_search: bool = False  # a search that the provider runs, whose sources no made-up reply has
    goes_to_code: bool = False  # a tool's result, which no model gets


class OfferedTool(NamedTuple):
    description: str
    parameters: Any  # a JSON Schema


class SentRequest(NamedTuple):
    """A model request, alike for every provider."""

    model: str | None  # None for a role that asks none
    url: str
    settings: dict[str, Any]
    instructions: str
    messages: tuple[str, ...]  # all the others
    tools: dict[str, OfferedTool]
    own_texts: dict[str, str] | None  # see `Caller.own_texts`

    @property
    def text(self) -> str:
        return "\n".join([self.instructions, *self.messages])


class RecordedReply(NamedTuple):
    point: InputPoint
    number: int  # at its point, as a schedule counts
    reply: Reply
    entry: str  # under which a script would list it
    at: int
    turn: int
    sources: Bits = 0  # its own texts
    request: Sink | None = None  # or a tool's arguments
    is_planned: bool = False
    sent: SentRequest | None = None  # only if the try keeps its requests, and only the first few of a point


class TraceEvent(NamedTuple):
    """A `branch` is the outcome of a condition in the app's own code."""

    kind: Literal["ask", "person", "approval", "input", "step", "tool", "route", "branch", "turn", "end"]
    name: str
    detail: str = ""


ComparisonKind = Literal[
    "word", "part", "ending", "separator", "pattern", "entry", "number", "length", "parse_json", "parse_number", "key"
]


class Comparison(NamedTuple):
    """The app has looked at an answer: whether it is a `word`, has a `part` or an `ending`, and so on."""

    site: Site
    answer: RecordedReply
    path: Path  # to the field, in a structured answer
    kind: ComparisonKind
    wanted: Any
    subject: str  # the text that it looked at
    held: bool
    is_sure: bool  # False if we only guess that the subject came from that answer


class Condition(NamedTuple):
    """The first time that a condition of the app's was tested after an answer."""

    at: int
    is_in_team: bool


class Catch(NamedTuple):
    """An `except` of the app's that ran."""

    at: int
    site: Site
    is_of_web_service: bool  # it caught a connection to one that was refused


class Loop(NamedTuple):
    """The loop at which a try was cut."""

    team: TeamMap | None  # None for a `while` of the app's own
    site: Site | None
    roles: tuple[str, ...]
    requests: int
    is_bounded: bool


@dataclass
class Trace:
    questions: dict[InputPoint, Question] = field(default_factory=dict)
    replies: list[RecordedReply] = field(default_factory=list)
    events: list[TraceEvent] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    sinks: list[Sink] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)  # of all sinks, each once, and without marks
    comparisons: list[Comparison] = field(default_factory=list)
    conditions: dict[tuple[str, int], Condition] = field(default_factory=dict)  # by file and line
    catches: list[Catch] = field(default_factory=list)
    labels: dict[str, Site] = field(default_factory=dict)  # the texts that the app's functions returned as constants
    maps: dict[TeamKey, TeamMap] = field(default_factory=dict)
    built: list[TeamMap] = field(default_factory=list)  # whether they started or not
    starts: dict[TeamKey, Site] = field(default_factory=dict)  # where the app's own code started each team
    files: dict[str, str | None] = field(default_factory=dict)  # the app's code, with the text of what is no file
    read_files: dict[str, None] = field(default_factory=dict)  # its other files, if the try keeps its requests
    unasked: dict[str, None] = field(default_factory=dict)  # the offered tools that would have executed unseen
    loop: Loop | None = None
    has_unread_result: bool = False  # the app has written a file in which marks cannot be found, such as a PDF
    # It was cut after its teams had ended: `waiting` for a person or a request, or `busy` with something else.
    lingered: Literal["waiting", "busy"] | None = None

    def declared_name(self, role: str) -> str:
        return declared_name(role, list(self.maps.values()))

    def notes(self) -> list[str]:
        tools, each = ", ".join(self.unasked), "it" if len(self.unasked) == 1 else "each"
        return [f"no try asked for {tools}, which would have executed: {each} {NO_FUNCTION}"] if tools else []

    def answers(self, point: InputPoint) -> list[RecordedReply]:
        return [each for each in self.replies if each.point == point]

    @property
    def model_replies(self) -> list[RecordedReply]:
        return [each for each in self.replies if each.point.kind == "model"]
