"""What happened in a try, in terms that mean the same on every framework: turns, tool calls and an ending."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from rolecall._internal.names import fold
from rolecall._internal.patterns import without_ids_and_times
from rolecall._internal.search.engine.plan import InputPoint
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.trace import OUTPUTS, RecordedReply

# `cut` is a loop with a limit that is too high to reach, and `endless` one with none.
Ending = Literal["done", "rejected", "limit", "error", "waiting", "endless", "cut"]
ENDING_WORDS: dict[Ending, str] = {
    "done": "ends as done",
    "rejected": "ends as rejected",
    "limit": "ends at its limit",
    "error": "ends in an error",
    "waiting": "waits for a person",
    "endless": "goes on with no limit",
    "cut": "goes on",
}


class Step(NamedTuple):
    """`again` is a further request within a turn: after a tool's result, a failure or a reply of no use."""

    kind: Literal["turn", "again", "tool"]
    name: str  # of the role or the tool
    answer: RecordedReply | None = None  # a role's
    arguments: str = ""  # a tool's

    @property
    def words(self) -> str:
        if self.kind == "tool":
            return f"calls {self.name}({self.arguments})"
        return f"asks {'the user' if self.name == 'user' else self.name}{' again' if self.kind == 'again' else ''}"


@dataclass(eq=False)
class Course:
    steps: list[Step]
    ending: Ending
    delivered: list[RecordedReply]  # the answers whose marks are in what the app prints, returns or writes

    @staticmethod
    def of(each: Try) -> "Course":
        if (course := _courses.get(each)) is None:
            course = _courses[each] = Course._read(each)
        return course

    @staticmethod
    def _read(each: Try) -> "Course":
        steps: list[Step] = []
        for are_calls, group in groupby(_steps(each), lambda step: step.kind == "tool"):
            own = list(group)  # the calls of one reply may run in any order
            steps += sorted(own, key=lambda step: (step.name, step.arguments)) if are_calls else own
        results = (sink for sink in each.flows.sinks("result") if sink.name in OUTPUTS and each.is_for_user(sink))
        held = each.flows.into(results) & each.flows.work
        delivered = [one for one in each.trace.model_replies if one.sources & held and one.reply.kind != "call"]
        return Course(steps, _ending(each), delivered)

    @property
    def outline(self) -> list[str]:
        return [*(f"{step.kind} {step.name}" for step in self.steps), self.ending]

    @property
    def result(self) -> list[str]:
        """The roles whose text it delivers."""
        return list(dict.fromkeys(answer.point.name for answer in self.delivered))

    @property
    def turns(self) -> list[RecordedReply]:
        """The first answer of each."""
        return [step.answer for step in self.steps if step.answer and step.kind == "turn"]

    def words_after(self, point: InputPoint) -> list[str]:
        """All that followed the first answer there."""
        first = next((n for n, step in enumerate(self.steps) if step.answer and step.answer.point == point), None)
        following = self.steps[first + 1 :] if first is not None else []
        others = [f"{name}'s" for name in self.result if name != point.name]  # its own answer may have no mark
        delivers = f"delivers {' and '.join(others)} text" if others else "delivers no other role's text"
        return [*(step.words for step in following), ENDING_WORDS[self.ending], delivers]


_courses = WeakKeyDictionary[Try, Course]()  # each is kept for as long as its try


def _steps(each: Try) -> Iterator[Step]:
    answers = {answer.at: answer for answer in each.trace.replies}
    calls = [event for run in each.result.runs for event in run.events if event.kind == "tool_call"]
    asked: list[RecordedReply] = []
    for at, event in enumerate(each.trace.events):
        if event.kind == "tool":
            call = next((call for call in calls if call.tool == event.name), None)
            calls = [other for other in calls if other is not call]
            yield Step("tool", event.name, arguments=_arguments(call.arguments if call else None))
        elif event.kind in ("ask", "person") and (answer := answers.get(at)):
            yield Step("again" if _goes_on(answer, asked, each) else "turn", event.name, answer)
            asked.append(answer)


def _arguments(given: object) -> str:
    if not isinstance(given, dict):
        given = {"input": given} if given else {}
    pairs = sorted(given.items())
    # A framework may turn the model's 7 into the 7.0 that the function takes.
    plain = ((name, int(value) if isinstance(value, float) and value.is_integer() else value) for name, value in pairs)
    text = ", ".join(f"{name}={json.dumps(value, ensure_ascii=False, default=str)}" for name, value in plain)
    return without_ids_and_times(text)


def _goes_on(answer: RecordedReply, earlier: list[RecordedReply], each: Try) -> bool:
    """Others may come between two requests of one turn if they run beside it, but then it gets no text of theirs."""
    before = next((one for one in reversed(earlier) if one.point.name == answer.point.name), None)
    if before is None or answer.point.kind != "model" or not is_unfinished(before, each):
        return False
    if before is earlier[-1]:
        return True
    between = sum(one.sources for one in earlier if one.at > before.at)
    is_nested = is_delegated(earlier[earlier.index(before) + 1], each)
    return before.reply.kind == "call" and (is_nested or not (answer.request and answer.request.sources & between))


def is_delegated(answer: RecordedReply, each: Try) -> bool:
    """Whether another role has asked for it, in a tool or as a coworker, and goes on with its own turn afterwards."""
    before = next((one for one in reversed(each.trace.replies) if one.at < answer.at), None)
    if before is None or before.point.kind != "model" or before.point.name == answer.point.name:
        return False
    if before.reply.kind == "call":  # a tool that gets no made-up result is one that starts a team
        return any(event.kind == "tool" for event in each.trace.events[before.at : answer.at])
    pair = fold(answer.point.name), fold(before.point.name)
    said = (event for run in each.result.runs for event in run.events if event.kind == "message" and not event.handoff)
    return before.reply.kind == "handoff" and any((fold(it.sender), fold(it.recipient or "")) == pair for it in said)


def is_called_by_code(point: InputPoint, each: Try) -> bool:
    """Whether it is a tool that the app calls by itself, and not because a model asks for it."""
    asked_for = (tool for answer in each.trace.model_replies for tool in answer.reply.tools)
    return point.kind == "tool" and each.trace.questions[point].goes_to_code and point.name not in asked_for


def is_unfinished(answer: RecordedReply, each: Try) -> bool:
    """Whether it is no answer that a turn would end with."""
    reply = answer.reply
    if reply.kind == "say":
        return not reply.text.strip() or bool(each.trace.questions[answer.point].shape)
    return reply.kind in ("call", "fail")


def _ending(each: Try) -> Ending:
    if loop := each.trace.loop:
        return "cut" if loop.is_bounded else "endless"
    reason = each.result.runs[-1].stop.reason if each.result.runs else "completed"
    if reason in ("max_turns", "budget"):
        return "limit"
    if each.result.error and not each.trace.lingered:
        return "error"
    if reason == "needs_human":
        return "waiting"
    return "rejected" if reason in ("rejected", "blocked") else "done"
