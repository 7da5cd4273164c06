"""Rules that compare or count many events: `count`, `distinct`, `agree`, `no_loop`."""

from collections.abc import Hashable, Sequence

from rolecall._values import as_text, excerpt
from rolecall.contract._seen import GARBLED, MISSING, UNKEPT, UNSURE, YES, Seen, Sort
from rolecall.contract._selector import Selector
from rolecall.contract._where import identity
from rolecall.contract.rules._monitor import Outcomes, Rule
from rolecall.run import Run
from rolecall.verdict import Finding


def _gist(seen: Seen) -> str | None:
    """What an event says, case and spacing aside, or None if the source did not keep it."""
    event = seen.event
    if seen.kind == "tool_call":
        return None if event.arguments is None else identity(event.arguments)
    texts = seen.texts()
    return None if texts is None else "".join(texts[0].casefold().split())


class AtMost(Rule):
    forbids = True

    def __init__(self, counted: Selector, most: int) -> None:
        self.counted, self.most = counted, most
        self.judges = self.notes = self.needs = counted.kinds
        self.title = f"the rule at most {most} of {counted}"

    def start(self, run: Run) -> None:
        self.count = 0
        self.doubts: list[Seen] = []

    def judge(self, seen: Seen) -> Finding | None:
        if self.count < self.most or self.counted.match(seen) in (0, UNSURE):
            return None
        return self.broken(f"{seen.what} is over the limit of {self.most} for {self.counted}", seen)

    def note(self, seen: Seen) -> None:
        answer = self.counted.match(seen)
        if answer == UNSURE:
            self.doubts.append(seen)
        elif answer:
            self.count += 1

    def settle(self, run: Run) -> Outcomes:
        return [self.unkept(self.doubts[0])] if self.count <= self.most < self.count + len(self.doubts) else ()


class AtLeast(Rule):
    def __init__(self, counted: Selector, least: int) -> None:
        self.counted, self.least = counted, least
        self.notes, self.needs = counted.proof_kinds, counted.needs
        self.title = f"the rule at least {least} of {counted}"

    def start(self, run: Run) -> None:
        self.count = 0
        self.doubts: list[Seen] = []

    def note(self, seen: Seen) -> None:
        answer = self.counted.proof(seen)
        self.count += answer == YES
        if answer == UNSURE:
            self.doubts.append(seen)

    def settle(self, run: Run) -> Outcomes:
        if self.count >= self.least:
            return ()
        if self.count + len(self.doubts) >= self.least:
            return [self.unkept(self.doubts[0])]
        ended = " and ended ok" if "tool_call" in self.counted.kinds else ""
        return [self.broken(f"{self.count} fit {self.counted}{ended}, but at least {self.least} must")]

    def without(self, gap: str) -> Outcomes:
        return () if self.count >= self.least else super().without(gap)


class Distinct(Rule):
    """Two of the items may not say the same. A single item is compared with itself."""

    forbids = True

    def __init__(self, items: Sequence[Selector]) -> None:
        self.items = items
        self.judges = self.notes = self.needs = {kind for item in items for kind in item.kinds}
        self.title = f"the rule distinct {', '.join(map(str, items))}"

    def cares(self, sort: Sort) -> bool:
        return any(item.may_fit(sort) for item in self.items)

    def start(self, run: Run) -> None:
        self.said: dict[str, dict[int, tuple[Seen, int]]] = {}
        self.latest: tuple[Seen | None, list[tuple[int, int]]] = None, []  # `note` asks what `judge` just did

    def _which(self, seen: Seen) -> list[tuple[int, int]]:
        if self.latest[0] is not seen:
            self.latest = seen, [(n, answer) for n, item in enumerate(self.items) if (answer := item.match(seen))]
        return self.latest[1]

    def judge(self, seen: Seen) -> Finding | None:
        for n, answer in self._which(seen):
            if (gist := _gist(seen)) is None:
                return self.unkept(seen)
            for other, (earlier, was) in self.said.get(gist, {}).items():
                if other != n or len(self.items) == 1:
                    what = f"{seen.what} repeats {earlier.what} on turn {earlier.turn}"
                    return self.broken(what, seen, max(answer, was))
        return None

    def note(self, seen: Seen) -> None:
        for n, answer in self._which(seen):
            if gist := _gist(seen):
                self.said.setdefault(gist, {}).setdefault(n, (seen, answer))

    def settle(self, run: Run) -> Outcomes:
        return () if self.said else [self.idle()]


class Agree(Rule):
    """Each sender's last word counts, so a reviewer may come round."""

    def __init__(self, items: Sequence[Selector], path: tuple[str, ...]) -> None:
        self.items, self.path, self.field = items, path, ".".join(path)
        self.notes = self.needs = {kind for item in items for kind in item.kinds}
        self.title = f"the rule agree {', '.join(map(str, items))} on {self.field}"

    def start(self, run: Run) -> None:
        self.last: dict[tuple[int, str | None], tuple[Seen, int]] = {}

    def note(self, seen: Seen) -> None:
        for n, item in enumerate(self.items):
            if answer := item.match(seen):
                self.last[n, seen.role] = seen, answer

    def settle(self, run: Run) -> Outcomes:
        first = None
        for seen, answer in sorted(self.last.values(), key=lambda entry: entry[0].index):
            value = seen.get(self.path)
            if answer == UNSURE or value is UNKEPT:
                yield self.unkept(seen)
            elif value is MISSING or value is GARBLED or value is None:
                yield self.broken(f"{seen.what} has no {self.field} to agree on", seen)
            elif first is None:
                first = seen, value
            elif identity(value) != identity(first[1]):
                ours, theirs = excerpt(as_text(value)), excerpt(as_text(first[1]))
                yield self.broken(f"{seen.what} has {self.field} {ours}, but {first[0].what} has {theirs}", seen)
        if len(self.last) < 2:
            yield self.idle()


class NoLoop(Rule):
    judges = notes = needs = ("message", "tool_call")
    forbids = True

    def __init__(self, times: int) -> None:
        self.times = times
        self.title = f"the rule no_loop {times}"

    def start(self, run: Run) -> None:
        self.counts: dict[Hashable, int] = {}

    @staticmethod
    def _key(seen: Seen) -> tuple[str | None, ...] | None:
        event = seen.event
        if seen.kind == "tool_call":
            return seen.role, event.parent, "call", event.tool, _gist(seen)
        return (seen.role, event.parent, "message", event.recipient, _gist(seen)) if seen.agent else None

    def judge(self, seen: Seen) -> Finding | None:
        key = self._key(seen)
        if key is None or self.counts.get(key, 0) + 1 < self.times:
            return None
        if key[-1] is None:
            return self.unkept(seen)
        return self.broken(f"{seen.what} came {self.times} times, the same each time", seen)

    def note(self, seen: Seen) -> None:
        if key := self._key(seen):
            self.counts[key] = self.counts.get(key, 0) + 1
