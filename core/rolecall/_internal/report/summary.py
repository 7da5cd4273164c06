"""Many verdicts in a few lines, grouped by rule, in constant memory."""

from collections import Counter
from collections.abc import Iterator

from click import style

from rolecall._internal.contract.contract import Contract
from rolecall._internal.report.terminal import badge
from rolecall._internal.report.text import one_line, plural
from rolecall.verdict import Verdict, _broken_rules

_MOST_GROUPS = 1000
_MOST_SHOWN = 20
_EXAMPLES = 3


class _Groups:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.sources: dict[str, list[str]] = {}

    def add(self, message: str, sources: list[str], count: int = 1) -> None:
        if message not in self.counts and len(self.counts) >= _MOST_GROUPS:
            message = "others, too varied to list"
        if self.counts[message] < _EXAMPLES:
            self.sources[message] = (self.sources.get(message, []) + sources)[:_EXAMPLES]
        self.counts[message] += count

    def lines(self, colour: str) -> Iterator[str]:
        for message, count in self.counts.most_common(_MOST_SHOWN):
            yield f"{count:>8,}  {style(one_line(message), fg=colour)}"
            sources = ", ".join(self.sources[message])
            if count > _EXAMPLES:
                sources += ", …"
            yield style(f"{'':10}{one_line(sources)}", dim=True)
        if len(self.counts) > _MOST_SHOWN:
            yield f"{'':10}and {len(self.counts) - _MOST_SHOWN:,} more; --json has them all"


class Summary:
    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self._findings, self._warnings = _Groups(), _Groups()

    def add(self, verdict: Verdict) -> None:
        self.statuses[verdict.status] += 1
        for rule in _broken_rules(verdict.findings):
            self._findings.add(rule, [verdict.source or ""])
        for warning in verdict.warnings:
            self._warnings.add(f"warning: {warning}", [verdict.source or ""])

    def merge(self, other: "Summary") -> None:
        self.statuses.update(other.statuses)
        for ours, theirs in ((self._findings, other._findings), (self._warnings, other._warnings)):
            for message, count in theirs.counts.items():
                ours.add(message, theirs.sources[message], count)

    def lines(self, contract: Contract) -> Iterator[str]:
        counts, name = self.statuses, contract.name
        for warning in contract._never_applied:  # a rule need not apply in every Run
            if self._warnings.counts[f"warning: {warning}"] < counts["pass"] + counts["fail"]:
                del self._warnings.counts[f"warning: {warning}"]
        worst = next((status for status in ("error", "fail", "waiting") if counts[status]), "pass")
        words = {"pass": "passed", "fail": "failed", "error": "could not be judged", "waiting": "waiting"}
        tally = ", ".join(f"{counts[status]:,} {word}" for status, word in words.items() if counts[status])
        yield f"{badge(worst)} {one_line(name)}  {plural(counts.total(), 'Run')}: {tally}"
        yield from self._findings.lines("red")
        yield from self._warnings.lines("yellow")
