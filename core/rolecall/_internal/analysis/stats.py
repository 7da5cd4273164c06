"""What many stored Runs come to: how they ended, what failed, and what they cost."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from rolecall._internal.analysis.turns import Turn, judge_thread
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.model import PriceSpec
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.contract.rules.budget import cost
from rolecall._internal.store.filters import of_thread
from rolecall._internal.store.store import RunStore, Stored
from rolecall.run import ModelCall
from rolecall.verdict import Finding, Verdict, _broken_rules, _with_repeats

NOBODY = "(none)"


@dataclass
class Totals:
    runs: int = 0
    statuses: Counter[str] = field(default_factory=Counter)
    findings: Counter[str] = field(default_factory=Counter)  # in how many Runs
    tokens: int = 0
    usd: float = 0.0
    unpriced: int = 0  # model calls that `usd` leaves out

    def add(
        self, status: str, findings: Iterable[Finding], calls: Sequence[ModelCall], prices: Mapping[str, PriceSpec]
    ) -> None:
        self.runs += 1
        self.statuses[status] += 1
        self.findings.update(_broken_rules(findings))
        for call in calls:
            usd = cost(call, prices)
            self.tokens += (call.input_tokens or 0) + (call.output_tokens or 0)
            self.usd, self.unpriced = self.usd + (usd or 0), self.unpriced + (usd is None)

    def dump(self) -> dict[str, Any]:
        counted = {"statuses": dict(self.statuses.most_common()), "findings": dict(self.findings.most_common())}
        return vars(self) | counted | {"usd": round(self.usd, 9)}


class Stats:
    """With a contract, each finished Run is judged afresh. Without one, it keeps the verdict that it had."""

    def __init__(self, contract: Contract | None, by: str | None, store: RunStore, since: float | None = None) -> None:
        self.contract, self.by, self._store = contract, by, store
        # The times that it covers: from `since` until now, or else from the first Run to the last.
        self.period = None if since is None else (since, time.time())
        self._since = since
        self._of_turns: dict[str, Verdict] = {}  # by id, for the Runs still to come of the threads met so far
        self.scripted = 0  # Runs whose tokens and cost are estimates
        self.totals, self.groups = Totals(), dict[str, Totals]()
        self._role_names = contract._role_names if contract else RoleNames({})
        self._spellings: dict[str, str] = {}

    def add(self, stored: Stored) -> None:
        run, status, findings, prices = stored.run, stored.status, stored.findings, stored.prices
        if self.contract:
            prices = self.contract._spec.prices or prices
            if status not in ("waiting", "running", "interrupted"):
                verdict = self._judge(self.contract, stored)
                status, findings = verdict.status, verdict.findings
        calls = [event for event in run.events if isinstance(event, ModelCall)]
        self.scripted += bool(calls) and run.backend == "script"
        self.totals.add(status, findings, calls, prices)
        if self._since is None:
            first, last = self.period or (stored.stored, stored.stored)
            self.period = min(first, stored.stored), max(last, stored.stored)
        if self.by == "role":
            names = [getattr(each, "sender", None) or getattr(each, "role", None) for each in run.events]
            every = [
                each.model_copy(update={"repeats": ()})
                for each in _with_repeats(findings)
                if each.role or not each.repeats
            ]
            named = [*filter(None, names), *(each.role for each in every), *(each.role for each in calls)]
            for role in {self._role(name) for name in named}:
                own_findings = [each for each in every if self._role(each.role) == role]
                own_status = "pass" if status == "fail" and findings and not own_findings else status
                own_calls = [each for each in calls if self._role(each.role) == role]
                self.groups.setdefault(role, Totals()).add(own_status, own_findings, own_calls, prices)
        elif self.by:
            key = run.tenant if self.by == "tenant" else datetime.fromtimestamp(stored.stored, UTC).date().isoformat()
            self.groups.setdefault(key or NOBODY, Totals()).add(status, findings, calls, prices)

    def _judge(self, contract: Contract, stored: Stored) -> Verdict:
        """With all of its thread, also those Runs that a filter has left out."""
        if stored.turn and stored.run.id not in self._of_turns:
            found = (each for _, each in self._store.find(of_thread(stored.turn[0])) if isinstance(each, Stored))
            if turns := [Turn(each.as_read(), *each.turn) for each in found if each.turn]:
                self._of_turns |= zip((turn.run.id for turn in turns), judge_thread(contract, turns), strict=True)
        return self._of_turns.pop(stored.run.id) if stored.run.id in self._of_turns else contract._verdict(stored.run)

    def _role(self, name: str | None) -> str:
        """As the contract spells it, or else as it was first seen."""
        if not name:
            return NOBODY
        role = self._role_names.resolve(name)
        return role if role in self._role_names.roles else self._spellings.setdefault(role, name.strip())

    def in_order(self) -> list[tuple[str, Totals]]:
        """Days by their date, and roles and tenants by their failures."""
        by_name = sorted(self.groups.items(), key=lambda group: group[0])
        return by_name if self.by == "day" else sorted(by_name, key=lambda group: -group[1].statuses["fail"])

    def dump(self) -> dict[str, Any]:
        groups = {"by": {key: totals.dump() for key, totals in self.in_order()}} if self.by else {}
        return self.totals.dump() | groups
