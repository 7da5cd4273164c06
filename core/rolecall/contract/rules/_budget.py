"""Budgets, for the Run or for one role."""

from functools import lru_cache

from rolecall.contract._seen import Listener, Seen, Sort
from rolecall.contract.rules._monitor import Monitor, Outcomes, finding
from rolecall.run import ModelCall, Run
from rolecall.verdict import Finding

_SPENT_BY = {"turns": "message", "tool_calls": "tool_call"}  # the rest by model calls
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


class _Sum(_Budget):
    """Some events of one kind spend an amount each."""

    def __init__(self, measure: str, limit: float, role: str | None) -> None:
        super().__init__(measure, limit, role)
        self.judges = self.notes = self.needs = (_SPENT_BY.get(measure, "model_call"),)

    def cares(self, sort: Sort) -> bool:
        return (self.role is None or sort.role in (self.role, None)) and (sort.agent or self.measure != "turns")

    def is_own(self, sort: Sort) -> bool:
        return self.role is None or sort.role is not None

    def settle(self, run: Run) -> Outcomes:
        seen = self.doubt
        if seen is None or self.spent > self.limit:
            return ()
        if not self.is_own(seen.sort):
            return [self.unproven(f"the source does not say whose {seen.kind.replace('_', ' ')} this is", seen)]
        if tokens(seen.event) is None:
            return [self.unproven(f"the source has no token counts for {seen.who}'s model call", seen)]
        return [self.unproven(f"no price is known for {seen.event.model or 'a model without a name'}", seen)]


class Count(_Sum):
    def listeners(self, sort: Sort) -> list[Listener]:
        return [self.count if self.is_own(sort) else self.note] if super().listeners(sort) else []

    def judge(self, seen: Seen) -> Finding | None:
        return self.over(self.spent + 1, seen) if self.is_own(seen.sort) else None

    def count(self, seen: Seen) -> None:
        self.spent += 1
        if self.spent > self.limit and (found := self.over(self.spent, seen)):
            self.report(found)

    def note(self, seen: Seen) -> None:
        self.doubt = self.doubt or seen


class Spending(_Sum):
    def _amount(self, seen: Seen) -> float | None:
        return (tokens if self.measure == "tokens" else cost)(seen.event) if self.is_own(seen.sort) else None

    def judge(self, seen: Seen) -> Finding | None:
        amount = self._amount(seen)
        if amount is None and self.measure == "tokens" and self.is_own(seen.sort):
            amount = seen.event.input_tokens or seen.event.output_tokens  # half of the count may be enough
        return self.over(self.spent + amount, seen) if amount else None

    def note(self, seen: Seen) -> None:
        if (amount := self._amount(seen)) is None:
            self.doubt = self.doubt or seen
        else:
            self.spent += amount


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


BUDGETS: dict[str, type[_Budget]] = {
    **dict.fromkeys(("turns", "tool_calls", "model_calls"), Count),
    **dict.fromkeys(("tokens", "usd"), Spending),
    "seconds": Seconds,
}
