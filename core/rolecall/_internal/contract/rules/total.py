"""`sum`: a limit on a total."""

from decimal import Decimal
from typing import Any

from rolecall._internal.contract.rules.monitor import FindingsAndWarnings, Rule
from rolecall._internal.contract.same import FieldPath
from rolecall._internal.contract.selector import Selector
from rolecall._internal.contract.view import NOT_KEPT, UNSURE, EventGroup, EventView, is_absent, items_of
from rolecall._internal.contract.where import identity, is_number
from rolecall._internal.values import as_text, excerpt
from rolecall.redact import _has_placeholder
from rolecall.run import Run
from rolecall.verdict import Finding


class Sum(Rule):
    """A negative amount takes nothing off, or a model could make room with one."""

    holds_on_partial_runs = may_not_apply = per_thread = True
    remembered = ("total", "in_doubt", "doubt", "unread", "applied")

    def __init__(self, summed: Selector, path: FieldPath, most: float) -> None:
        self.summed, self.path, self.field, self.most = summed, path, ".".join(path), _exact(most)
        self.checked_kinds = self.observed_kinds = self.needed_kinds = summed.kinds
        self.limit = identity(most)
        self.title = f"the rule sum {self.field} of {summed} at most {self.limit}"

    def cares_about(self, group: EventGroup) -> bool:
        return self.summed.may_fit(group)

    def start(self, run: Run) -> None:
        self.total = self.in_doubt = Decimal(0)
        self.doubt: EventView | None = None  # the first event that may or may not count
        self.unread: EventView | None = None  # the first in an earlier Run whose amount is no number
        self.applied = False

    def _added_by(self, view: EventView) -> Decimal:
        return sum((_exact(each) for each in items_of(view.get(self.path)) if is_number(each) and each > 0), Decimal(0))

    def check(self, view: EventView) -> Finding | None:
        if not (applies := self.summed.match(view)):
            return None
        for value in items_of(view.get(self.path)):
            if value is NOT_KEPT or (isinstance(value, str) and _has_placeholder(value)):
                return self.not_kept(view)
            if not is_number(value):
                has = f"no {self.field}" if is_absent(value) else f'{self.field} "{excerpt(as_text(value))}"'
                return self.violation(f"{view.what} has {has}, where the sum needs a number", view, applies, value)
        added = self._added_by(view)
        if added and self.total + added > self.most:
            what = f"{view.what} adds {added:f} to {self.field}, which makes {self.total + added:f} in all"
            return self.violation(f"{what}, over the limit of {self.limit}", view, applies, view.get(self.path))
        if self.doubt and self.total + self.in_doubt + added > self.most:
            return self.not_kept(self.doubt)
        if added and self.unread:
            return self.unproven(f"the {self.field} of {self.unread.what} is not known", view)
        return self.unproven_if_gap(view) if added else None

    def observe(self, view: EventView) -> None:
        if applies := self.summed.match(view):
            self.applied = True
            added = self._added_by(view)
            if view.index < 0 and not all(map(is_number, items_of(view.get(self.path)))):
                self.unread = self.unread or view
            if applies == UNSURE:
                self.in_doubt, self.doubt = self.in_doubt + added, self.doubt or view
            else:
                self.total += added

    def settle(self, run: Run) -> FindingsAndWarnings:
        return self.warn_unless(self.applied, self.summed)


def _exact(number: Any) -> Decimal:
    """As it is written, so that 0.1 and 0.2 make 0.3."""
    return Decimal(repr(number))
