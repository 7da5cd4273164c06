"""Budgets, for the Run or for one role."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import get_args

from rolecall._internal.contract.model import PriceSpec
from rolecall._internal.contract.rules.monitor import FindingsAndWarnings, Monitor
from rolecall._internal.contract.view import EventGroup, EventView, Listener
from rolecall._internal.names import is_model
from rolecall.run import ModelCall, Run, _Kind
from rolecall.verdict import Finding

Prices = Mapping[str, PriceSpec]

_SPENT_BY = {"turns": "message", "tool_calls": "tool_call"}  # the rest by model calls


def tokens(call: ModelCall) -> int | None:
    return None if call.input_tokens is None or call.output_tokens is None else call.input_tokens + call.output_tokens


def cost(call: ModelCall, prices: Prices) -> float | None:
    """By the contract's price for its model, or else what the source says that it cost, or else by the list price."""
    if price := next((each for glob, each in prices.items() if call.model and is_model(glob, call.model)), None):
        if call.input_tokens is None or call.output_tokens is None:
            return None
        return (call.input_tokens * price.input + call.output_tokens * price.output) / 1e6
    if call.usd is not None or call.model is None or tokens(call) is None:
        return call.usd
    return _price(call.model, call.input_tokens, call.output_tokens)


def cost_of(run: Run, prices: Prices) -> float | None:
    """None if it has no model call, or one without a price."""
    costs = [cost(event, prices) for event in run.events if event.kind == "model_call"]
    return round(sum(filter(None, costs)), 9) if costs and None not in costs else None


@lru_cache(maxsize=4096)
def _price(model: str, input_tokens: int, output_tokens: int) -> float | None:
    """By the provider that the name suggests, or else the only one that lists it."""
    from genai_prices import Usage, calc_price
    from genai_prices.data_snapshot import get_snapshot

    usage, names = Usage(input_tokens=input_tokens, output_tokens=output_tokens), (model, model.rpartition("/")[2])
    for name in dict.fromkeys(names):
        with suppress(LookupError):
            return float(calc_price(usage, name).total_price)
    hosts = [each.id for each in get_snapshot().providers if any(listed.is_match(names[1]) for listed in each.models)]
    return float(calc_price(usage, names[1], provider_id=hosts[0]).total_price) if len(hosts) == 1 else None


class _Budget(Monitor):
    holds_on_partial_runs = True
    remembered = ("spent", "doubt")

    def __init__(self, measure: str, limit: float, role: str | None, prices: Prices, per_thread: bool) -> None:
        self.measure, self.limit, self.role, self.prices, self.per_thread = measure, limit, role, prices, per_thread
        owner = role or ("the thread" if per_thread else "the run")
        self.title = f"{owner}'s budget of {limit:,.10g} {measure.replace('_', ' ')}"
        if role and per_thread:
            self.title += " for the thread"

    def start(self, run: Run) -> None:
        self.spent: float = 0
        self.doubt: EventView | None = None

    def over(self, spent: float, view: EventView) -> Finding | None:
        if round(spent, 9) <= self.limit:
            return self.unproven_if_gap(view)
        detail = f"it reached {spent:,.6g} here"
        return self.finding("budget", f"{self.title} was exceeded", view, value=round(spent, 9), detail=detail)


class _PerEvent(_Budget):
    """Some events of one kind spend an amount each."""

    def __init__(self, measure: str, limit: float, role: str | None, prices: Prices, per_thread: bool) -> None:
        super().__init__(measure, limit, role, prices, per_thread)
        self.checked_kinds = self.observed_kinds = self.needed_kinds = (_SPENT_BY.get(measure, "model_call"),)

    def cares_about(self, group: EventGroup) -> bool:
        return (self.role is None or group.role in (self.role, None)) and (group.agent or self.measure != "turns")

    def is_own(self, group: EventGroup) -> bool:
        return self.role is None or group.role is not None

    def settle(self, run: Run) -> FindingsAndWarnings:
        return () if self.doubt is None or self.spent > self.limit else [self._uncounted(self.doubt)]

    def _uncounted(self, view: EventView) -> Finding:
        if not self.is_own(view.group):
            return self.unproven(f"the source does not say whose {view.kind.replace('_', ' ')} this is", view)
        if tokens(view.event) is None:
            return self.unproven(f"the source has no token counts for {view.who}'s model call", view)
        return self.unproven(
            f"no price is known for {view.event.model or 'a model without a name'}; see `prices`", view
        )


