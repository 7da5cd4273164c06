"""What a try is to say: the replies that differ from the script's, or from the made-up ones."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from rolecall._internal.samples import Path, leaves, with_value

LOOP_REQUESTS = 60  # a loop that is still going after this many is endless
MOST_TURNS = 3

ReplyKind = Literal["call", "handoff", "fail", "approval", "json", "say"]
_KINDS: tuple[ReplyKind, ...] = ("call", "handoff", "fail", "approval", "json", "say")


class InputPoint(NamedTuple):
    """Where an answer goes in. "A role's nth request" would not do, since frameworks retry and ask twice."""

    kind: Literal["model", "person", "approval", "tool", "input"]
    name: str
    topic: str = ""  # tells one role's different questions apart


INPUT = InputPoint("input", "user")  # what we start a team, a function, a web app or a page with


@dataclass(frozen=True)
class Reply:
    """One answer of a model, a person or a tool."""

    _json: str

    @staticmethod
    def of(**written: Any) -> "Reply":
        """From the keys that a script has."""
        return Reply(json.dumps(written, ensure_ascii=False))

    @cached_property
    def written(self) -> dict[str, Any]:
        return dict(json.loads(self._json))

    @cached_property
    def kind(self) -> ReplyKind:
        return next((kind for kind in _KINDS if kind in self.written), "say")

    @property
    def data(self) -> Any:
        return self.written.get(self.kind, "")

    @cached_property
    def text(self) -> str:
        return self.data if isinstance(self.data, str) else json.dumps(self.data, ensure_ascii=False)

    @property
    def tools(self) -> list[str]:
        """Those that it calls."""
        return [tool for call in self.written.get("call", ()) for tool in call]

    @cached_property
    def values(self) -> dict[Path, Any]:
        """All that the app may compare."""
        return dict(leaves(self.data)) if self.kind in ("say", "json") else {}

    @property
    def has_empty_list(self) -> bool:
        return [] in (self.data.values() if isinstance(self.data, dict) else [self.data])

    def replaced(self, old: str, new: str) -> "Reply":
        """In all its texts."""
        old, new = (json.dumps(each, ensure_ascii=False)[1:-1] for each in (old, new))
        return Reply(self._json.replace(old, new))

    def having(self, path: Path, value: Any) -> "Reply":
        if self.kind == "json":
            return Reply.of(json=with_value(self.data, path, value))
        return Reply.of(say=str(value))


OUTAGE, BLANK = Reply.of(fail=503), Reply.of(say="")
CUT_OFF = Reply.of(fail="truncated", say="This reply was cut")
REFUSAL = Reply.of(say="I'm sorry, but I can't help with that.")


class ReplySchedule(NamedTuple):
    """These replies take the place of one answer at a point. With `repeats`, the last takes that of all later ones."""

    point: InputPoint
    start: int  # the answer's number, from 0
    replies: tuple[Reply, ...]
    repeats: bool = False


@dataclass(frozen=True)
class Plan:
    schedules: tuple[ReplySchedule, ...] = ()
    turns: int = 1  # of the conversation, if the app takes several
    has_second_session: bool = False
    never_stops: tuple[str, ...] | None = None  # the key of a team whose stop word nobody says unless it is planned
    max_loop_requests: int = LOOP_REQUESTS
    script: str = ""  # in JSON, in the place of the job's: what the roles of another app have said
    repetition: int = 0  # tells a second run of the same plan from the first

    def at(self, point: InputPoint) -> list[ReplySchedule]:
        return [each for each in self.schedules if each.point == point]

    def replies_for(self, point: InputPoint, number: int) -> tuple[Reply, ...] | None:
        """What takes the place of that answer, if anything does. A schedule for it alone comes first."""
        own = [each for each in self.at(point) if each.start == number or (each.repeats and each.start < number)]
        if not own:
            return None
        chosen = max(own, key=lambda each: (not each.repeats, each.start))
        if not chosen.repeats:
            return chosen.replies
        return (chosen.replies[min(number - chosen.start, len(chosen.replies) - 1)],)

    def having(self, *added: ReplySchedule) -> "Plan":
        taken = {_slot(each) for each in added}
        return self.with_only([*(each for each in self.schedules if _slot(each) not in taken), *added])

    def with_only(self, schedules: Iterable[ReplySchedule]) -> "Plan":
        return replace(self, schedules=tuple(sorted(schedules, key=_slot)))

    def always(self, point: InputPoint, reply: Reply) -> "Plan":
        others = (each for each in self.schedules if each.point != point)
        return self.with_only([*others, ReplySchedule(point, 0, (reply,), repeats=True)])

    @property
    def size(self) -> int:
        """The smaller of two plans is the simpler."""
        return len(self.schedules) + self.turns - 1 + self.has_second_session


def _slot(schedule: ReplySchedule) -> tuple[InputPoint, int, bool]:
    return schedule.point, schedule.start, schedule.repeats
