"""Drives the monitors over a Run's events, one at a time. Checking a file and guarding a live run both use it."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, get_args

from rolecall._names import BUILT_IN, COORDINATORS, fold
from rolecall.contract._cast import Cast
from rolecall.contract._seen import YES, Seen
from rolecall.contract._selector import Selector
from rolecall.contract.rules._monitor import Monitor
from rolecall.run import Run, ToolCall, _AnyEvent, _Kind
from rolecall.verdict import Finding, Verdict

MOST_OF_A_KIND = 10


class Engine:
    """Holds the state of one Run at a time; `start` begins the next."""

    def __init__(self, cast: Cast, labels: Sequence[tuple[str, Selector]], monitors: Sequence[Monitor]) -> None:
        self._resolve = cast.resolve
        self._labels = labels
        self.monitors = monitors
        self._judges: dict[str, list[tuple[Monitor, Callable[[Seen], Finding | None]]]] = {
            kind: [(monitor, monitor.judge) for monitor in monitors if kind in monitor.judges]
            for kind in get_args(_Kind)
        }
        self._notes = {kind: [monitor.note for monitor in monitors if kind in monitor.notes] for kind in self._judges}
        self._objectors = {
            kind: [each.object_to for each in monitors if kind in (*each.judges, *each.notes)] for kind in self._judges
        }

    def start(self, run: Run, denied: dict[int, bool] | None = None) -> None:
        self._index = 0
        self._turn = 0
        self._begun = False  # whether anyone but the user has spoken
        self._denied = denied or {}
        self._open: dict[str, dict[str | None, deque[tuple[Seen, bool]]]] = {}
        self._found: dict[tuple[Monitor, str], dict[str, Finding]] = {}
        self._unlisted: dict[tuple[Monitor, str], int] = {}
        self._refusals: dict[str, None] = {}
        self.corrections: dict[int, bool] = {}  # calls whose result says otherwise than their `denied`
        for monitor in self.monitors:
            monitor.start(run)

    def see(self, event: Any) -> Seen:
        """The next event in the contract's terms. Changes nothing."""
        seen = Seen()
        seen.event, seen.index, seen.turn = event, self._index, self._turn + 1
        seen.kind = kind = event.kind
        seen.name = name = event.sender if kind == "message" else None if kind == "step" else event.role
        seen.role = None if name is None else self._resolve(name)
        if kind == "message":
            sender, content = fold(event.sender), event.content
            seen.agent = sender not in BUILT_IN
            seen.dispatch = sender in COORDINATORS and fold(event.recipient or "team") not in ("team", "user")
            seen.aside = seen.dispatch or (sender == "user" and not self._begun)
            seen.blank = content is not None and event.data is None and not content.strip()
            seen.type, seen.maybe = event.type or None, ()
            if seen.type is None and not seen.blank:
                self._label(seen)
        return seen

    def _label(self, seen: Seen) -> None:
        maybe: list[str] = []
        for name, selector in self._labels:
            answer = selector.match(seen)
            if answer == YES and not maybe:
                seen.type = name
                return
            if answer:
                maybe.append(name)
            if answer == YES:
                break
        seen.maybe = tuple(maybe)

    def objections(self, event: _AnyEvent) -> list[Finding]:
        """Why this event would break the contract for good, if it came next. Changes nothing."""
        seen = self.see(event)
        return [found for object_to in self._objectors[seen.kind] if (found := object_to(seen))]

    @property
    def first_finding(self) -> Finding | None:
        return next((finding for kept in self._found.values() for finding in kept.values()), None)

    def feed(self, event: Any) -> Seen:
        seen = self.see(event)
        self._index += 1
        kind = seen.kind
        if kind == "message":
            self._turn += 1
            self._begun = self._begun or seen.dispatch or not seen.aside
        elif kind == "tool_call":
            denied = self._denied.get(seen.index, event.denied)
            self._open.setdefault(fold(event.tool), {}).setdefault(event.call_id, deque()).append((seen, denied))
            if denied:  # a refused call did not happen
                self._refusals[f"{seen.what} was denied"] = None
                return seen
        elif kind == "tool_result":
            self._pair(seen)
        self._tell(seen)
        return seen

    def _tell(self, seen: Seen) -> None:
        for monitor, judge in self._judges[seen.kind]:
            if finding := judge(seen):
                self._keep(monitor, finding)
        for note in self._notes[seen.kind]:
            note(seen)

    def _pair(self, seen: Seen) -> None:
        event = seen.event
        calls = self._open.get(fold(event.tool), {})
        key = event.call_id
        if key not in calls:
            key = next(iter(calls), None) if key is None else None
        if key in calls:
            seen.call, denied = calls[key].popleft()
            if not calls[key]:
                del calls[key]
            if event.status is not None and denied != (event.status == "denied"):
                self.corrections[seen.call.index] = not denied
            if seen.name is None:
                seen.name, seen.role = seen.call.name, seen.call.role
            return
        # A result without its call still shows that the tool was called.
        seen.call = self.see(ToolCall(tool=event.tool, role=event.role, call_id=event.call_id))
        seen.call.index = seen.index
        if event.status != "denied":
            self._tell(seen.call)

    def _keep(self, monitor: Monitor, finding: Finding) -> None:
        key = (monitor, finding.code)
        kept = self._found.setdefault(key, {})
        if finding.message not in kept:
            if len(kept) < MOST_OF_A_KIND:
                kept[finding.message] = finding
            else:
                self._unlisted[key] = self._unlisted.get(key, 0) + 1

    def settle(self, run: Run, source: str) -> Verdict:
        warnings = list(self._refusals)[:MOST_OF_A_KIND]
        for monitor in self.monitors:
            lacking = [kind for kind in run.lacks if kind in monitor.needs]
            for outcome in self._without(monitor, lacking) if lacking else monitor.settle(run):
                if isinstance(outcome, str):
                    warnings.append(outcome)
                else:
                    self._keep(monitor, outcome)
        findings: dict[str, Finding] = {}
        for (monitor, code), kept in self._found.items():
            findings = kept | findings
            if count := self._unlisted.get((monitor, code)):
                message = f"and {count:,} more findings of the kind {code}"
                findings[message] = Finding(code=code, message=message)
        ordered = sorted(findings.values(), key=self._position)
        warnings = list(dict.fromkeys(warnings))
        return Verdict(source=source, status="fail" if ordered else "pass", findings=ordered, warnings=warnings)

    def _position(self, finding: Finding) -> tuple[int, int]:
        """Findings come in the order of their events, then those about the whole Run in the contract's order."""
        if finding.event is not None:
            return 0, finding.event
        owner = next((monitor for (monitor, _), kept in self._found.items() if finding.message in kept), None)
        return 1, self.monitors.index(owner) if owner else len(self.monitors)

    def _without(self, monitor: Monitor, lacking: list[_Kind]) -> Iterable[Finding | str]:
        """No evidence, no pass. What the source does show can still prove that something forbidden happened."""
        found = [key for key in self._found if key[0] is monitor]
        if found and monitor.forbids:
            return ()
        for key in found:
            del self._found[key]
        return monitor.without(f"the source does not show all {lacking[0].replace('_', ' ')}s")
