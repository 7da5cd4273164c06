"""What every rule is: a monitor that takes events one at a time."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any, Self

from rolecall._internal.contract.selector import Selector
from rolecall._internal.contract.timeline import Timeline
from rolecall._internal.contract.view import NO, UNSURE, EventGroup, EventView, Listener, known_part
from rolecall._internal.document import Document
from rolecall._internal.names import fold
from rolecall._internal.values import as_text, excerpt
from rolecall._internal.yaml_files import Place
from rolecall.run import Run
from rolecall.verdict import Finding, _finding_id

FindingsAndWarnings = Iterable[Finding | str]  # a string is a warning
_Origin = tuple[str | None, str | None, str]
_MOST_ORIGINS = 1000
_LONGEST_VALUE = 300  # characters


class Monitor:
    """`__init__` takes the rule, and `start` makes the state for one Run."""

    checked_kinds: Collection[str] = ()  # go to `check`
    observed_kinds: Collection[str] = ()  # and then to `observe`
    guard_only_kinds: Collection[str] = ()  # go only to `object_to`
    needed_kinds: Collection[str] = ()  # the kinds that the source must show, or the rule is unproven
    sees_denied_calls = False  # whether a call that was turned down counts as one
    holds_on_partial_runs = False  # whether its findings stand even if the source shows only some of those events
    title = ""  # the rule in a few words
    document: Document  # the contract
    place: Place = ()  # of the rule in it
    key = ""  # what the ids of its findings are made from; it stays when the rule is moved or given a name

    per_thread = False  # it goes on from the earlier Runs of a thread
    remembered: tuple[str, ...] = ()  # the attributes that it takes over from those; see `layers.branch`
    needs_the_end = False  # a later Run of the thread can cure what its `settle` finds
    gap: str | None = None  # why it does not know all of those Runs

    timeline: Timeline
    report: Callable[[Finding], None]
    _origins: dict[tuple[str, str | None, Place], _Origin]

    def copy_for(self, timeline: Timeline, keep: Callable[["Monitor", Finding], None]) -> Self:
        """A copy for one engine."""
        twin = object.__new__(type(self))
        for name, value in vars(self).items():  # CPython reads the attributes of a `copy.copy` more slowly
            setattr(twin, name, value)
        twin.timeline, twin.report = timeline, partial(keep, twin)
        twin._origins = {}
        return twin

    def cares_about(self, group: EventGroup) -> bool:
        """False if no event of that group can matter to it, in any Run. It is then told of none."""
        return True

    def listeners(self, group: EventGroup) -> list[Listener]:
        is_checked = group.kind in self.checked_kinds and self.cares_about(group)
        return [self._check_and_report, *self.observers(group)] if is_checked else self.observers(group)

    def observers(self, group: EventGroup) -> list[Listener]:
        return [self.observe] if group.kind in self.observed_kinds and self.cares_about(group) else []

    @property
    def kinds_needed_of_earlier_runs(self) -> set[str]:
        return set(self.needed_kinds)

    def _check_and_report(self, view: EventView) -> None:
        if found := self.check(view):
            self.report(found)

    def start(self, run: Run) -> None:
        """Forgets the last Run."""

    def check(self, view: EventView) -> Finding | None:
        """A finding that no later event can cure. Must change nothing: the guard asks before a tool runs."""
        return None

    def object_to(self, view: EventView) -> Finding | None:
        """Why the guard should not let this event happen."""
        return self.check(view)

    def observe(self, view: EventView) -> None:
        """Remembers an event that did happen."""

    def settle(self, run: Run) -> FindingsAndWarnings:
        """The findings and warnings that only the end of the Run can show."""
        return ()

    def settle_unproven(self, gap: str) -> FindingsAndWarnings:
        """Takes the place of `settle` when the source lacks a kind of event that the rule needs."""
        return [self.unproven(gap)]

    def finding(
        self,
        code: str,
        message: str,
        view: EventView | None = None,
        *,
        rule: str | None = None,
        value: Any = None,
        role: str | None = None,
        detail: str | None = None,
        within: Place = (),
    ) -> Finding:
        """A message that quotes the Run needs a `rule` that does not. `within` leads from `place` to a nearer line."""
        turn = event = None
        if view is not None and view.index >= 0:
            turn = view.event.turn if view.group.kind == "message" and view.event.turn is not None else view.turn
            role, event = view.name, view.index
        role, where, id = self._origin(code, role, within)
        return Finding(
            code=code,
            message=message,
            turn=turn,
            role=role,
            rule=rule or message,
            where=where,
            value=None if value is None else _shown(value),
            id=id,
            event=event,
            detail=detail,
        )

    def _origin(self, code: str, name: str | None, within: Place) -> _Origin:
        """A finding's role, line and id, which come again and again."""
        if (origin := self._origins.get((code, name, within))) is None:
            role = name and self.timeline.role_names.as_declared(name)
            id = _finding_id(code, self.key, role and fold(role), *map(str, within))
            origin = role, self.document.where((*self.place, *within)), id
            if len(self._origins) < _MOST_ORIGINS:
                self._origins[code, name, within] = origin
        return origin

    def unproven(self, why: str, view: EventView | None = None) -> Finding:
        rule = f"cannot prove {self.title}"
        return self.finding("unproven", f"{rule}: {why}", view, rule=rule if view else None)

    def unproven_if_gap(self, view: EventView | None = None) -> Finding | None:
        return self.unproven(self.gap, view) if self.gap else None

    def not_kept(self, view: EventView) -> Finding:
        how = "part of it was redacted" if view.redacted else "the source did not keep enough of it"
        return self.unproven(f"it depends on {view.what}, and {how}", view)

    def not_comparable(self, view: EventView) -> Finding:
        return self.unproven(f"{view.what} is compared with a value that was not redacted under the same key", view)


class Rule(Monitor):
    """An entry of `rules`. Its name, if it has one, is its finding's message."""

    name: str | None = None
    may_not_apply = False  # and then it warns

    def violation(self, what: str, view: EventView | None = None, answer: int = NO, value: Any = None) -> Finding:
        if answer == UNSURE and view:
            return self.not_kept(view)
        if self.name:
            return self.finding("rule", self.name, view, value=value, detail=what)
        return self.finding("rule", what, view, rule=f"broke {self.title}", value=value)

    def never_applied(self) -> str:
        return f"{self.title} applied to no event"

    def warn_unless(self, has_applied: bool, subject: Selector) -> list[str]:
        """A rule has applied to a call that was refused, too: it may be why."""
        if has_applied:
            return []
        refused = (call for call in self.timeline.refusals if subject.may_fit(call.group))
        return [] if any(map(subject.match, refused)) else [self.never_applied()]


def _shown(value: Any) -> Any:
    """Cut, if it is long."""
    value = known_part(value)
    if value is None or isinstance(value, int | float):
        return value
    text = as_text(value)
    return value if len(text) <= _LONGEST_VALUE else excerpt(text, _LONGEST_VALUE)


def listed(names: Iterable[str], otherwise: str) -> str:
    return ", ".join(names) or otherwise
