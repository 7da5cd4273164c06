"""Rules about one event and what comes before or after it: `never` and `each`."""

from collections.abc import Sequence

from rolecall.contract._seen import GARBLED, MISSING, NO, ODD, UNKEPT, UNSURE, YES, Seen, Sort
from rolecall.contract._selector import Selector
from rolecall.contract._where import identity
from rolecall.contract.rules._monitor import Outcomes, Rule
from rolecall.run import Run
from rolecall.verdict import Finding

Paths = Sequence[tuple[str, ...]]


class Never(Rule):
    forbids = True

    def __init__(self, never: Selector, after: Selector | None) -> None:
        self.never, self.after = never, after
        self.judges = never.kinds
        self.notes = never.kinds | after.kinds if after else ()
        self.needs = {*self.judges, *self.notes}
        self.title = f"the rule never {never}" + (f" after {after}" if after else "")

    def cares(self, sort: Sort) -> bool:
        return self.never.may_fit(sort) or bool(self.after and self.after.may_fit(sort))

    def start(self, run: Run) -> None:
        self.trigger: Seen | None = None
        self.armed = NO if self.after else YES
        self.applied = False

    def judge(self, seen: Seen) -> Finding | None:
        answer = self.never.match(seen) if self.armed else NO
        if not answer:
            return None
        if self.armed == UNSURE and self.trigger:
            return self.unkept(self.trigger)
        since = f" after {self.trigger.what} on turn {self.trigger.turn}" if self.trigger else ""
        how = "has a value of the wrong type for" if answer == ODD else "fits"
        return self.broken(f"{seen.what} {how} {self.never}, which may never happen{since}", seen, answer)

    def note(self, seen: Seen) -> None:
        self.applied = self.applied or bool(self.never.match(seen))
        if self.after and self.armed != YES and (answer := self.after.match(seen)):
            self.armed, self.trigger = UNSURE if answer == UNSURE else YES, seen

    def settle(self, run: Run) -> Outcomes:
        return () if self.armed or self.applied else [self.idle()]


class _Each(Rule):
    def __init__(self, each: Selector, key: str, other: Selector, same: Paths = ()) -> None:
        self.each, self.other, self.same = each, other, same
        self.judges = each.kinds
        self.notes = self.needs = each.kinds | other.needs
        self.title = f"the rule each {each} {key} {other}"
        self.alike = f" with the same {', '.join('.'.join(path) for path in same)}" if same else ""

    def start(self, run: Run) -> None:
        self.applied = False

    def settle(self, run: Run) -> Outcomes:
        return () if self.applied else [self.idle()]

    def key(self, seen: Seen) -> object:
        """What `same` compares: a string, or else MISSING or UNKEPT, which equal nothing."""
        values = [seen.get(path) for path in self.same]
        if any(value is UNKEPT for value in values):
            return UNKEPT
        if any(value is MISSING or value is GARBLED or value is None for value in values):
            return MISSING
        return identity(values) if values else ""


class Must(_Each):
    forbids = True

    def __init__(self, each: Selector, must: Selector) -> None:
        super().__init__(each, "must", must)
        self.judges = self.notes = self.needs = must.kinds
        self.applies = each.match if must.kinds == each.kinds else each.at_result

    def judge(self, seen: Seen) -> Finding | None:
        applies = self.applies(seen)
        if not applies or (answer := self.other.test(seen)) == YES:
            return None
        why = "has a value of the wrong type for" if answer == ODD else "does not fit"
        return self.broken(f"{seen.what} {why} {self.other}", seen, max(applies, answer))

    def note(self, seen: Seen) -> None:
        self.applied = self.applied or bool(self.applies(seen))


class PrecededBy(_Each):
    def start(self, run: Run) -> None:
        super().start(run)
        self.proofs: set[object] = set()
        self.doubt: Seen | None = None

    def judge(self, seen: Seen) -> Finding | None:
        applies = self.each.match(seen)
        if not applies or (key := self.key(seen)) in self.proofs:
            return None
        if self.doubt:
            return self.unkept(self.doubt)
        what = f"{seen.what} was not preceded by {self.other}{self.alike}"
        return self.broken(what, seen, UNSURE if key is UNKEPT and self.proofs else applies)

    def note(self, seen: Seen) -> None:
        self.applied = self.applied or bool(self.each.match(seen))
        if (answer := self.other.proof(seen)) in (YES, UNSURE):
            key = self.key(seen)
            if answer == UNSURE or key is UNKEPT:
                self.doubt = self.doubt or seen
            elif key is not MISSING:
                self.proofs.add(key)


class FollowedBy(_Each):
    def start(self, run: Run) -> None:
        super().start(run)
        self.waiting: dict[object, list[tuple[Seen, int]]] = {}
        self.doubt: Seen | None = None

    def note(self, seen: Seen) -> None:
        if self.waiting and (answer := self.other.proof(seen)) in (YES, UNSURE):
            key = self.key(seen)
            if answer == UNSURE or key is UNKEPT:
                self.doubt = seen
            elif key is not MISSING:
                # A call follows only what came before its start.
                start = seen.call.index if seen.kind == "tool_result" else seen.index
                if rest := [entry for entry in self.waiting.pop(key, ()) if entry[0].index >= start]:
                    self.waiting[key] = rest
        if applies := self.each.match(seen):
            self.applied = True
            key = self.key(seen)
            self.waiting.setdefault(key, []).append((seen, UNSURE if key is UNKEPT else applies))

    def settle(self, run: Run) -> Outcomes:
        yield from super().settle(run)
        for entries in self.waiting.values():
            for seen, applies in entries:
                if self.doubt and self.doubt.index > seen.index:
                    yield self.unkept(self.doubt)
                else:
                    yield self.broken(f"{seen.what} was not followed by {self.other}{self.alike}", seen, applies)


class Next(_Each):
    """A dispatch that does not fit is passed over, so that one rule serves crews and group chats."""

    def __init__(self, each: Selector, key: str, other: Selector, same: Paths = ()) -> None:
        super().__init__(each, key, other)
        self.judges = other.kinds

    def start(self, run: Run) -> None:
        super().start(run)
        self.previous: tuple[Seen, int] | None = None

    def _answer(self, seen: Seen) -> int | None:
        if self.previous is None or seen.kind not in self.other.kinds:
            return None
        if seen.kind == "message" and seen.dispatch:
            return YES if self.other.match(seen) == YES else None
        return self.other.test(seen)

    def judge(self, seen: Seen) -> Finding | None:
        answer = self._answer(seen)
        if self.previous is None or answer is None or answer == YES:
            return None
        previous, applies = self.previous
        if applies == UNSURE:
            return self.unkept(previous)
        return self.broken(f"{seen.what} came next after {previous.what}, but {self.other} must", seen, answer)

    def note(self, seen: Seen) -> None:
        if self._answer(seen) is not None:
            self.previous = None
        if applies := self.each.match(seen):
            self.applied, self.previous = True, (seen, applies)
