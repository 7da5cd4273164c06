"""What the search reports."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from rolecall._internal.runtime.own_code import Site
from rolecall._internal.search.engine.plan import InputPoint
from rolecall._internal.search.engine.tries import Try


class Rule(NamedTuple):
    """A rule for a contract that forbids what a finding shows."""

    spec: dict[str, Any]
    must_pass: Callable[[Try], bool] = lambda each: True  # of the tries that ended well


class Endpoint(Enum):
    """Where text comes from or goes to, if that is no role."""

    INPUT = auto()
    HISTORY = auto()
    RESULT = auto()
    NOBODY = auto()


class MissingLink(NamedTuple):
    """A text that does not get from its source to its target. A `str` is the name of a role."""

    source: str | Endpoint
    target: str | Endpoint
    what: str


@dataclass(eq=False)
class SearchFinding:
    """A finding with the try that shows it. Reports take the `Finding` that `search.identity` makes of it."""

    code: str
    role: str
    message: str  # what was given or lost, and what the app then did
    site: Site | None
    fix: str
    shown_by: Try
    point: InputPoint | None = None  # of the answer that brings it about, or of the request that has it
    subject: Hashable = None  # what tells it from another of its code at the same line
    shows: Callable[[Try], object] | None = None  # whether another try has it too; see `is_shown_by`
    rule: Rule | None = None
    missing_links: tuple[MissingLink, ...] = ()  # for the picture of who gets whose text
    anchor: Site | None = None  # the line that tells it from others, if its `site` depends on the try

    @property
    def key(self) -> Hashable:
        """One weakness is one finding, whatever its message says."""
        site = self.anchor or self.site
        return self.code, site and site[:2], self.subject if site else self.subject or self.role

    def is_shown_by(self, each: Try) -> bool:
        """Unless the check says otherwise: the same is answered at its point, and the same follows."""
        if self.shows:
            return bool(self.shows(each))
        point, shown_by = self.point, self.shown_by
        if point and (each.plan.at(point) != shown_by.plan.at(point) or not each.first(point)):
            return False
        return _outcome(each, point) == _outcome(shown_by, point)


def _outcome(each: Try, point: InputPoint | None) -> object:
    crash = each.result.crash
    work = {event.name for event in each.work_after(point)} if point else each.roles
    return work, each.ends_as_done, crash and (crash.kind, crash.site)
