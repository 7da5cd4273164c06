"""`order`: each item appears, and their first appearances come in that order."""

from collections.abc import Sequence
from math import inf

from rolecall._internal.contract.rules.monitor import FindingsAndWarnings, Monitor
from rolecall._internal.contract.selector import Selector
from rolecall._internal.contract.view import UNSURE, YES, EventGroup, EventView, Listener
from rolecall._internal.names import fold
from rolecall.run import Run
from rolecall.verdict import Finding


class Order(Monitor):
    title = "the order"

    def __init__(self, items: Sequence[Selector]) -> None:
        self.items = items
        self.needed_kinds = self.guard_only_kinds = {kind for item in items for kind in item.needed_kinds}

    def start(self, run: Run) -> None:
        self.first: list[EventView | None] = [None] * len(self.items)
        self.places = [inf] * len(self.items)  # their indexes
        self.doubts: dict[int, EventView] = {}

    def listeners(self, group: EventGroup) -> list[Listener]:
        """One for each item that such an event may be."""
        is_result = group.kind == "tool_result"
        return [
            self._listener(n, item, is_result)
            for n, item in enumerate(self.items)
            if group.kind in item.proof_kinds and item.may_fit(group)
        ]

    def _listener(self, n: int, item: Selector, is_result: bool) -> Listener:
        of_call = is_result and "tool_call" in item.kinds

        def observe(view: EventView) -> None:
            # A call appears where it starts, since parallel calls end in any order.
            start = view.call if is_result else view
            if start.index < self.places[n]:
                # What `proof` would say of a call that ended ok, without its detour.
                answer = item.test(start) if of_call and view.event.status == "ok" else item.proof(view)
                if answer == YES:
                    self.first[n], self.places[n] = start, start.index
                elif answer == UNSURE:
                    self.doubts.setdefault(n, view)

        return observe

    def object_to(self, view: EventView) -> Finding | None:
        """Once an item jumps the queue, the one that it passed can only be late or missing."""
        if view.kind == "message" and view.blank:
            return None
        due = None
        for item, first in zip(self.items, self.first, strict=True):
            if first is None and item.match(view) == YES:
                if due:
                    return self.finding("order", f"{due} must precede {item}", view, within=item.place[1:])
            elif first is None and not any(item.match(call) for call in self.timeline.open_calls()):
                due = item
        return None

    def settle(self, run: Run) -> FindingsAndWarnings:
        places = self.places
        return () if places[-1] != inf and places == sorted(places) and not self.doubts else self._faults()

    def _faults(self) -> FindingsAndWarnings:
        early, place = None, -1
        for n, item in enumerate(self.items):
            if n in self.doubts:
                yield self.not_kept(self.doubts[n])
            elif first := self.first[n]:
                if place > first.index:
                    yield self.finding("order", f"{early} must precede {item}", first, within=(n,))
                early, place = item, first.index
            elif item.spec.model_fields_set == {"type"}:
                missing = self.finding("missing_type", f"missing message type: {item}", within=(n,))
                if any(fold(name or "") == fold(str(item)) for pair in self.timeline.actors.items() for name in pair):
                    missing.detail = f"for the role, write {{from: {item}}}"
                yield missing
            else:
                ended = " and ended ok" if "tool_call" in item.kinds else ""
                yield self.finding("order", f"nothing fit {item}{ended}, but the order requires it", within=(n,))
