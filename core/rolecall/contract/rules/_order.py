"""`order`: each item appears, and their first appearances come in that order."""

from collections.abc import Sequence
from itertools import pairwise

from rolecall.contract._seen import UNSURE, YES, Seen
from rolecall.contract._selector import Selector
from rolecall.contract.rules._monitor import Monitor, Outcomes, finding
from rolecall.run import Run
from rolecall.verdict import Finding


class Order(Monitor):
    title = "the order"

    def __init__(self, items: Sequence[Selector]) -> None:
        self.items = items
        self.notes = self.needs = {kind for item in items for kind in item.needs}

    def start(self, run: Run) -> None:
        self.first: list[Seen | None] = [None] * len(self.items)
        self.doubts: dict[int, Seen] = {}
        self.running: dict[int, Seen] = {}

    def note(self, seen: Seen) -> None:
        if seen.kind == "tool_call":
            self.running[seen.index] = seen
            return
        # A call appears where it starts, since parallel calls end in any order.
        start = seen
        if seen.kind == "tool_result":
            start = seen.call
            self.running.pop(start.index, None)
        for n, item in enumerate(self.items):
            first = self.first[n]
            if first is None or start.index < first.index:
                answer = item.proof(seen)
                if answer == YES:
                    self.first[n] = start
                elif answer == UNSURE:
                    self.doubts.setdefault(n, seen)

    def object_to(self, seen: Seen) -> Finding | None:
        """Once an item jumps the queue, the one that it passed can only be late or missing."""
        if seen.kind == "message" and seen.blank:
            return None
        due = None
        for item, first in zip(self.items, self.first, strict=True):
            if first is None and item.match(seen) == YES:
                if due:
                    return finding("order", f"{due} must precede {item}", seen)
            elif first is None and not any(item.match(call) for call in self.running.values()):
                due = item
        return None

    def settle(self, run: Run) -> Outcomes:
        present = []
        for n, (item, first) in enumerate(zip(self.items, self.first, strict=True)):
            if n in self.doubts:
                yield self.unkept(self.doubts[n])
            elif first:
                present.append((item, first))
            elif item.spec.model_fields_set == {"type"}:
                yield finding("missing_type", f"missing message type: {item}")
            else:
                ended = " and ended ok" if "tool_call" in item.kinds else ""
                yield finding("order", f"nothing fit {item}{ended}, but the order requires it")
        for (early, one), (late, other) in pairwise(present):
            if one.index > other.index:
                yield finding("order", f"{early} must precede {late}", other)
