"""Rules that compare or count many events: `count`, `distinct`, `agree`, `no_loop`."""

from collections.abc import Sequence

from rolecall._internal.contract.lookalikes import Key, Lookalikes, may_be_equal
from rolecall._internal.contract.rules.monitor import FindingsAndWarnings, Rule
from rolecall._internal.contract.selector import Selector
from rolecall._internal.contract.view import NOT_KEPT, UNSURE, YES, EventGroup, EventView, is_absent, items_of
from rolecall._internal.contract.where import identity
from rolecall._internal.values import as_text, excerpt
from rolecall.run import Run
from rolecall.verdict import Finding

_Keys = tuple[Key, Key]  # an event as it is counted, and as it is spelt


def _text_of(view: EventView) -> str | None:
    """What an event says, or None if the source did not keep it."""
    if view.kind == "tool_call":
        return None if view.event.arguments is None else identity(view.event.arguments)
    texts = view.texts()
    return None if texts is None else texts[0]


def _comparable(text: str, view: EventView) -> str:
    """Case and spacing aside."""
    return text if view.kind == "tool_call" else "".join(text.casefold().split())


class AtMost(Rule):
    holds_on_partial_runs = True
    remembered = ("count", "doubts", "doubt")

    def __init__(self, counted: Selector, most: int) -> None:
        self.counted, self.most = counted, most
        self.checked_kinds = self.observed_kinds = self.needed_kinds = counted.kinds
        self.title = f"the rule at most {most} of {counted}"

    def start(self, run: Run) -> None:
        self.count = self.doubts = 0
        self.doubt: EventView | None = None  # the first event that may or may not count
        self.has_counted = False  # in this Run

    def check(self, view: EventView) -> Finding | None:
        if (self.count + self.doubts < self.most and not self.gap) or not (answer := self.counted.match(view)):
            return None
        if self.count >= self.most and answer != UNSURE:
            what = f"{view.what} is over the limit of {self.most} for {self.counted}"
            return self.violation(what, view, value=self.count + 1)
        if self.doubt and self.doubt.index < 0 and not self.gap:  # the guard can know it now
            return self.not_kept(self.doubt)
        return self.unproven_if_gap(view)

    def observe(self, view: EventView) -> None:
        if answer := self.counted.match(view):
            self.has_counted = True
            if answer == UNSURE:
                self.doubts, self.doubt = self.doubts + 1, self.doubt or view
            else:
                self.count += 1

    def settle(self, run: Run) -> FindingsAndWarnings:
        if not (self.doubt and self.has_counted):
            return ()
        may_be_over = self.count <= self.most < self.count + self.doubts
        return [self.not_kept(self.doubt)] if may_be_over else ()


class AtLeast(Rule):
    remembered = ("count", "doubts", "doubt")
    needs_the_end = True

    def __init__(self, counted: Selector, least: int) -> None:
        self.counted, self.least = counted, least
        self.observed_kinds, self.needed_kinds = counted.proof_kinds, counted.needed_kinds
        self.title = f"the rule at least {least} of {counted}"

    def start(self, run: Run) -> None:
        self.count = self.doubts = 0
        self.doubt: EventView | None = None  # the first event that may or may not count

    def observe(self, view: EventView) -> None:
        if view.kind == "tool_result" and view.event.cached:  # the tool did not run
            return
        answer = self.counted.proof(view)
        self.count += answer == YES
        if answer == UNSURE:
            self.doubts, self.doubt = self.doubts + 1, self.doubt or view

    def settle(self, run: Run) -> FindingsAndWarnings:
        if self.count >= self.least:
            return ()
        if self.gap:
            return [self.unproven(self.gap)]
        if self.doubt and self.count + self.doubts >= self.least:
            return [self.not_kept(self.doubt)]
        ended = " and ended ok" if "tool_call" in self.counted.kinds else ""
        return [
            self.violation(f"{self.count} fit {self.counted}{ended}, but at least {self.least} must", value=self.count)
        ]

    def settle_unproven(self, gap: str) -> FindingsAndWarnings:
        return () if self.count >= self.least else super().settle_unproven(gap)


