"""What every rule is: a monitor that takes events one at a time."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Self

from rolecall.contract._seen import UNSURE, Listener, Seen, Sort
from rolecall.contract._story import Story
from rolecall.run import Run
from rolecall.verdict import Finding

Outcomes = Iterable[Finding | str]  # a string is a warning


class Monitor:
    """`__init__` takes the rule, and `start` makes the state for one Run."""

    judges: Collection[str] = ()  # the kinds of event that go to `judge`
    notes: Collection[str] = ()  # and then to `note`
    objects: Collection[str] = ()  # further kinds that go to `object_to`
    needs: Collection[str] = ()  # the kinds that the source must show, or the rule is unproven
    forbids = False  # whether its findings stand even if the source shows only some of those events
    title = ""  # the rule in a few words

    story: Story
    report: Callable[[Finding], None]

    def following(self, story: Story, keep: Callable[["Monitor", Finding], None]) -> Self:
        """A copy for one engine."""
        twin = object.__new__(type(self))
        for name, value in vars(self).items():  # CPython reads the attributes of a `copy.copy` more slowly
            setattr(twin, name, value)
        twin.story, twin.report = story, partial(keep, twin)
        return twin

    def cares(self, sort: Sort) -> bool:
        """False if no event of that sort can matter to it, in any Run. It is then told of none."""
        return True

    def listeners(self, sort: Sort) -> list[Listener]:
        heard: list[Listener] = [self._judge_and_report] if sort.kind in self.judges else []
        if sort.kind in self.notes:
            heard.append(self.note)
        return heard if heard and self.cares(sort) else []

    def _judge_and_report(self, seen: Seen) -> None:
        if found := self.judge(seen):
            self.report(found)

    def start(self, run: Run) -> None:
        """Forgets the last Run."""

    def judge(self, seen: Seen) -> Finding | None:
        """A finding that no later event can cure. Must change nothing: the guard asks before a tool runs."""
        return None

    def object_to(self, seen: Seen) -> Finding | None:
        """Why the guard should not let this event happen."""
        return self.judge(seen)

    def note(self, seen: Seen) -> None:
        """Takes note of an event that did happen."""

    def settle(self, run: Run) -> Outcomes:
        """The findings and warnings that only the end of the Run can show."""
        return ()

    def without(self, gap: str) -> Outcomes:
        """Takes the place of `settle` when the source lacks a kind of event that the rule needs."""
        return [self.unproven(gap)]

    def unproven(self, why: str, seen: Seen | None = None) -> Finding:
        return finding("unproven", f"cannot prove {self.title}: {why}", seen)

    def unkept(self, seen: Seen) -> Finding:
        how = "part of it was redacted" if seen.redacted else "the source did not keep enough of it"
        return self.unproven(f"it depends on {seen.what}, and {how}", seen)


class Rule(Monitor):
    """An entry of `rules`. Its name, if it has one, is its finding's message."""

    name: str | None = None

    def broken(self, what: str, seen: Seen | None = None, answer: int = 0) -> Finding:
        if answer == UNSURE and seen:
            return self.unkept(seen)
        found = finding("rule", self.name or what, seen)
        found.detail = what if self.name else None
        return found

    def idle(self) -> str:
        return f"{self.title} applied to no event"


def finding(code: str, message: str, seen: Seen | None = None) -> Finding:
    if seen is None:
        return Finding(code=code, message=message)
    turn = seen.event.turn if seen.sort.kind == "message" and seen.event.turn is not None else seen.turn
    return Finding(code=code, message=message, turn=turn, role=seen.name, event=seen.index)


def listed(names: Iterable[str], otherwise: str) -> str:
    return ", ".join(names) or otherwise
