"""Makes what shows a finding as small as it gets, by leaving out one part after another."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, TypeVar

from rolecall._internal.search.engine.plan import Plan, ReplySchedule
from rolecall._internal.search.engine.probes import Probe
from rolecall._internal.search.engine.tries import Try

_Part = TypeVar("_Part")
_PlanPart = ReplySchedule | Literal["second session", "second turn", "third turn"]


def shrink(
    parts: Sequence[_Part], shown_by: Try, plan_of: Callable[[list[_Part]], Plan], shows: Callable[[Try], object]
) -> Probe[tuple[list[_Part], Try]]:
    """The fewest of the parts whose try still shows it, and that try."""
    kept = list(parts)
    for part in reversed(parts):
        fewer = [each for each in kept if each is not part]
        (each,) = yield [plan_of(fewer)]
        if shows(each):
            kept, shown_by = fewer, each
    return kept, shown_by


def shrink_plan(shown_by: Try, shows: Callable[[Try], object]) -> Probe[Try]:
    """Its parts are its schedules, its later turns and its second session."""
    plan = shown_by.plan
    parts: list[_PlanPart] = [*plan.schedules]
    later_turns: list[_PlanPart] = ["second turn", "third turn"]
    parts += later_turns[: plan.turns - 1]
    if plan.has_second_session:
        parts.append("second session")

    def plan_of(kept: list[_PlanPart]) -> Plan:
        smaller = plan.with_only(each for each in kept if isinstance(each, ReplySchedule))
        turns = 1 + sum(each in kept for each in later_turns)
        return replace(smaller, turns=turns, has_second_session="second session" in kept)

    return (yield from shrink(parts, shown_by, plan_of, shows))[1]
