"""Rules about one event and what comes before or after it: `never` and `each`."""

from typing import Any

from rolecall._internal.contract.lookalikes import Lookalikes
from rolecall._internal.contract.rules.monitor import FindingsAndWarnings, Rule
from rolecall._internal.contract.same import Keys, without_tags
from rolecall._internal.contract.selector import Selector
from rolecall._internal.contract.view import GARBLED, NO, NOT_KEPT, UNSURE, WRONG_TYPE, YES, EventGroup, EventView
from rolecall.run import Run
from rolecall.verdict import Finding

Same = tuple[Keys, Keys]  # of the event that the rule is about, and of the other
_ANY_TWO: Same = Keys(), Keys()


class Never(Rule):
    holds_on_partial_runs = True

    def __init__(self, never: Selector, after: Selector | None) -> None:
        self.never, self.after, self.may_not_apply = never, after, after is not None
        self.checked_kinds = never.kinds
        self.observed_kinds = never.kinds | after.kinds if after else ()
        if after:
            self.per_thread, self.remembered = True, ("trigger", "triggered", "applied")
        self.needed_kinds = {*self.checked_kinds, *self.observed_kinds}
        self.title = f"the rule never {never}" + (f" after {after}" if after else "")

    def cares_about(self, group: EventGroup) -> bool:
        return self.never.may_fit(group) or bool(self.after and self.after.may_fit(group))

    def start(self, run: Run) -> None:
        self.trigger: EventView | None = None
        self.triggered = NO if self.after else YES
        self.applied = False

    def check(self, view: EventView) -> Finding | None:
        answer = self.never.match(view) if self.triggered or self.gap else NO
        if not answer:
            return None
        if not self.triggered:
            return self.unproven_if_gap(view)
        if self.triggered == UNSURE and self.trigger:
            return self.not_kept(self.trigger)
        since = f" after {self.trigger.what_and_when}" if self.trigger else ""
        how = "has a value of the wrong type for" if answer == WRONG_TYPE else "fits"
        what = f"{view.what} {how} {self.never}, which may never happen{since}"
        return self.violation(what, view, answer, self.never.value_in(view))

    def observe(self, view: EventView) -> None:
        self.applied = self.applied or bool(self.never.match(view))
        if self.after and self.triggered != YES and (answer := self.after.match(view)):
            self.triggered, self.trigger = UNSURE if answer == UNSURE else YES, view

    def settle(self, run: Run) -> FindingsAndWarnings:
        return self.warn_unless(bool(self.triggered or self.applied), self.never)


