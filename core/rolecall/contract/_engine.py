"""Drives the monitors over a Run's events, one at a time. Checking a file and guarding a live run both use it."""

from collections.abc import Iterable, Sequence

from rolecall.contract._cast import Cast
from rolecall.contract._findings import MOST_OF_A_KIND, Findings
from rolecall.contract._seen import Listener, Sort
from rolecall.contract._story import Labels, Story
from rolecall.contract.rules._monitor import Monitor
from rolecall.run import Run, _AnyEvent
from rolecall.verdict import Finding, Verdict


class Engine:
    """Holds the state of one Run at a time; `start` begins the next."""

    def __init__(self, cast: Cast, labels: Labels, monitors: Sequence[Monitor]) -> None:
        self.story = Story(cast, labels, self._listeners)
        self.findings = Findings()
        self.feed = self.story.follow
        self._monitors = monitors = [monitor.following(self.story, self.findings.keep) for monitor in monitors]
        self._starters = [each.start for each in monitors if type(each).start is not Monitor.start]
        self._settlers = [each for each in monitors if type(each).settle is not Monitor.settle]

    def _listeners(self, sort: Sort) -> list[Listener]:
        return [listener for monitor in self._monitors for listener in monitor.listeners(sort)]

    def start(self, run: Run, denied: dict[int, bool] | None = None) -> None:
        self.story.start(run, denied)
        self.findings.clear()
        for start in self._starters:
            start(run)

    def objections(self, event: _AnyEvent) -> list[Finding]:
        """Why this event would break the contract for good, if it came next. Changes nothing."""
        seen = self.story.peek(event)
        sort = seen.sort
        asked = [each for each in self._monitors if sort.kind in each.judges or sort.kind in each.objects]
        return [found for each in asked if each.cares(sort) and (found := each.object_to(seen))]

    def settle(self, run: Run, source: str) -> Verdict:
        findings, lacks = self.findings, run.lacks
        warnings: list[str] = []
        if refusals := self.story.refusals:
            warnings += list(dict.fromkeys(f"{call.what} was denied" for call in refusals))[:MOST_OF_A_KIND]
        for monitor in self._monitors if lacks else self._settlers:
            for outcome in self._without(monitor, run) if lacks else monitor.settle(run):
                if isinstance(outcome, str):
                    warnings.append(outcome)
                else:
                    findings.keep(monitor, outcome)
        ordered = findings.in_order(self._monitors)
        warnings = list(dict.fromkeys(warnings)) if warnings else warnings
        return Verdict(source=source, status="fail" if ordered else "pass", findings=ordered, warnings=warnings)

    def _without(self, monitor: Monitor, run: Run) -> Iterable[Finding | str]:
        """No evidence, no pass. What the source does show can still prove that something forbidden happened."""
        kind = next((kind for kind in run.lacks if kind in monitor.needs), None)
        if kind is None:
            return monitor.settle(run)
        if monitor.forbids and self.findings.has(monitor):
            return ()
        self.findings.drop(monitor)
        return monitor.without(f"the source does not show all {kind.replace('_', ' ')}s")
