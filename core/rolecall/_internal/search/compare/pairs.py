"""Plays what was said in one app's try on the other app, and finds where the two part."""

import ast
import json
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.names import fold
from rolecall._internal.search.describe.course import Course, Ending, Step, is_unfinished
from rolecall._internal.search.describe.schemas import plain_schema
from rolecall._internal.search.describe.survey import Survey
from rolecall._internal.search.engine.plan import Plan
from rolecall._internal.search.engine.scripts import said_in
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.rewrite import called_name
from rolecall._internal.search.observe.trace import RecordedReply
from rolecall._internal.values import shared_start

_AT_ONCE = ("gather", "TaskGroup", "create_task", "ThreadPoolExecutor", "Thread", "Send", "ConcurrentBuilder")


class Parting(NamedTuple):
    """The steps that both took, as the old app took them, and what each did next. None is its ending."""

    common: list[Step]
    next_steps: tuple[Step | None, Step | None]


@dataclass(eq=False)
class Sides:
    """The old app and the new, and what counts as the same in both."""

    surveys: tuple[Survey, Survey]
    names: tuple[str, str]  # in messages
    role_names: RoleNames

    @cached_property
    def is_one_framework(self) -> bool:
        return self.surveys[0].framework == self.surveys[1].framework

    @cached_property
    def has_any_order(self) -> bool:
        """Whether either has roles that work side by side."""
        return any(map(_runs_side_by_side, self.surveys))

    @cached_property
    def _entries(self) -> list[dict[str, str]]:
        """What a script for each side calls its roles, by their common names."""
        resolve = self.role_names.resolve
        return [
            {resolve(one.entry): one.entry for each in found.tries for one in each.trace.replies}
            for found in self.surveys
        ]

    def in_each(self, old: object, new: object) -> str:
        return f"{old} in {self.names[0]}, and {new} in {self.names[1]}"

    def only(self, old: list[str], new: list[str]) -> str:
        """In words, what each side has and the other lacks."""
        sides = zip(self.names, (old, new), strict=True)
        return "; ".join(f"only {name} gives {', '.join(own)}" for name, own in sides if own)

    def key(self, step: Step) -> Hashable:
        return step.kind, fold(step.name) if step.kind == "tool" else self.role_names.resolve(step.name), step.arguments

    def plan_on(self, side: int, each: Try) -> Plan:
        """For that side to be told what was said in the other's try. Its own plan would not fit another app."""
        theirs = self._entries[side]
        for_ever = {one.point.name for one in each.plan.schedules if one.repeats}
        replies = {}
        for entry, own in said_in(each).items():
            written = [reply.written for reply in own]
            if each.trace.loop or entry in for_ever:
                written[-1] = written[-1] | {"repeat": True}
            replies[theirs.get(self.role_names.resolve(entry), entry)] = written
        kept = tuple(one for one in each.plan.schedules if one.point.kind in ("tool", "input"))
        plan = each.plan
        script = json.dumps({"replies": replies})
        return Plan(kept, plan.turns, plan.has_second_session, max_loop_requests=plan.max_loop_requests, script=script)


def _runs_side_by_side(found: Survey) -> bool:
    for team in found.corpus.teams.values():
        chosen = {(source, target) for (source, _), target in team.routes.items()}
        sources = Counter(source for source, target in team.edges if (source, target) not in chosen)
        if team.joins or len(team.entries) > 1 or max(sources.values(), default=0) > 1:
            return True
    code = found.corpus.code
    is_async = any(keyword.arg == "async_execution" for keyword, _ in code.nodes(ast.keyword))
    return is_async or any(called_name(call).startswith(("Parallel", *_AT_ONCE)) for call, _ in code.calls)


@dataclass(eq=False)
class Pair:
    """A try of each app, on the same replies. That of the `origin` side came first."""

    sides: Sides
    tries: tuple[Try, Try]
    origin: int

    @cached_property
    def courses(self) -> tuple[Course, Course]:
        return Course.of(self.tries[0]), Course.of(self.tries[1])

    @cached_property
    def steps(self) -> tuple[list[Step], list[Step]]:
        """How often a turn asks its model is up to each framework."""
        old, new = (
            [step for step in course.steps if step.kind != "again" or self.sides.is_one_framework]
            for course in self.courses
        )
        return old, new

    @cached_property
    def is_reordered(self) -> bool:
        old, new = ([self.sides.key(step) for step in steps] for steps in self.steps)
        return old != new and Counter(old) == Counter(new)

    @cached_property
    def parting(self) -> Parting | None:
        old, new = self.steps
        if self.sides.has_any_order:
            new = _in_order_of(old, new, self.sides)
        keys = [[self.sides.key(step) for step in steps] for steps in (old, new)]
        count = shared_start(*keys)
        following = next(iter(old[count:]), None), next(iter(new[count:]), None)
        endings = [course.ending for course in self.courses]
        stopped = [ending for step, ending in zip(following, endings, strict=True) if step is None]
        if len(stopped) == 2 and _are_alike(*endings):
            return None
        if len(stopped) == 1 and stopped[0] in ("endless", "cut"):  # we ended it, so only the endings can differ
            return None if _are_alike(*endings) or "cut" in endings else Parting(old[:count], (None, None))
        return Parting(old[:count], following)

    def turns(self) -> list[tuple[RecordedReply, RecordedReply]]:
        """Those that both had before they parted, and before a framework handled an unfinished one in its own way."""
        old, new = self.steps
        old = self.parting.common if self.parting else old
        new = _in_order_of(old, new, self.sides)
        found = []
        for one, other in zip(old, new, strict=False):
            if one.kind == "turn" and one.answer and other.answer:
                found.append((one.answer, other.answer))
                if not self.sides.is_one_framework and (self.last_of(0, one) or self.last_of(1, other)):
                    break
        return found

    def answer_schemas(self, turns: tuple[RecordedReply, RecordedReply]) -> list[Any]:
        """The plain schema that each side asks for in those turns, or None for text."""
        shapes = (each.trace.questions[turn.point].shape for each, turn in zip(self.tries, turns, strict=True))
        return [plain_schema(shape) if shape else None for shape in shapes]

    def last_of(self, side: int, turn: Step) -> RecordedReply | None:
        """The answer with which that turn ended, if it is a call, a failure or a reply of no use."""
        steps = self.courses[side].steps
        own = [step for step in steps[steps.index(turn) + 1 :] if step.answer and step.name == turn.name]
        count = next((n for n, step in enumerate(own) if step.kind == "turn"), len(own))
        last = [turn, *own][count].answer
        return last if last and last.point.kind == "model" and is_unfinished(last, self.tries[side]) else None


def _in_order_of(model: list[Step], steps: list[Step], sides: Sides) -> list[Step]:
    left, ordered = list(steps), []
    for wanted in model:
        if (found := next((n for n, step in enumerate(left) if sides.key(step) == sides.key(wanted)), None)) is None:
            break
        ordered.append(left.pop(found))
    return [*ordered, *left]


def _are_alike(one: Ending, other: Ending) -> bool:
    """A framework's limit is the same as a loop that the app leaves after as many turns."""
    both = {one, other}
    return len(both) == 1 or both in ({"limit", "done"}, {"limit", "rejected"})
