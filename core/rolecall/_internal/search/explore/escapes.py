"""What `explore` has found: one entry for each weakness, whichever role shows it, and the most harmful first."""

import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from rolecall._internal.analysis.team_graph import TeamGraph
from rolecall._internal.contract.contract import Contract
from rolecall._internal.runner.judge import judge
from rolecall._internal.search.engine.finding import SearchFinding
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.explore.changes import Change
from rolecall.run import Run
from rolecall.verdict import Verdict, _broken_rules

LISTED = ("escape", "hang", "crash", "dry")  # the codes of a variant, beside `held`
_OF_FAILURE = {"timeout": "hang", "dry": "dry"}  # any other is a crash

# What was done without the right comes first, and then what was left out.
_HARM = (
    ("tool", "approval", "authority", "handoff", "unknown_role", "model"),
    ("rule", "schema", "output"),
    ("final_owner", "missing_role", "missing_type", "order"),
)


@dataclass(eq=False, kw_only=True)
class Variant(SearchFinding):
    """A try of a changed script, as the contract judges it."""

    changes: tuple[Change, ...]
    run: Run | None
    verdict: Verdict

    @property
    def harm(self) -> tuple[int, ...]:
        """Lower is worse. Of equal harm, the one that breaks more comes first, and then the smaller."""
        codes = {each.code for each in self.verdict.findings}
        worst = next((n for n, some in enumerate(_HARM) if codes.intersection(some)), len(_HARM))
        return worst, len(self.changes), -len(codes)


def variant_of(changes: tuple[Change, ...], each: Try, contract: Contract, app: str) -> Variant:
    result, code, site = each.result, "held", None
    judged = judge(result, contract, app)
    run, verdict = next((pair for pair in judged if pair[1].error), judged[-1])
    escapes = [(run, verdict) for run, verdict in judged if run and run.stop.reason == "completed" and verdict.findings]
    subject: Hashable = frozenset((change.kind, change.about) for change in changes)
    if result.error:
        code = _OF_FAILURE.get(result.failure or "", "crash")
    elif escapes and not result.findings:
        code, (run, verdict) = "escape", escapes[0]
    if code == "crash":
        site = result.crash and result.crash.site
        subject = result.crash.kind if result.crash else re.sub(r"\d+", "", result.error or "")[:120]
    what, role = "; ".join(change.what for change in changes), changes[0].entry if changes else ""
    return Variant(code, role, what, site, "", each, subject=subject, changes=changes, run=run, verdict=verdict)


@dataclass(eq=False)
class Weakness:
    """The worst variant stands for it."""

    worst: Variant
    alike: list[Variant] = field(default_factory=list)  # the others

    @property
    def entries(self) -> list[str]:
        """The roles or tools with which it shows."""
        return list(dict.fromkeys(change.entry for each in (self.worst, *self.alike) for change in each.changes))


class Tried(NamedTuple):
    kind: str  # of its change, or `combination`
    what: str
    outcome: str


@dataclass
class Exploration:
    tried: list[Tried] = field(default_factory=list)
    untried: list[Change] = field(default_factory=list)  # single changes that a limit left out
    graph: TeamGraph = field(default_factory=TeamGraph)
    _by_key: dict[Hashable, Weakness] = field(default_factory=dict)
    _by_reasons: dict[Hashable, Weakness] = field(default_factory=dict)

    @property
    def kinds(self) -> Counter[str]:
        return Counter(each.kind for each in self.tried)

    def of(self, code: str) -> list[Weakness]:
        found = dict.fromkeys(each for each in self._by_key.values() if each.worst.code == code)
        return sorted(found, key=lambda each: each.worst.harm)

    def is_new(self, each: Variant) -> bool:
        return each.code != "held" and self._known(each) is None

    def keep(self, each: Variant) -> None:
        if each.code == "held":
            return
        weakness = self._known(each) or Weakness(each)
        if weakness.worst is not each:
            weakness.worst, other = sorted((weakness.worst, each), key=lambda one: one.harm)
            weakness.alike.append(other)
        self._by_key[each.key] = weakness
        self._by_reasons.setdefault(_reasons(each), weakness)

    def drop(self, weakness: Weakness) -> None:
        self._by_key = {key: each for key, each in self._by_key.items() if each is not weakness}

    def _known(self, each: Variant) -> Weakness | None:
        """By the same misbehaviour, or else by the same findings of the contract."""
        return self._by_key.get(each.key) or (self._by_reasons.get(_reasons(each)) if each.code != "crash" else None)


def _reasons(each: Variant) -> Hashable:
    return each.code, frozenset(_broken_rules(each.verdict.findings) if each.code == "escape" else ())
