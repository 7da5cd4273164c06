"""Rules about one event and what comes before or after it: `never` and `each`."""

from collections.abc import Sequence

from rolecall._internal.contract.rules.monitor import FindingsAndWarnings, Rule
from rolecall._internal.contract.selector import Selector
from rolecall._internal.contract.view import (
    GARBLED,
    MISSING,
    NO,
    NOT_KEPT,
    UNSURE,
    WRONG_TYPE,
    YES,
    EventGroup,
    EventView,
)
from rolecall._internal.contract.where import identity
from rolecall.run import Run
from rolecall.verdict import Finding

Paths = Sequence[tuple[str, ...]]


class Never(Rule):
    holds_on_partial_runs = True

    def __init__(self, never: Selector, after: Selector | None) -> None:
        self.never, self.after, self.may_not_apply = never, after, after is not None
        self.checked_kinds = never.kinds
        self.observed_kinds = never.kinds | after.kinds if after else ()
        self.needed_kinds = {*self.checked_kinds, *self.observed_kinds}
        self.title = f"the rule never {never}" + (f" after {after}" if after else "")

    def cares_about(self, group: EventGroup) -> bool:
        return self.never.may_fit(group) or bool(self.after and self.after.may_fit(group))

    def start(self, run: Run) -> None:
        self.trigger: EventView | None = None
        self.triggered = NO if self.after else YES
        self.applied = False

    def check(self, view: EventView) -> Finding | None:
        answer = self.never.match(view) if self.triggered else NO
        if not answer:
            return None
        if self.triggered == UNSURE and self.trigger:
            return self.not_kept(self.trigger)
        since = f" after {self.trigger.what} on turn {self.trigger.turn}" if self.trigger else ""
        how = "has a value of the wrong type for" if answer == WRONG_TYPE else "fits"
        return self.violation(f"{view.what} {how} {self.never}, which may never happen{since}", view, answer)

    def observe(self, view: EventView) -> None:
        self.applied = self.applied or bool(self.never.match(view))
        if self.after and self.triggered != YES and (answer := self.after.match(view)):
            self.triggered, self.trigger = UNSURE if answer == UNSURE else YES, view

    def settle(self, run: Run) -> FindingsAndWarnings:
        return () if self.triggered or self.applied else [self.never_applied()]


class _Each(Rule):
    may_not_apply = True

    def __init__(self, each: Selector, key: str, other: Selector, same: Paths = ()) -> None:
        self.each, self.other, self.same = each, other, same
        self.checked_kinds = each.kinds
        self.observed_kinds = self.needed_kinds = each.kinds | other.needed_kinds
        self.title = f"the rule each {each} {key} {other}"
        self.alike = f" with the same {', '.join('.'.join(path) for path in same)}" if same else ""

    def start(self, run: Run) -> None:
        self.applied = False

    def settle(self, run: Run) -> FindingsAndWarnings:
        return () if self.applied else [self.never_applied()]

    def key(self, view: EventView) -> object:
        """What `same` compares: a string, or else MISSING or UNKEPT, which equal nothing."""
        values = [view.get(path) for path in self.same]
        if any(value is NOT_KEPT for value in values):
            return NOT_KEPT
        if any(value is MISSING or value is GARBLED or value is None for value in values):
            return MISSING
        return identity(values) if values else ""


class Must(_Each):
    holds_on_partial_runs = True

    def __init__(self, each: Selector, must: Selector) -> None:
        super().__init__(each, "must", must)
        self.checked_kinds = self.observed_kinds = self.needed_kinds = must.kinds
        self.applies = each.match if must.kinds == each.kinds else each.at_result

    def check(self, view: EventView) -> Finding | None:
        applies = self.applies(view)
        if not applies or (answer := self.other.test(view)) == YES:
            return None
        why = "has a value of the wrong type for" if answer == WRONG_TYPE else "does not fit"
        return self.violation(f"{view.what} {why} {self.other}", view, max(applies, answer))

    def observe(self, view: EventView) -> None:
        self.applied = self.applied or bool(self.applies(view))


class PrecededBy(_Each):
    def start(self, run: Run) -> None:
        super().start(run)
        self.proofs: set[object] = set()
        self.doubt: EventView | None = None

    def check(self, view: EventView) -> Finding | None:
        applies = self.each.match(view)
        if not applies or (key := self.key(view)) in self.proofs:
            return None
        if self.doubt:
            return self.not_kept(self.doubt)
        what = f"{view.what} was not preceded by {self.other}{self.alike}"
        return self.violation(what, view, UNSURE if key is NOT_KEPT and self.proofs else applies)

    def observe(self, view: EventView) -> None:
        self.applied = self.applied or bool(self.each.match(view))
        if (answer := self.other.proof(view)) in (YES, UNSURE):
            key = self.key(view)
            if answer == UNSURE or key is NOT_KEPT:
                self.doubt = self.doubt or view
            elif key is not MISSING:
                self.proofs.add(key)


class FollowedBy(_Each):
    def start(self, run: Run) -> None:
        super().start(run)
        self.waiting: dict[object, list[tuple[EventView, int]]] = {}
        self.doubt: EventView | None = None

    def observe(self, view: EventView) -> None:
        if self.waiting and (answer := self.other.proof(view)) in (YES, UNSURE):
            key = self.key(view)
            if answer == UNSURE or key is NOT_KEPT:
                self.doubt = view
            elif key is not MISSING:
                # A call follows only what came before its start.
                start = view.call.index if view.kind == "tool_result" else view.index
                if rest := [entry for entry in self.waiting.pop(key, ()) if entry[0].index >= start]:
                    self.waiting[key] = rest
        if applies := self.each.match(view):
            self.applied = True
            key = self.key(view)
            self.waiting.setdefault(key, []).append((view, UNSURE if key is NOT_KEPT else applies))

    def settle(self, run: Run) -> FindingsAndWarnings:
        yield from super().settle(run)
        for entries in self.waiting.values():
            for view, applies in entries:
                if self.doubt and self.doubt.index > view.index:
                    yield self.not_kept(self.doubt)
                else:
                    yield self.violation(f"{view.what} was not followed by {self.other}{self.alike}", view, applies)


class Next(_Each):
    """A dispatch that does not fit is passed over, so that one rule serves crews and group chats."""

    def __init__(self, each: Selector, key: str, other: Selector, same: Paths = ()) -> None:
        super().__init__(each, key, other)
        self.checked_kinds = other.kinds

    def start(self, run: Run) -> None:
        super().start(run)
        self.previous: tuple[EventView, int] | None = None

    def _answer(self, view: EventView) -> int | None:
        if self.previous is None or view.kind not in self.other.kinds:
            return None
        if view.kind == "message" and view.dispatch:
            return YES if self.other.match(view) == YES else None
        return self.other.test(view)

    def check(self, view: EventView) -> Finding | None:
        answer = self._answer(view)
        if self.previous is None or answer is None or answer == YES:
            return None
        previous, applies = self.previous
        if applies == UNSURE:
            return self.not_kept(previous)
        return self.violation(f"{view.what} came next after {previous.what}, but {self.other} must", view, answer)

    def observe(self, view: EventView) -> None:
        if self._answer(view) is not None:
            self.previous = None
        if applies := self.each.match(view):
            self.applied, self.previous = True, (view, applies)