class Distinct(Rule):
    """Two of the items may not say the same. A single item is compared with itself."""

    holds_on_partial_runs = may_not_apply = True
    remembered = ("said", "lookalikes")

    def __init__(self, items: Sequence[Selector]) -> None:
        self.items = items
        self.checked_kinds = self.observed_kinds = self.needed_kinds = {kind for item in items for kind in item.kinds}
        self.title = f"the rule distinct {', '.join(map(str, items))}"

    def cares_about(self, group: EventGroup) -> bool:
        return any(item.may_fit(group) for item in self.items)

    def start(self, run: Run) -> None:
        self.said: dict[str, dict[int, tuple[EventView, int]]] = {}
        self.latest: tuple[EventView | None, list[tuple[int, int]]] = None, []  # `observe` asks what `check` just did
        self.lookalikes = Lookalikes()

    def _which(self, view: EventView) -> list[tuple[int, int]]:
        if self.latest[0] is not view:
            self.latest = view, [(n, answer) for n, item in enumerate(self.items) if (answer := item.match(view))]
        return self.latest[1]

    def check(self, view: EventView) -> Finding | None:
        for n, answer in self._which(view):
            if (text := _text_of(view)) is None:
                return self.not_kept(view)
            for other, (earlier, was) in self.said.get(_comparable(text, view), {}).items():
                if other != n or len(self.items) == 1:
                    what = f"{view.what} repeats {earlier.what_and_when}"
                    return self.violation(what, view, max(answer, was), view.values_at(()))
            for earlier in self.lookalikes.of([(text,)], view):
                if len(self.items) == 1 or any(item.match(earlier) for m, item in enumerate(self.items) if m != n):
                    return self.not_comparable(view)
        return self.unproven_if_gap(view) if self.gap and self._which(view) else None

    def observe(self, view: EventView) -> None:
        for n, answer in self._which(view):
            if (text := _text_of(view)) and (gist := _comparable(text, view)):
                if n not in (before := self.said.get(gist, {})):
                    self.said[gist] = before | {n: (view, answer)}
                self.lookalikes.add([(text,)], view)

    def settle(self, run: Run) -> FindingsAndWarnings:
        return () if self.said else [self.never_applied()]


class Agree(Rule):
    """Each sender's last word counts, so a reviewer may come round."""

    may_not_apply = needs_the_end = True
    remembered = ("last",)

    def __init__(self, items: Sequence[Selector], path: tuple[str, ...]) -> None:
        self.items, self.path, self.field = items, path, ".".join(path)
        self.observed_kinds = self.needed_kinds = {kind for item in items for kind in item.kinds}
        self.title = f"the rule agree {', '.join(map(str, items))} on {self.field}"

    def start(self, run: Run) -> None:
        self.last: dict[tuple[int, str | None], tuple[EventView, int]] = {}

    def observe(self, view: EventView) -> None:
        for n, item in enumerate(self.items):
            if answer := item.match(view):
                self.last[n, view.role] = view, answer

    def settle(self, run: Run) -> FindingsAndWarnings:
        if self.gap:
            yield self.unproven(self.gap)
        first = None
        for view, answer in sorted(self.last.values(), key=lambda entry: entry[0].index):
            value = view.get(self.path)
            if answer == UNSURE or value is NOT_KEPT:
                yield self.not_kept(view)
            elif any(map(is_absent, items_of(value))):
                yield self.violation(f"{view.what} has no {self.field} to agree on", view)
            elif first is None:
                first = view, value
            elif identity(value) == identity(first[1]):
                continue
            elif may_be_equal(identity(value), identity(first[1])):
                yield self.not_comparable(view)
            else:
                ours, theirs = excerpt(as_text(value)), excerpt(as_text(first[1]))
                what = f"{view.what} has {self.field} {ours}, but {first[0].what} has {theirs}"
                yield self.violation(what, view, value=value)
        if len(self.last) < 2:
            yield self.never_applied()


class NoLoop(Rule):
    checked_kinds = observed_kinds = needed_kinds = ("message", "tool_call")
    sees_denied_calls = True  # a model that keeps asking for what it is refused is in a loop too
    holds_on_partial_runs = True
    remembered = ("counts", "lookalikes")

    def __init__(self, times: int) -> None:
        self.times = times
        self.title = f"the rule no_loop {times}"

    def start(self, run: Run) -> None:
        self.counts: dict[Key, int] = {}
        self.lookalikes = Lookalikes()
        self.latest: tuple[EventView | None, _Keys | None] = None, None  # `observe` asks what `check` just did

    @staticmethod
    def _keys(view: EventView) -> _Keys | None:
        event, is_call = view.event, view.kind == "tool_call"
        if not (is_call or view.agent):
            return None
        who, text = (view.role, event.parent, view.kind, event.tool if is_call else event.recipient), _text_of(view)
        return (*who, text and _comparable(text, view)), (*who, text)

    def check(self, view: EventView) -> Finding | None:
        self.latest = view, (keys := self._keys(view))
        if keys is None:
            return None
        key, spelt = keys
        if (count := self.counts.get(key, 0) + 1) < self.times:
            may_be_loop = count + len(self.lookalikes.of([spelt], view)) >= self.times
            return self.not_comparable(view) if may_be_loop else self.unproven_if_gap(view)
        if key[-1] is None:
            return self.not_kept(view)
        what = f"{view.what} came {self.times} times, the same each time"
        return self.violation(what, view, value=view.values_at(()))

    def observe(self, view: EventView) -> None:
        keys = self.latest[1] if self.latest[0] is view else self._keys(view)
        if keys:
            key, spelt = keys
            self.counts[key] = self.counts.get(key, 0) + 1
            self.lookalikes.add([spelt], view)