class NeverAfterSame(Never):
    """A value that cannot be read may be the same as any other."""

    def __init__(self, never: Selector, after: Selector, same: Same) -> None:
        super().__init__(never, after)
        self.earlier, (self.keys, self.earlier_keys) = after, same
        self.title += f" with the same {self.keys}"
        self.remembered = ("triggers", "redacted_triggers", "lookalikes", "keyless_trigger", "applied")

    def start(self, run: Run) -> None:
        super().start(run)
        self.triggers: dict[Any, tuple[EventView, int]] = {}
        self.redacted_triggers: dict[tuple[str, ...], None] = {}  # their keys, without the tags
        self.lookalikes = Lookalikes()
        self.keyless_trigger: EventView | None = None
        self.warnings: dict[Keys, str] = {}

    def check(self, view: EventView) -> Finding | None:
        found = self._check_against_triggers(view)
        return self.unproven_if_gap(view) if self.gap and not found and self.never.match(view) else found

    def _check_against_triggers(self, view: EventView) -> Finding | None:
        if not (self.triggers or self.keyless_trigger) or not (answer := self.never.match(view)):
            return None
        if self.keyless_trigger and self.keys.lacks(view):  # a typo must not switch the rule off
            return self.unproven(
                f"neither {view.what} nor {self.keyless_trigger.what} before it has such a value", view
            )
        if not (self.triggers and (keys := self.keys.of(view))):
            return None
        found = [self.triggers[key] for key in (*keys, GARBLED, NOT_KEPT) if key in self.triggers]
        if NOT_KEPT in keys or GARBLED in keys:
            answer = UNSURE if NOT_KEPT in keys else answer
            found.append(next(iter(self.triggers.values())))
        if not found:
            may_be_same = self.redacted_triggers and any(without_tags(key) in self.redacted_triggers for key in keys)
            if may_be_same:
                return self.not_kept(view)
            return self.not_comparable(view) if self.lookalikes.of(keys, view) else None
        trigger, was = min(found, key=lambda each: each[1])
        if was == UNSURE:
            return self.not_kept(trigger)
        is_readable = GARBLED not in keys and any(key in self.triggers for key in keys)
        alike = "with the same" if is_readable else "and one of the two has no readable"
        what = f"{view.what} may never happen after {trigger.what_and_when}, which fits {self.earlier}, "
        return self.violation(
            f"{what}{alike} {self.keys}{_values(self.keys, view)}", view, answer, self.keys.value_in(view)
        )

    def observe(self, view: EventView) -> None:
        if self.never.match(view):
            self._lacks(self.keys, view)
        if answer := self.earlier.match(view):
            if self._lacks(self.earlier_keys, view):
                self.keyless_trigger = self.keyless_trigger or view
            self.lookalikes.add(keys := self.earlier_keys.of(view), view)
            for key in keys:
                sureness = UNSURE if answer == UNSURE or key is NOT_KEPT else YES
                if key not in self.triggers or sureness < self.triggers[key][1]:
                    self.triggers[key] = view, sureness
                if view.redacted and (untagged := without_tags(key)):
                    self.redacted_triggers[untagged] = None

    def _lacks(self, keys: Keys, view: EventView) -> bool:
        self.applied = True
        if lacks := keys.lacks(view):
            self.warnings.setdefault(keys, f"{view.what} has no {keys}, so {self.title} passed it over")
        return lacks

    def settle(self, run: Run) -> FindingsAndWarnings:
        return [*super().settle(run), *self.warnings.values()]


def _values(keys: Keys, view: EventView) -> str:
    return f" ({shown})" if (shown := keys.shown(view)) else ""


class _Each(Rule):
    may_not_apply = True

    def __init__(self, each: Selector, key: str, other: Selector, same: Same = _ANY_TWO) -> None:
        self.each, self.other, (self.keys, self.other_keys) = each, other, same
        self.checked_kinds = each.kinds
        self.observed_kinds = self.needed_kinds = each.kinds | other.needed_kinds
        self.title = f"the rule each {each} {key} {other}"
        self.alike = f" with the same {self.keys}" if self.keys.paths else ""

    def start(self, run: Run) -> None:
        self.applied = False
        self.lookalikes = Lookalikes()  # of the other events

    def settle(self, run: Run) -> FindingsAndWarnings:
        return self.warn_unless(self.applied, self.each)

    def proven_keys(self, view: EventView) -> list[Any] | None:
        """The keys for which this is the other event, or None if that is in doubt."""
        if (answer := self.other.proof(view)) not in (YES, UNSURE):
            return []
        keys = self.other_keys.of(view)
        return None if answer == UNSURE or NOT_KEPT in keys else [key for key in keys if key is not GARBLED]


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
        return self.violation(f"{view.what} {why} {self.other}", view, max(applies, answer), self.other.value_in(view))

    def observe(self, view: EventView) -> None:
        self.applied = self.applied or bool(self.applies(view))


class PrecededBy(_Each):
    per_thread = True
    remembered = ("proofs", "doubt", "lookalikes", "applied")

    def start(self, run: Run) -> None:
        super().start(run)
        self.proofs: dict[object, None] = {}
        self.doubt: EventView | None = None

    def check(self, view: EventView) -> Finding | None:
        applies = self.each.match(view)
        if not applies or not self.proofs.keys().isdisjoint(keys := self.keys.of(view)):
            return None
        if self.gap:
            return self.unproven_if_gap(view)
        if self.doubt:
            return self.not_kept(self.doubt)
        if self.lookalikes.of(keys, view):
            return self.not_comparable(view)
        what = f"{view.what} was not preceded by {self.other}{self.alike}{_values(self.keys, view)}"
        return self.violation(
            what, view, UNSURE if NOT_KEPT in keys and self.proofs else applies, self.keys.value_in(view)
        )

    def observe(self, view: EventView) -> None:
        self.applied = self.applied or bool(self.each.match(view))
        if (keys := self.proven_keys(view)) is None:
            self.doubt = self.doubt or view
        elif keys:
            for key in keys:
                self.proofs[key] = None
            self.lookalikes.add(keys, view)


