"""`order`: each item appears, and their first appearances come in that order."""

from collections.abc import Sequence
from math import inf

from rolecall._names import fold
from rolecall.contract._seen import UNSURE, YES, Listener, Seen, Sort
from rolecall.contract._selector import Selector
from rolecall.contract.rules._monitor import Monitor, Outcomes, finding
from rolecall.run import Run
from rolecall.verdict import Finding


class Order(Monitor):
    title = "the order"

    def __init__(self, items: Sequence[Selector]) -> None:
        self.items = items
        self.needs = self.objects = {kind for item in items for kind in item.needs}

    def start(self, run: Run) -> None:
        self.first: list[Seen | None] = [None] * len(self.items)
        self.places = [inf] * len(self.items)  # their indexes
        self.doubts: dict[int, Seen] = {}

    def listeners(self, sort: Sort) -> list[Listener]:
        """One for each item that such an event may be."""
        is_result = sort.kind == "tool_result"
        return [
            self._listener(n, item, is_result)
            for n, item in enumerate(self.items)
            if sort.kind in item.proof_kinds and item.may_fit(sort)
        ]

    def _listener(self, n: int, item: Selector, is_result: bool) -> Listener:
        of_call = is_result and "tool_call" in item.kinds

        def note(seen: Seen) -> None:
            # A call appears where it starts, since parallel calls end in any order.
            start = seen.call if is_result else seen
            if start.index < self.places[n]:
                # What `proof` would say of a call that ended ok, without its detour.
                answer = item.test(start) if of_call and seen.event.status == "ok" else item.proof(seen)
                if answer == YES:
                    self.first[n], self.places[n] = start, start.index
                elif answer == UNSURE:
                    self.doubts.setdefault(n, seen)

        return note

    def object_to(self, seen: Seen) -> Finding | None:
        """Once an item jumps the queue, the one that it passed can only be late or missing."""
        if seen.kind == "message" and seen.blank:
            return None
        due = None
        for item, first in zip(self.items, self.first, strict=True):
            if first is None and item.match(seen) == YES:
                if due:
                    return finding("order", f"{due} must precede {item}", seen)
            elif first is None and not any(item.match(call) for call in self.story.open_calls()):
                due = item
        return None

    def settle(self, run: Run) -> Outcomes:
        places = self.places
        return () if places[-1] != inf and places == sorted(places) and not self.doubts else self._faults()

    def _faults(self) -> Outcomes:
        early, place = None, -1
        for n, item in enumerate(self.items):
            if n in self.doubts:
                yield self.unkept(self.doubts[n])
            elif first := self.first[n]:
                if place > first.index:
                    yield finding("order", f"{early} must precede {item}", first)
                early, place = item, first.index
            elif item.spec.model_fields_set == {"type"}:
                missing = finding("missing_type", f"missing message type: {item}")
                if any(fold(name or "") == fold(str(item)) for pair in self.story.actors.items() for name in pair):
                    missing.detail = f"for the role, write {{from: {item}}}"
                yield missing
            else:
                ended = " and ended ok" if "tool_call" in item.kinds else ""
                yield finding("order", f"nothing fit {item}{ended}, but the order requires it")
