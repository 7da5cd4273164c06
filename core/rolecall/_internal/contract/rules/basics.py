"""What every contract checks: numbering, the stop reason, and that nothing was left half done."""

from collections.abc import Iterator, Sequence

from rolecall._internal.contract.rules.monitor import FindingsAndWarnings, Monitor
from rolecall._internal.contract.view import EventView
from rolecall._internal.names import fold
from rolecall.run import _CUT_SHORT, Run
from rolecall.verdict import Finding

_BAD_STOPS = (*_CUT_SHORT, "budget", "blocked")
_NUMBERING = {"turns": "turn numbers are not sequential", "task_id": "message task IDs do not match team task"}
_FAULTS = {
    "max_iter": "ran out of iterations, and the framework forced an answer",
    "truncated": "was cut off by the model's length limit or content filter",
    "refused": "was a refusal",
    "unparsed": "could not be parsed into the structure that the app asked for",
    "failed": "raised an error, and the framework went on",
    "unrouted": "led to nobody, or took a route that nobody chose",
    "empty": "was blank, and the framework took it for the answer",
    "too_late": "turned the input down only after a tool had executed",
    "cancelled": "was still under way when another branch ended, and the framework went on without it",
    "skipped": "was due, and the framework never started it",
    "discarded": "is an update that the framework threw away",
}
_DROPPED_WORK = ("unrouted", "cancelled", "skipped", "discarded")


class Numbering(Monitor):
    """Turns count 1, 2, 3, and every message is about the Run's task."""

    guard_only_kinds = ("message",)

    def object_to(self, view: EventView) -> Finding | None:
        task_id = self.timeline.task_id
        foreign = task_id is not None and view.event.task_id not in (None, task_id)
        return self.finding("task_id", _NUMBERING["task_id"], view) if foreign else None

    def settle(self, run: Run) -> FindingsAndWarnings:
        misnumbered = self.timeline.misnumbered
        return [self.finding(code, _NUMBERING[code], view) for code, view in misnumbered.items()] if misnumbered else ()


class StopReason(Monitor):
    title = "the stop reason"

    def __init__(self, allowed: Sequence[str] | None) -> None:
        self.allowed = allowed

    def settle(self, run: Run) -> FindingsAndWarnings:
        reason = run.stop.reason
        is_allowed = reason in self.allowed if self.allowed else reason not in _BAD_STOPS
        if is_allowed:
            is_unforeseen = reason == "max_turns" and not self.allowed
            return ["the team ran to its limit of turns; `stop: [completed]` would fail that"] if is_unforeseen else ()
        if reason == "unknown":
            return [self.unproven("the source does not say why the team stopped")]
        detail = run.stop.detail if reason in ("blocked", "budget") else None
        return [
            self.finding("stop", f"unexpected stop reason: {reason}", value=reason, role=run.stop.by, detail=detail)
        ]


class Complete(Monitor):
    """Someone acted, every call has a result, every dispatch and handoff a reply, and no event a fault."""

    title = "that the team finished"

    def __init__(self, allowed_stops: Sequence[str] | None) -> None:
        self.may_end_at_limit = "max_turns" in (allowed_stops or ())

    def settle(self, run: Run) -> FindingsAndWarnings:
        timeline = self.timeline
        outcomes: list[Finding | str] = []
        for name in timeline.actors:
            if fold(name or "") not in ("user", "system"):
                break
        else:
            what = "nobody but the user acted"
            if not (run.stop.reason == "rejected" and any(each.kind == "step" for each in run.events)):  # a guardrail
                outcomes.append(self.unproven(what) if "message" in run.lacks else self.finding("incomplete", what))
        if not (timeline.faults or timeline.awaited_replies or timeline.open_calls()):
            return outcomes
        for view, what in self._loose_ends(run):
            is_planned_end = run.stop.reason == "max_turns" and self.may_end_at_limit
            is_harm = view.event.fault == "too_late"  # which no way of stopping undoes
            is_dropped = run.stop.reason == "max_turns" and view.event.fault in _DROPPED_WORK  # no limit excuses it
            is_bad_reply = is_planned_end and view.kind == "model_call"
            if run.stop.reason == "completed" or is_harm or is_dropped or is_bad_reply:
                outcomes.append(self.finding("incomplete", what, view, value=view.event.fault))
            elif run.stop.reason == "unknown":
                outcomes.append(self.unproven(what, view))
            elif view.event.fault:
                outcomes.append(what)
        return outcomes

    def _loose_ends(self, run: Run) -> Iterator[tuple[EventView, str]]:
        for view in self.timeline.faults:
            what = f"{view.who}'s model reply" if view.kind == "model_call" else view.what
            is_providers = view.kind == "model_call" and view.event.fault == "failed"
            how = "is an error of the provider's, or would be" if is_providers else _FAULTS.get(view.event.fault)
            yield view, f"{what} {how or 'has a fault'} ({view.event.fault})"
        if "tool_result" not in run.lacks:
            yield from ((view, f"{view.what} has no result") for view in self.timeline.open_calls())
        for (noun, recipient), waiting in self.timeline.awaited_replies.items():
            if recipient != "user" or run.stop.reason == "completed":
                # A person who answers a handoff hands back, even with the words that end the run.
                for view in (each for each in waiting if not each.name == run.stop.by == "user"):
                    to = (view.event.recipient or "team").strip()
                    yield view, f"{view.who}'s {noun} to {to} got no reply"
