"""What every contract checks: numbering, the stop reason, and that nothing was left half done."""

from collections import deque
from collections.abc import Iterator, Sequence

from rolecall._names import fold
from rolecall.contract._cast import Cast
from rolecall.contract._seen import Seen
from rolecall.contract.rules._monitor import Monitor, Outcomes, finding
from rolecall.run import Run
from rolecall.verdict import Finding

_BAD_STOPS = ("error", "timeout", "cancelled", "budget", "blocked")
_FAULTS = {
    "max_iter": "ran out of iterations, and the framework forced an answer",
    "truncated": "was cut off by the model's length limit or content filter",
    "unparsed": "could not be parsed into the structure that the app asked for",
    "failed": "raised an error, and the framework went on",
    "unrouted": "led to nobody, or took a route that nobody chose",
}


class TaskIds(Monitor):
    judges = notes = ("message",)

    def start(self, run: Run) -> None:
        self.task_id = run.task_id

    def judge(self, seen: Seen) -> Finding | None:
        if self.task_id is not None and seen.event.task_id not in (None, self.task_id):
            return finding("task_id", "message task IDs do not match team task", seen)
        return None

    def note(self, seen: Seen) -> None:
        if self.task_id is None:  # a Run that states none: its messages must still agree
            self.task_id = seen.event.task_id


class Turns(Monitor):
    judges = ("message",)

    def judge(self, seen: Seen) -> Finding | None:
        if seen.event.turn is not None and seen.event.turn != seen.turn:
            return finding("turns", "turn numbers are not sequential", seen)
        return None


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

    notes = ("message", "tool_call", "tool_result", "model_call", "approval", "step", "output")
    title = "that the team finished"

    def __init__(self, cast: Cast) -> None:
        self.resolve = cast.resolve

    def start(self, run: Run) -> None:
        self.acted = False
        self.calls: dict[int, Seen] = {}
        self.dispatches: dict[str | None, deque[Seen]] = {}
        self.handoffs: dict[str | None, deque[Seen]] = {}
        self.faults: list[Seen] = []

    def note(self, seen: Seen) -> None:
        kind = seen.kind
        if seen.event.fault:
            self.faults.append(seen)
        if kind == "tool_result":
            self.calls.pop(seen.call.index, None)
            return
        if kind == "tool_call":
            self.calls[seen.index] = seen
        elif kind == "message":
            self._note_message(seen)
        if not self.acted and (kind in ("tool_call", "output") or (kind == "message" and not seen.blank)):
            self.acted = fold(seen.name or "") not in ("user", "system")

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
        if not self.acted and "message" not in run.lacks:
            yield finding("incomplete", "nobody but the user acted")
        if not (self.calls or self.faults or self.dispatches or self.handoffs):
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
        for seen in self.faults:
            what = f"{seen.who}'s model reply" if seen.kind == "model_call" else seen.what
            yield seen, f"{what} {_FAULTS.get(seen.event.fault, 'has a fault')} ({seen.event.fault})"
        if "tool_result" not in run.lacks:
            yield from ((seen, f"{seen.what} has no result") for seen in self.calls.values())
        for noun, waits in (("task", self.dispatches), ("handoff", self.handoffs)):
            for recipient, waiting in waits.items():
                if recipient != "user" or run.stop.reason == "completed":
                    # A person who answers a handoff hands back, even with the words that end the run.
                    for seen in (each for each in waiting if not each.name == run.stop.by == "user"):
                        to = (seen.event.recipient or "team").strip()
                        yield seen, f"{seen.who}'s {noun} to {to} got no reply"
