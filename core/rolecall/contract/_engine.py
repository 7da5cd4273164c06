"""Drives the monitors over a Run's events, one at a time. Checking a file and guarding a live run both use it."""

from collections import deque
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, get_args

from rolecall._names import BUILT_IN, COORDINATORS, fold
from rolecall.contract._cast import Cast
from rolecall.contract._seen import YES, Seen
from rolecall.contract._selector import Selector
from rolecall.contract.rules._monitor import ENTRANCE, FAULT, Monitor
from rolecall.run import Run, ToolCall, _AnyEvent, _Kind
from rolecall.verdict import Finding, Verdict

MOST_OF_A_KIND = 10


class Engine:
    """Holds the state of one Run at a time; `start` begins the next."""

    def __init__(self, cast: Cast, labels: Sequence[tuple[str, Selector]], monitors: Sequence[Monitor]) -> None:
        self._resolve = cast.resolve
        self._labels = labels
        self._labels_of = lru_cache(1024)(lambda name: [label for label in labels if label[1].may_be_from(name)])
        self.monitors = monitors
        kinds = (*get_args(_Kind), ENTRANCE, FAULT)
        self._listeners = {
            kind: (
                [each.judge for each in monitors if kind in each.judges],
                [each.note for each in monitors if kind in each.notes],
            )
            for kind in kinds
        }
        self._objectors = {
            kind: [each.object_to for each in monitors if kind in (*each.judges, *each.objects)] for kind in kinds
        }
        self._starters = [each.start for each in monitors if type(each).start is not Monitor.start]
        self._settlers = [each for each in monitors if type(each).settle is not Monitor.settle]
        self._names: dict[str | None, tuple[str | None, str]] = {}
        for monitor in monitors:
            monitor.open_calls = self._open_calls

    def start(self, run: Run, denied: dict[int, bool] | None = None) -> None:
        self._index = 0
        self._turn = 1
        self._begun = False  # whether anyone but the user has spoken
        self._denied = denied
        self._actors: set[str | None] = set()
        self._open: dict[tuple[str, str | None], Seen] = {}  # by tool and call id
        self._queued: dict[tuple[str, str | None], deque[Seen]] = {}  # behind an open call with the same two
        self._found: dict[tuple[Monitor, str], dict[str, Finding]] = {}
        self._unlisted: dict[tuple[Monitor, str], int] = {}
        self._refusals: dict[str, None] = {}
        self.corrections: dict[int, bool] = {}  # calls whose result says otherwise than their `denied`
        for start in self._starters:
            start(run)

    def _open_calls(self) -> list[Seen]:
        calls = [*self._open.values(), *(call for queue in self._queued.values() for call in queue)]
        return [call for call in calls if not call.denied]

    def _name(self, name: str | None) -> tuple[str | None, str]:
        if len(self._names) > 4096:
            self._names.clear()
        known = self._names[name] = (None, "") if name is None else (self._resolve(name), fold(name))
        return known

    def see(self, event: Any) -> Seen:
        """The next event in the contract's terms. Changes nothing."""
        seen = Seen()
        seen.event = event
        seen.index = self._index
        seen.turn = self._turn
        seen.kind = kind = event.kind
        seen.name = name = event.sender if kind == "message" else None if kind == "step" else event.role
        seen.role, sender = self._names.get(name) or self._name(name)
        if kind == "message":
            if sender in BUILT_IN:
                seen.agent = False
                seen.dispatch = sender in COORDINATORS and fold(event.recipient or "team") not in ("team", "user")
                seen.aside = seen.dispatch or (sender == "user" and not self._begun)
            else:
                seen.agent = True
                seen.dispatch = seen.aside = False
            content = event.content
            seen.blank = blank = content is not None and (not content or content.isspace()) and event.data is None
            seen.type = stated = event.type or None
            seen.maybe = ()
            if self._labels and not (stated or blank):
                self._label(seen)
        return seen

    def _label(self, seen: Seen) -> None:
        maybe: list[str] = []
        for name, selector in self._labels_of(seen.name):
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
        objectors = self._objectors[seen.kind]
        if seen.name not in self._actors and seen.kind in ("message", "tool_call", "output"):
            objectors = self._objectors[ENTRANCE] + objectors if seen.kind != "message" or not seen.blank else objectors
        return [found for object_to in objectors if (found := object_to(seen))]

    @property
    def first_finding(self) -> Finding | None:
        return next((finding for kept in self._found.values() for finding in kept.values()), None)

    def feed(self, event: Any) -> Seen:
        seen = self.see(event)
        self._index += 1
        kind = seen.kind
        if kind == "message":
            self._turn += 1
            if not self._begun:
                self._begun = seen.dispatch or not seen.aside
            acts = not seen.blank
        elif kind == "tool_call":
            seen.denied = self._denied.get(seen.index, event.denied) if self._denied else event.denied
            if self._open.setdefault(key := (event.tool, event.call_id), seen) is not seen:
                self._queued.setdefault(key, deque()).append(seen)
            if seen.denied:  # a refused call did not happen
                self._refusals[f"{seen.what} was denied"] = None
                return seen
            acts = True
        else:
            acts = kind == "output"
            if kind == "tool_result":
                self._pair(seen)
        if acts and seen.name not in self._actors:
            self._enter(seen)
        judges, notes = self._listeners[kind]  # `_tell`, without the call
        for judge in judges:
            if finding := judge(seen):
                self._keep(judge.__self__, finding)  # type: ignore[attr-defined]
        for note in notes:
            note(seen)
        if event.fault:
            self._tell(FAULT, seen)
        return seen

    def _enter(self, seen: Seen) -> None:
        self._actors.add(seen.name)
        self._tell(ENTRANCE, seen)

    def _tell(self, kind: str, seen: Seen) -> None:
        judges, notes = self._listeners[kind]
        for judge in judges:
            if finding := judge(seen):
                self._keep(judge.__self__, finding)  # type: ignore[attr-defined]
        for note in notes:
            note(seen)

    def _pair(self, seen: Seen) -> None:
        event = seen.event
        key, status = (event.tool, event.call_id), event.status
        call = self._open.pop(key, None)
        if call is None and (key := self._nearest(*key)) in self._open:
            call = self._open.pop(key)
        if call is None:  # a result without its call still shows that the tool was called
            seen.call = call = self.see(ToolCall(tool=event.tool, role=event.role, call_id=event.call_id))
            call.index = seen.index
            if status != "denied":
                self._enter(call)
                self._tell("tool_call", call)
            return
        seen.call = call
        if self._queued and (queue := self._queued.get(key)):
            self._open[key] = queue.popleft()
        if call.denied != (status == "denied") and status is not None:
            self.corrections[call.index] = not call.denied
        if seen.name is None:
            seen.name, seen.role = call.name, call.role

    def _nearest(self, tool: str, call_id: str | None) -> tuple[str, str | None]:
        """The open call that a result is for, where one of the two has no id, or they spell the tool differently."""
        fitting = (
            key
            for key in islice(self._open, 1000)
            if fold(key[0]) == fold(tool) and (key[1] == call_id or None in (key[1], call_id))
        )
        return next(fitting, (tool, call_id))

    def _keep(self, monitor: Monitor, finding: Finding) -> None:
        key = (monitor, finding.code)
        kept = self._found.setdefault(key, {})
        if finding.message not in kept:
            if len(kept) < MOST_OF_A_KIND:
                kept[finding.message] = finding
            else:
                self._unlisted[key] = self._unlisted.get(key, 0) + 1

    def settle(self, run: Run, source: str) -> Verdict:
        warnings, lacks = list(self._refusals)[:MOST_OF_A_KIND], run.lacks
        for monitor in self.monitors if lacks else self._settlers:
            lacking = lacks and [kind for kind in lacks if kind in monitor.needs]
            for outcome in self._without(monitor, lacking) if lacking else monitor.settle(run):
                if isinstance(outcome, str):
                    warnings.append(outcome)
                else:
                    self._keep(monitor, outcome)
        if not (self._found or warnings):
            return Verdict(source=source, status="pass", findings=[], warnings=[])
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