class _Waiting(dict[EventView, int]):
    """The events that have not been followed yet, each with how surely the rule applies to it."""

    def __init__(self) -> None:
        self.by_key: dict[Any, list[EventView]] = {}

    def branch(self) -> "_Waiting":
        """A copy, since events leave it again."""
        copy = _Waiting()
        copy.update(self)
        copy.by_key = {
            key: left for key, views in self.by_key.items() if (left := [each for each in views if each in self])
        }
        return copy


class FollowedBy(_Each):
    remembered = ("waiting", "doubt", "lookalikes", "applied")
    needs_the_end = True

    def start(self, run: Run) -> None:
        super().start(run)
        self.waiting = _Waiting()
        self.doubt: EventView | None = None

    def observe(self, view: EventView) -> None:
        keys = self.proven_keys(view) if self.waiting else []
        if keys is None:
            self.doubt = view
        elif keys:
            self.lookalikes.add(keys, view)
        start = view.call.index if view.kind == "tool_result" else view.index
        for key in keys or ():
            for earlier in self.waiting.by_key.pop(key, ()):
                if earlier.index < start:  # a call follows only what came before its start
                    self.waiting.pop(earlier, None)
                else:
                    self.waiting.by_key.setdefault(key, []).append(earlier)
        if applies := self.each.match(view):
            self.applied = True
            keys = self.keys.of(view)
            self.waiting[view] = UNSURE if NOT_KEPT in keys else applies
            for key in keys:
                self.waiting.by_key.setdefault(key, []).append(view)

    def settle(self, run: Run) -> FindingsAndWarnings:
        yield from super().settle(run)
        if self.gap:
            yield self.unproven(self.gap)
        for view, applies in self.waiting.items():
            if self.doubt and self.doubt.index > view.index:
                yield self.not_kept(self.doubt)
            elif any(other.index > view.index for other in self.lookalikes.of(self.keys.of(view), view)):
                yield self.not_comparable(view)
            else:
                what = f"{view.what} was not followed by {self.other}{self.alike}{_values(self.keys, view)}"
                yield self.violation(what, view, applies, self.keys.value_in(view))


class Next(_Each):
    """A dispatch that does not fit is passed over, so that one rule serves crews and group chats."""

    remembered = ("previous", "applied")

    def __init__(self, each: Selector, other: Selector) -> None:
        super().__init__(each, "next", other)
        self.checked_kinds = other.kinds

    def start(self, run: Run) -> None:
        super().start(run)
        self.previous: tuple[EventView, int] | None = None
        self.may_follow_gap = True  # until this Run has had an event that could come next

    def _answer(self, view: EventView) -> int | None:
        if not (self.previous or (self.gap and self.may_follow_gap)) or view.kind not in self.other.kinds:
            return None
        if view.kind == "message" and view.dispatch:
            return YES if self.other.match(view) == YES else None
        return self.other.test(view)

    def check(self, view: EventView) -> Finding | None:
        answer = self._answer(view)
        if answer is None or answer == YES:
            return None
        if self.previous is None:
            return self.unproven_if_gap(view)
        previous, applies = self.previous
        if applies == UNSURE:
            return self.not_kept(previous)
        return self.violation(
            f"{view.what} came next after {previous.what}, but {self.other} must",
            view,
            answer,
            self.other.value_in(view),
        )

    def observe(self, view: EventView) -> None:
        if self._answer(view) is not None:
            self.previous, self.may_follow_gap = None, False
        if applies := self.each.match(view):
            self.applied, self.previous = True, (view, applies)
