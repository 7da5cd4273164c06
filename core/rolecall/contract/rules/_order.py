"""`order`: each item appears, and their first appearances come in that order."""

from collections.abc import Sequence
from functools import lru_cache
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
        self.needs = self.objects = {kind for item in items for kind in item.needs}
        self.notes = {kind for item in items for kind in item.proof_kinds}
        # Most events can fit few of the items, and those are found by a look-up.
        self.candidates = lru_cache(1024)(
            lambda kind, name: [(n, item) for n, item in enumerate(items) if item.may_prove(kind, name)]
        )

    def start(self, run: Run) -> None:
        self.first: list[Seen | None] = [None] * len(self.items)
        self.doubts: dict[int, Seen] = {}

    def note(self, seen: Seen) -> None:
        kind, firsts = seen.kind, self.first
        if kind == "tool_result":  # a call appears where it starts, since parallel calls end in any order
            start, name = seen.call, seen.event.tool
        else:
            start, name = seen, seen.type if kind == "message" and not seen.maybe else None
        for n, item in self.candidates(kind, name):
            first = firsts[n]
            if first is None or start.index < first.index:
                answer = item.proof(seen)
                if answer == YES:
                    firsts[n] = start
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
            elif first is None and not any(item.match(call) for call in self.open_calls()):
                due = item
        return None

    def settle(self, run: Run) -> Outcomes:
        places = [first.index for first in self.first if first]
        if len(places) == len(self.items) and not self.doubts and places == sorted(places):
            return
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
