"""One run of the app on a plan, and what can be read off it."""

from dataclasses import dataclass
from functools import cached_property

from rolecall._internal.names import BUILT_IN
from rolecall._internal.runner.result import Result
from rolecall._internal.search.engine.plan import LOOP_REQUESTS, InputPoint, Plan
from rolecall._internal.search.observe.flows import Flows
from rolecall._internal.search.observe.trace import RecordedReply, Sink, SinkKind, Trace, TraceEvent

DONE = ("completed", "max_turns")
_SHORT_LOOP = 16  # requests
_START_OF_A_LOOP = 12  # events, by which a try that was cut in a loop is known


@dataclass(eq=False)
class Try:
    plan: Plan
    result: Result
    trace: Trace

    @cached_property
    def flows(self) -> Flows:
        return Flows(self.trace)

    @property
    def is_over(self) -> bool:
        """The app has ended without an error, or only lingers after its teams have."""
        return bool(self.result.runs) and (self.result.error is None or self.trace.lingered is not None)

    @property
    def ends_as_done(self) -> bool:
        """A chat that has had the turns that the app gave it is done too."""
        return self.is_over and all(run.stop.reason in DONE for run in self.result.runs)

    @property
    def is_late(self) -> bool:
        """It ran out of time, so what it lacks shows nothing."""
        return self.result.failure == "timeout" and not (self.trace.loop or self.trace.lingered)

    @property
    def is_unfinished(self) -> bool:
        """The app may have had more to do."""
        return self.is_late or self.trace.lingered == "busy"

    @property
    def is_lost(self) -> bool:
        """Its process ended without a report."""
        return self.result.report is None

    @property
    def shows_nothing(self) -> bool:
        return self.is_late or self.is_lost

    @property
    def loop_limit(self) -> int:
        """For the plans that are made from it. They need not go far round a loop, unless it took that to end."""
        return LOOP_REQUESTS if not self.trace.loop and len(self.trace.model_replies) > _SHORT_LOOP else _SHORT_LOOP

    @cached_property
    def roles(self) -> list[str]:
        """Those that asked a model or spoke."""
        asked = (each.point.name for each in self.trace.model_replies)
        spoke = (event.sender for run in self.result.runs for event in run.events if event.kind == "message")
        names = dict.fromkeys(self.trace.declared_name(each.strip()) for each in (*asked, *spoke))
        return [name for name in names if name not in BUILT_IN]

    def first(self, point: InputPoint) -> RecordedReply | None:
        return next(iter(self.trace.answers(point)), None)

    def after(self, point: InputPoint) -> list[TraceEvent]:
        """All that followed its first answer."""
        first = self.first(point)
        return self.trace.events[first.at + 1 :] if first else []

    def course(self, point: InputPoint | None = None) -> list[TraceEvent]:
        """What happened, or what followed that point's first answer, with how the app ended.

        It is sorted, since nodes that run side by side come in any order. It lacks the outcomes of the app's own
        conditions, since one after which the same is done is no difference.
        """
        events = [each for each in (self.after(point) if point else self.trace.events) if each.kind != "branch"]
        stops = " ".join(run.stop.reason for run in self.result.runs)
        if self.trace.loop:
            events, stops = events[:_START_OF_A_LOOP], "in a loop"
        return [*sorted(events), TraceEvent("end", self.result.failure or "", stops)]

    def work_after(self, point: InputPoint) -> list[TraceEvent]:
        """The other roles, the tools and the declared steps that followed its first answer, in that turn."""
        steps = {step for team in self.trace.maps.values() for step in team.steps}
        work: dict[str, TraceEvent] = {}
        for event in self.after(point):
            if event.kind == "turn":
                break
            if event.name == point.name or event.name in BUILT_IN:
                continue
            if event.kind in ("ask", "tool"):
                work[event.name] = event
            elif event.kind == "step" and event.name in steps:
                work.setdefault(event.name, event)
        return list(work.values())

    def is_for_user(self, sink: Sink) -> bool:
        """What a web app or a page prints is its server's log, which its user never sees."""
        if sink.name != "printed":
            return True
        return not any(each.name in ("responded", "shown") for each in self.flows.sinks("result"))

    def sinks_after(self, point: InputPoint, *kinds: SinkKind) -> list[Sink]:
        first = self.first(point)
        return [sink for sink in self.flows.sinks(*kinds) if first and sink.at > first.at]


def by_roles_and_tools(work: list[TraceEvent]) -> list[TraceEvent]:
    return [event for event in work if event.kind != "step"]


def without(work: list[TraceEvent], other: list[TraceEvent]) -> list[TraceEvent]:
    """Roles and tools come before mere steps."""
    names = {event.name for event in other}
    return sorted((event for event in work if event.name not in names), key=lambda event: event.kind == "step")
