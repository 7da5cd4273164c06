"""Budgets, for the Run or for one role."""

from functools import lru_cache
from typing import Any

from rolecall.contract._seen import Seen
from rolecall.contract.rules._monitor import Monitor, Outcomes, finding
from rolecall.run import ModelCall, Run
from rolecall.verdict import Finding

_EVERY_KIND = ("message", "tool_call", "tool_result", "model_call", "approval", "step", "output")


def tokens(call: ModelCall) -> int | None:
    return None if call.input_tokens is None or call.output_tokens is None else call.input_tokens + call.output_tokens


def cost(call: ModelCall) -> float | None:
    """What the source says that a call cost, or else its list price."""
    if call.usd is not None or call.model is None or tokens(call) is None:
        return call.usd
    return _price(call.model, call.input_tokens, call.output_tokens)


@lru_cache(maxsize=4096)
def _price(model: str, input_tokens: int, output_tokens: int) -> float | None:
    from genai_prices import Usage, calc_price

    for name in dict.fromkeys((model, model.rpartition("/")[2])):
        try:
            return float(calc_price(Usage(input_tokens=input_tokens, output_tokens=output_tokens), name).total_price)
        except LookupError:
            continue
    return None


# measure -> the kind of event that spends it, and how much an event spends (None if that is not known)
_MEASURES: dict[str, tuple[str, Any]] = {
    "turns": ("message", lambda seen: int(seen.agent)),
    "tool_calls": ("tool_call", lambda seen: 1),
    "model_calls": ("model_call", lambda seen: 1),
    "tokens": ("model_call", lambda seen: tokens(seen.event)),
    "usd": ("model_call", lambda seen: cost(seen.event)),
}


class _Budget(Monitor):
    forbids = True

    def __init__(self, measure: str, limit: float, role: str | None) -> None:
        self.measure, self.limit, self.role = measure, limit, role
        self.title = f"{role or 'the run'}'s budget of {limit:,.10g} {measure.replace('_', ' ')}"

    def start(self, run: Run) -> None:
        self.spent: float = 0
        self.doubt: Seen | None = None

    def over(self, spent: float, seen: Seen) -> Finding | None:
        if round(spent, 9) <= self.limit:
            return None
        found = finding("budget", f"{self.title} was exceeded", seen)
        found.detail = f"it reached {spent:,.6g} here"
        return found


class Spending(_Budget):
    def __init__(self, measure: str, limit: float, role: str | None) -> None:
        super().__init__(measure, limit, role)
        kind, self.amount = _MEASURES[measure]
        self.judges = self.notes = self.needs = (kind,)
        self.counts = measure not in ("tokens", "usd")  # so no event spends more than 1

    def _spends(self, seen: Seen) -> float | None:
        if self.role is None or seen.role == self.role:
            return self.amount(seen)  # type: ignore[no-any-return]
        return None if seen.role is None else 0

    def judge(self, seen: Seen) -> Finding | None:
        if self.counts and self.spent + 1 <= self.limit:
            return None
        amount = self._spends(seen)
        if amount is None and self.measure == "tokens" and seen.role == (self.role or seen.role):
            amount = seen.event.input_tokens or seen.event.output_tokens  # half of the count may be enough
        return self.over(self.spent + amount, seen) if amount else None

    def note(self, seen: Seen) -> None:
        amount = self.amount(seen) if self.role is None else self._spends(seen)
        if amount is None:
            self.doubt = self.doubt or seen
        else:
            self.spent += amount

    def settle(self, run: Run) -> Outcomes:
        seen = self.doubt
        if seen is None or self.spent > self.limit:
            return ()
        if seen.role is None and self.role:
            return [self.unproven(f"the source does not say whose {seen.kind.replace('_', ' ')} this is", seen)]
        if tokens(seen.event) is None:
            return [self.unproven(f"the source has no token counts for {seen.who}'s model call", seen)]
        return [self.unproven(f"no price is known for {seen.event.model or 'a model without a name'}", seen)]


class Seconds(_Budget):
    """The Run's time goes from its first event to its last. A role's is the sum of its turns."""

    judges = notes = _EVERY_KIND

    def start(self, run: Run) -> None:
        super().start(run)
        self.began: float | None = None
        self.latest: float | None = None
        self.turns: dict[str | None, float] = {}  # the role's turns under way: parent -> counted up to

    def _more(self, seen: Seen, now: float) -> float:
        if self.began is None or self.latest is None:
            return 0
        if self.role is None:
            return max(now - self.latest, self.began - now, 0)
        return max(now - self.turns.get(seen.event.parent, self.latest), 0) if seen.role == self.role else 0

    def judge(self, seen: Seen) -> Finding | None:
        now = seen.time
        more = 0 if now is None else self._more(seen, now)
        return self.over(self.spent + more, seen) if more else None

    def note(self, seen: Seen) -> None:
        now = seen.time
        if now is None:
            if seen.kind == "message":
                self.doubt = self.doubt or seen
            return
        self.spent += self._more(seen, now)
        self.began = min(now, now if self.began is None else self.began)
        self.latest = max(now, now if self.latest is None else self.latest)
        if self.role and seen.role == self.role:
            parent = seen.event.parent
            self.turns[parent] = max(now, self.turns.get(parent, now))
            if seen.kind == "message":
                del self.turns[parent]

    def settle(self, run: Run) -> Outcomes:
        if self.spent <= self.limit and (self.doubt or self.began is None):
            return [self.unproven("the source does not have the time of every message")]
        return ()
