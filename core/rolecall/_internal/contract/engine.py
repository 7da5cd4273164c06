"""Drives the monitors over a Run's events, one at a time. Checking a file and guarding a live run both use it."""

from collections.abc import Iterable, Sequence

from rolecall._internal.contract.findings import MOST_OF_A_KIND, Findings, set_own_turns
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.contract.rules.monitor import Monitor
from rolecall._internal.contract.thread_state import ThreadState
from rolecall._internal.contract.timeline import Labels, Timeline
from rolecall._internal.contract.view import EventGroup, EventView
from rolecall.run import Run, _AnyEvent
from rolecall.verdict import Finding, Verdict


class Engine:
    """Holds the state of one Run at a time; `start` begins the next."""

    def __init__(self, role_names: RoleNames, labels: Labels, monitors: Sequence[Monitor]) -> None:
        self.timeline = Timeline(role_names, labels, self._subscribe)
        self.findings = Findings()
        self.feed = self.timeline.follow
        self._monitors = monitors = [monitor.copy_for(self.timeline, self.findings.keep) for monitor in monitors]
        self._starters = [each.start for each in monitors if type(each).start is not Monitor.start]
        self._settlers = [each for each in monitors if type(each).settle is not Monitor.settle]
        self._per_thread = [each for each in monitors if each.per_thread]
        self._is_in_thread = False

    def _subscribe(self, group: EventGroup) -> None:
        for monitor in self._monitors:
            group.subscribe(monitor.listeners(group), monitor.sees_denied_calls)

    def start(self, run: Run, denied: dict[int, bool] | None = None, earlier: ThreadState | None = None) -> None:
        self.timeline.start(run, denied)
        self.findings.clear()
        for start in self._starters:
            start(run)
        if earlier is not None or self._is_in_thread:
            (earlier or ThreadState()).restore(self._per_thread)
            self._is_in_thread = earlier is not None

    def objections(self, event: _AnyEvent) -> list[Finding]:
        """Why this event would break the contract for good, if it came next. Changes nothing."""
        return self._objections_of(self._monitors, self.timeline.peek(event))

    def objections_for_later_turns(self, event: _AnyEvent) -> list[Finding]:
        """They give no figure: a Run that is resumed again must be told the same, whatever was spent since."""
        view = self.timeline.peek(event)
        return [
            monitor.finding(
                found.code,
                f"after the thread's other turns, {view.what} would break {monitor.title}",
                view,
                rule=found.rule,
            )
            for monitor in self._per_thread
            for found in self._objections_of([monitor], view)
        ]

    @staticmethod
    def _objections_of(monitors: Sequence[Monitor], view: EventView) -> list[Finding]:
        group = view.group
        asked = [each for each in monitors if group.kind in each.checked_kinds or group.kind in each.guard_only_kinds]
        return [found for each in asked if each.cares_about(group) and (found := each.object_to(view))]

    def settle(self, run: Run, source: str, ends_thread: bool = True) -> Verdict:
        findings, lacks = self.findings, run.lacks
        warnings: list[str] = []
        if refusals := self.timeline.refusals:
            warnings += list(dict.fromkeys(f"{call.what} was denied" for call in refusals))[:MOST_OF_A_KIND]
            self._report_refusals_for_gaps()
        for monitor in self._monitors if lacks else self._settlers:
            for outcome in self._settle_partial(monitor, run) if lacks else monitor.settle(run):
                if isinstance(outcome, str):
                    warnings.append(outcome)
                elif ends_thread or not (monitor.per_thread and monitor.needs_the_end):
                    findings.keep(monitor, outcome)
                elif len(warnings) < MOST_OF_A_KIND:
                    warnings.append(f"so far in the thread: {outcome.message}")
        if ordered := findings.in_order(self._monitors):
            set_own_turns(ordered, run, self.timeline.role_names)
        warnings = list(dict.fromkeys(warnings)) if warnings else warnings
        return Verdict(source=source, status="fail" if ordered else "pass", findings=ordered, warnings=warnings)

    def _report_refusals_for_gaps(self) -> None:
        """The team was not at fault for such a refusal, so its answer is no good one."""
        for monitor in (each for each in self._per_thread if each.gap and "tool_call" in each.checked_kinds):
            for call in self.timeline.refusals:
                if monitor.cares_about(call.group) and (found := monitor.check(call)) and found.code == "unproven":
                    self.findings.keep(monitor, found)

    def _settle_partial(self, monitor: Monitor, run: Run) -> Iterable[Finding | str]:
        """No evidence, no pass. What the source does show can still prove that something forbidden happened."""
        kind = next((kind for kind in run.lacks if kind in monitor.needed_kinds), None)
        if kind is None:
            return monitor.settle(run)
        if monitor.holds_on_partial_runs and self.findings.has(monitor):
            return ()
        self.findings.drop(monitor)
        return monitor.settle_unproven(f"the source does not show all {kind.replace('_', ' ')}s")
