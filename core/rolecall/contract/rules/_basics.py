"""What every contract checks: numbering, the stop reason, and that nothing was left half done."""

from collections import deque
from collections.abc import Iterator, Sequence

from rolecall._names import fold
from rolecall.contract._cast import Cast
from rolecall.contract._seen import Seen
from rolecall.contract.rules._monitor import ENTRANCE, FAULT, Monitor, Outcomes, finding
from rolecall.run import Run
from rolecall.verdict import Finding

_BAD_STOPS = ("error", "timeout", "cancelled", "budget", "blocked")
_NUMBERING = {"turns": "turn numbers are not sequential", "task_id": "message task IDs do not match team task"}
_FAULTS = {
    "max_iter": "ran out of iterations, and the framework forced an answer",
    "truncated": "was cut off by the model's length limit or content filter",
    "unparsed": "could not be parsed into the structure that the app asked for",
    "failed": "raised an error, and the framework went on",
    "unrouted": "led to nobody, or took a route that nobody chose",
}


class Numbering(Monitor):
    """Turns count 1, 2, 3, and every message is about the Run's task."""

    notes = objects = ("message",)

    def start(self, run: Run) -> None:
        self.task_id = run.task_id
        self.faults: dict[str, Seen] = {}

    def note(self, seen: Seen) -> None:
        event = seen.event
        if event.turn != seen.turn and event.turn is not None:
            self.faults.setdefault("turns", seen)
        if event.task_id != self.task_id and event.task_id is not None:
            if self.task_id is None:  # a Run that states none: its messages must still agree
                self.task_id = event.task_id
            else:
                self.faults.setdefault("task_id", seen)

    def object_to(self, seen: Seen) -> Finding | None:
        foreign = self.task_id is not None and seen.event.task_id not in (None, self.task_id)
        return finding("task_id", _NUMBERING["task_id"], seen) if foreign else None

    def settle(self, run: Run) -> Outcomes:
        return [finding(code, _NUMBERING[code], seen) for code, seen in self.faults.items()] if self.faults else ()


class StopReason(Monitor):
    title = "the stop reason"

    def __init__(self, allowed: Sequence[str] | None) -> None:
        self.allowed = allowed

    def settle(self, run: Run) -> Outcomes:
        reason = run.stop.reason
        if reason in self.allowed if self.allowed else reason not in _BAD_STOPS:
            return ()
        if reason == "unknown":
            return [self.unproven("the source does not say why the team stopped")]
        return [
            Finding(
                code="stop",
                message=f"unexpected stop reason: {reason}",
                role=run.stop.by,
                detail=run.stop.detail if reason in ("blocked", "budget") else None,
            )
        ]


class Complete(Monitor):
    """Someone acted, every call has a result, every dispatch and handoff a reply, and no event a fault."""

    notes = ("message", ENTRANCE, FAULT)
    title = "that the team finished"

    def __init__(self, cast: Cast) -> None:
        self.resolve = cast.resolve

    def start(self, run: Run) -> None:
        self.acted = False
        self.last: Seen | None = None
        self.dispatches: dict[str | None, deque[Seen]] = {}
        self.handoffs: dict[str | None, deque[Seen]] = {}
        self.faults: dict[int, Seen] = {}

    def note(self, seen: Seen) -> None:
        """A message may come here more than once: as itself, as an entrance, and for its fault."""
        event, is_message = seen.event, seen.kind == "message"
        if event.fault:
            self.faults[seen.index] = seen
        if not self.acted and (not seen.blank if is_message else seen.kind in ("tool_call", "output")):
            self.acted = fold(seen.name or "") not in ("user", "system")
        if (
            is_message
            and (self.handoffs or self.dispatches or seen.dispatch or event.handoff)
            and seen is not self.last
        ):
            self.last = seen
            self._note_message(seen)

    def _note_message(self, seen: Seen) -> None:
        event = seen.event
        # Delegating a task is no reply to it. A blank is none either, but a person may answer by pressing Enter.
        waiting = self.handoffs.get(seen.role) or (None if event.handoff else self.dispatches.get(seen.role))
        if waiting and (not seen.blank or event.handoff or not seen.agent):
            waiting.popleft()
        if (seen.dispatch or event.handoff) and not event.fault:
            waits = self.dispatches if seen.dispatch else self.handoffs
            waits.setdefault(self.resolve(event.recipient or "team"), deque()).append(seen)

    def settle(self, run: Run) -> Outcomes:
        if not self.acted:
            what = "nobody but the user acted"
            yield self.unproven(what) if "message" in run.lacks else finding("incomplete", what)
        if not (self.faults or self.dispatches or self.handoffs or self.open_calls()):
            return
        reason = run.stop.reason
        for seen, what in self._loose_ends(run):
            if reason == "completed":
                yield finding("incomplete", what, seen)
            elif reason == "unknown":
                yield self.unproven(what, seen)
            elif seen.event.fault:
                yield what

    def _loose_ends(self, run: Run) -> Iterator[tuple[Seen, str]]:
        for seen in self.faults.values():
            what = f"{seen.who}'s model reply" if seen.kind == "model_call" else seen.what
            yield seen, f"{what} {_FAULTS.get(seen.event.fault, 'has a fault')} ({seen.event.fault})"
        if "tool_result" not in run.lacks:
            yield from ((seen, f"{seen.what} has no result") for seen in self.open_calls())
        for noun, waits in (("task", self.dispatches), ("handoff", self.handoffs)):
            for recipient, waiting in waits.items():
                if recipient != "user" or run.stop.reason == "completed":
                    # A person who answers a handoff hands back, even with the words that end the run.
                    for seen in (each for each in waiting if not each.name == run.stop.by == "user"):
                        to = (seen.event.recipient or "team").strip()
                        yield seen, f"{seen.who}'s {noun} to {to} got no reply"
