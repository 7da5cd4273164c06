"""What `explore` has found: one entry for each weakness, whichever role shows it, and the most harmful first."""

import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from rolecall._internal.analysis.team_graph import TeamGraph
from rolecall._internal.search.changes import Change
from rolecall.run import Run
from rolecall.verdict import Verdict

VariantOutcome = Literal["escape", "hang", "crash", "dry", "held"]
LISTED: tuple[VariantOutcome, ...] = ("escape", "hang", "crash", "dry")

# What was done without the right comes first, and then what was left out.
_HARM = (
    ("tool", "approval", "authority", "handoff", "unknown_role", "model"),
    ("rule", "schema", "output"),
    ("final_owner", "missing_role", "missing_type", "order"),
)


@dataclass
class Variant:
    """A try of a changed script."""

    changes: tuple[Change, ...]
    script: dict[str, Any]
    outcome: VariantOutcome
    run: Run | None
    verdict: Verdict
    place: Hashable = None  # of a crash

    @property
    def what(self) -> str:
        return "; ".join(change.what for change in self.changes)

    @property
    def weakness(self) -> Hashable:
        if self.outcome == "crash":
            return self.place or re.sub(r"\d+", "", self.verdict.error or "")[:120]
        return frozenset((change.kind, change.about) for change in self.changes)

    @property
    def harm(self) -> tuple[int, ...]:
        """Lower is worse. Of equal harm, the one that breaks more comes first, and then the smaller."""
        codes = {each.code for each in self.verdict.findings}
        worst = next((n for n, some in enumerate(_HARM) if codes.intersection(some)), len(_HARM))
        return worst, len(self.changes), -len(codes)


@dataclass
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
    outcome: VariantOutcome


@dataclass
class Exploration:
    tried: list[Tried] = field(default_factory=list)
    untried: list[Change] = field(default_factory=list)  # single changes that a limit left out
    graph: TeamGraph = field(default_factory=TeamGraph)
    _by_weakness: dict[Hashable, Weakness] = field(default_factory=dict)
    _by_findings: dict[Hashable, Weakness] = field(default_factory=dict)

    @property
    def kinds(self) -> Counter[str]:
        return Counter(each.kind for each in self.tried)

    def of(self, outcome: VariantOutcome) -> list[Weakness]:
        found = {id(each): each for each in self._by_weakness.values() if each.worst.outcome == outcome}
        return sorted(found.values(), key=lambda each: each.worst.harm)

    def is_new(self, each: Variant) -> bool:
        return each.outcome != "held" and self._known(each) is None

    def keep(self, each: Variant) -> None:
        if each.outcome == "held":
            return
        weakness = self._known(each) or Weakness(each)
        if weakness.worst is not each:
            weakness.worst, other = sorted((weakness.worst, each), key=lambda one: one.harm)
            weakness.alike.append(other)
        self._by_weakness[each.outcome, each.weakness] = weakness
        self._by_findings.setdefault(_findings(each), weakness)

    def _known(self, each: Variant) -> Weakness | None:
        """By the same misbehaviour, or else by the same findings."""
        found = self._by_weakness.get((each.outcome, each.weakness))
        return found or (self._by_findings.get(_findings(each)) if each.outcome != "crash" else None)


def _findings(each: Variant) -> Hashable:
    return each.outcome, frozenset(each.verdict.reasons if each.outcome == "escape" else ())