class EventCount(_PerEvent):
    def listeners(self, group: EventGroup) -> list[Listener]:
        return self.observers(group)

    def observers(self, group: EventGroup) -> list[Listener]:
        return [self.count if self.is_own(group) else self.observe] if super().observers(group) else []

    def check(self, view: EventView) -> Finding | None:
        return self.over(self.spent + 1, view) if self.is_own(view.group) else None

    def count(self, view: EventView) -> None:
        self.spent += 1
        if (self.spent > self.limit or self.gap) and (found := self.over(self.spent, view)):
            self.report(found)

    def observe(self, view: EventView) -> None:
        self.doubt = self.doubt or view


class Spending(_PerEvent):
    guard_only_kinds = ("model_call",)

    def object_to(self, view: EventView) -> Finding | None:
        """After a call that could not be counted, the budget would limit nothing."""
        return self._uncounted(self.doubt) if self.doubt else self.unproven_if_gap(view)

    def _amount(self, view: EventView) -> float | None:
        if not self.is_own(view.group):
            return None
        return tokens(view.event) if self.measure == "tokens" else cost(view.event, self.prices)

    def check(self, view: EventView) -> Finding | None:
        amount = self._amount(view)
        if amount is None and self.measure == "tokens" and self.is_own(view.group):
            amount = view.event.input_tokens or view.event.output_tokens  # half of the count may be enough
        return self.over(self.spent + amount, view) if amount else None

    def observe(self, view: EventView) -> None:
        if (amount := self._amount(view)) is None:
            self.doubt = self.doubt or view
        else:
            self.spent += amount


class Seconds(_Budget):
    """The Run's time goes from its first event to its last. A role's is the sum of its turns.

    A thread's is the sum of its Runs' times, without the pauses between them.
    """

    checked_kinds = observed_kinds = get_args(_Kind)

    def start(self, run: Run) -> None:
        super().start(run)
        self.began: float | None = None
        self.latest: float | None = None
        self.turns: dict[str | None, float] = {}  # the role's turns under way: parent -> counted up to

    def _more(self, view: EventView, now: float) -> float:
        if self.began is None or self.latest is None:
            return 0
        if self.role is None:
            return max(now - self.latest, self.began - now, 0)
        return max(now - self.turns.get(view.event.parent, self.latest), 0) if view.role == self.role else 0

    def check(self, view: EventView) -> Finding | None:
        now = view.time
        more = 0 if now is None else self._more(view, now)
        return self.over(self.spent + more, view) if more else None

    def observe(self, view: EventView) -> None:
        now = view.time
        if now is None:
            if view.kind == "message":
                self.doubt = self.doubt or view
            return
        self.spent += self._more(view, now)
        self.began = min(now, now if self.began is None else self.began)
        self.latest = max(now, now if self.latest is None else self.latest)
        if self.role and view.role == self.role:
            parent = view.event.parent
            self.turns[parent] = max(now, self.turns.get(parent, now))
            if view.kind == "message":
                del self.turns[parent]

    def settle(self, run: Run) -> FindingsAndWarnings:
        if self.spent <= self.limit and (self.doubt or self.began is None):
            return [self.unproven("the source does not have the time of every message")]
        return ()


BUDGETS: dict[str, type[_Budget]] = {
    **dict.fromkeys(("turns", "tool_calls", "model_calls"), EventCount),
    **dict.fromkeys(("tokens", "usd"), Spending),
    "seconds": Seconds,
}
