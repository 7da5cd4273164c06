"""What a contract's rules remember of the earlier Runs of a thread."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from rolecall._internal.contract.layers import branch
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.contract.rules.monitor import Monitor
from rolecall._internal.contract.timeline import Labels, Timeline
from rolecall._internal.contract.view import EventGroup, EventView
from rolecall.run import Run, ToolResult


class MissingRun(NamedTuple):
    """Stands in a thread for a Run that cannot be read."""

    why: str


DELETED = MissingRun("was deleted")


class ThreadState(NamedTuple):
    """It never changes, so any number of Runs can be judged from it. The default is that of a new thread."""

    memories: Sequence[Mapping[str, Any]] = ()  # one for each monitor that is `per_thread`
    next_index: int = -(1 << 60)  # earlier events are numbered below 0, so they come before any Run's own
    missing: MissingRun | None = None
    lacks: frozenset[str] = frozenset()

    def restore(self, monitors: Sequence[Monitor]) -> None:
        """After their `start`."""
        for monitor, memory in zip(monitors, self.memories, strict=False):
            for name, value in memory.items():
                setattr(monitor, name, branch(value))
        for monitor in monitors:
            monitor.gap = self._gap_for(monitor)

    def _gap_for(self, monitor: Monitor) -> str | None:
        if self.missing:
            return f"an earlier Run of the thread {self.missing.why}"
        kind = min(self.lacks & monitor.kinds_needed_of_earlier_runs, default=None)
        return kind and f"the source does not show all {kind.replace('_', ' ')}s of an earlier Run of the thread"


class ThreadFollower:
    """Tells the monitors that are `per_thread` of Runs without judging them, to get the state after those."""

    def __init__(self, role_names: RoleNames, labels: Labels, monitors: Sequence[Monitor]) -> None:
        self._preview = Timeline(role_names, labels, lambda group: None)
        self._timeline = Timeline(role_names, labels, self._subscribe)
        self._monitors = [monitor.copy_for(self._timeline, lambda monitor, finding: None) for monitor in monitors]

    def _subscribe(self, group: EventGroup) -> None:
        for monitor in self._monitors:
            group.subscribe(monitor.observers(group), monitor.sees_denied_calls)

    def after(self, state: ThreadState, runs: Iterable[Run | MissingRun]) -> ThreadState:
        memories = _branched(state.memories) or [{} for _ in self._monitors]
        index, missing, lacks = state.next_index, state.missing, state.lacks
        for run in runs:
            if isinstance(run, MissingRun):
                missing = missing or run
                continue
            for monitor, memory in zip(self._monitors, memories, strict=True):
                monitor.start(run)
                for name, value in memory.items():
                    setattr(monitor, name, value)
            index += self._follow(run, index)
            lacks = lacks.union(run.lacks) if run.lacks else lacks
            memories = [{name: getattr(monitor, name) for name in monitor.remembered} for monitor in self._monitors]
        return ThreadState(_branched(memories), index, missing, lacks)  # their layers are merged here, once

    def _follow(self, run: Run, index: int) -> int:
        """Returns how many events that were. A call without a result may have done anything, and said anything."""
        self._preview.start(run, first_index=index)
        self._preview.follow(run.events)
        denied, unknown = self._preview.corrections, []
        for call in self._preview.open_calls():
            if _was_interrupted(call, run):
                denied[call.index] = True
            else:
                unknown.append(ToolResult(tool=call.event.tool, role=call.event.role, call_id=call.event.call_id))
        self._timeline.start(run, denied, index)
        self._timeline.follow([*run.events, *unknown])
        return len(run.events) + len(unknown)


def _branched(memories: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    return [{name: branch(value) for name, value in memory.items()} for memory in memories]


def _was_interrupted(call: EventView, run: Run) -> bool:
    """Whether the tool stopped to ask a person. Its framework starts it again in a later Run, where it counts."""
    if run.stop.reason != "needs_human":
        return False
    waiting = {each.call_id for each in run.events if each.kind == "approval" and each.decision == "pending"} - {None}
    return not waiting or call.event.call_id in waiting
