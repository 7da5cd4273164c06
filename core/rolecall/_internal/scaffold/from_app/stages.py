"""The stages of an app, and the paths that its tries took through them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from rolecall._internal.names import BUILT_IN, fold
from rolecall._internal.samples import Path
from rolecall._internal.scaffold.blueprint import RESERVED
from rolecall._internal.scaffold.code import identifier
from rolecall._internal.scaffold.models import Model
from rolecall._internal.search.describe.course import Course, Ending, is_delegated, is_unfinished
from rolecall._internal.search.describe.survey import Survey
from rolecall._internal.search.describe.templates import SPEAKERS, Prompt, Templates, sentences_of
from rolecall._internal.search.engine.plan import InputPoint
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.trace import RecordedReply

_MOST_STAGES = 6  # of one role. With more, its prompt has something in it that differs each time.


@dataclass(eq=False)
class SeenStage:
    """The turns of one role in which the app said the same to it."""

    name: str
    role: str
    turns: list["SeenTurn"] = field(default_factory=list)
    model: Model | None = None  # of its replies

    @property
    def points(self) -> set[InputPoint]:
        return {turn.first.point for turn in self.turns}

    def field_code(self, path: Path) -> str | None:
        """What follows a reply in code, to reach that field. None for one in a list."""
        model, code = self.model, ""
        for step in path:
            if model is None or step not in model.fields:
                return None
            own = model.fields[str(step)]
            model, code = None if own.annotation.startswith("list") else own.inner, f"{code}.{own.name}"
        return code


class SeenTurn(NamedTuple):
    stage: SeenStage
    first: RecordedReply  # which has the request
    last: RecordedReply  # which has the reply
    prompt: Prompt | None
    path: "SeenPath"


@dataclass(eq=False)
class SeenPath:
    shown_by: Try
    ending: Ending
    turns: list[SeenTurn] = field(default_factory=list)

    def stage_of(self, answer: RecordedReply) -> SeenStage | None:
        return next((turn.stage for turn in self.turns if turn.last.at == answer.at), None)


def paths_of(found: Survey) -> list[SeenPath]:
    """Of the tries in which each turn ended with a reply, the simplest first."""
    templates = Templates(found.corpus, [found.task])
    words = [gate.word for gate in found.gates if gate.word]
    names = {*map(fold, (*found.corpus.roles, *SPEAKERS))}
    seen = []
    for each in (*found.single_tries, *found.troubles):
        if turns := _turns(each, course := Course.of(each)):
            prompts = [
                templates.own(first, each, words, with_headings=True) if first.sent else None for first, _ in turns
            ]
            seen.append((SeenPath(each, course.ending), turns, prompts))

    def words_of(prompt: Prompt) -> frozenset[str]:
        """A number may count the rounds, and None may stand for a reply that is yet to come."""
        return frozenset(
            re.sub(r"\d+| ?\bNone\b", "", each) for each in sentences_of(prompt.templates, lambda it: fold(it) in names)
        )

    kinds = {
        (first.point.name, words_of(prompt))
        for _, turns, prompts in seen
        for (first, _), prompt in zip(turns, prompts, strict=True)
        if prompt
    }
    counts, taken = Counter(role for role, _ in kinds), set(RESERVED)
    stages: dict[object, SeenStage] = {}
    for path, turns, prompts in seen:
        latest: dict[InputPoint, SeenStage] = {}
        for (first, last), prompt in zip(turns, prompts, strict=True):
            role = first.point.name
            if prompt:
                key = (role, words_of(prompt)) if counts[role] <= _MOST_STAGES else first.point
                if key not in stages:
                    number = sum(stage.role == role for stage in stages.values()) + 1
                    stages[key] = SeenStage(identifier(role if number == 1 else f"{role} {number}", taken), role)
                latest[first.point] = stages[key]
            path.turns.append(turn := SeenTurn(latest[first.point], first, last, prompt, path))
            turn.stage.turns.append(turn)
    return [path for path, _, _ in seen]


def _turns(each: Try, course: Course) -> list[tuple[RecordedReply, RecordedReply]]:
    """The first and the last answer of each, up to the user's next words. Empty if one did not end with a reply."""
    turns: list[tuple[RecordedReply, RecordedReply]] = []
    for step in course.steps:
        if step.name == "user" and turns:
            break
        if step.answer is None or step.name in BUILT_IN:
            continue
        if is_delegated(step.answer, each):  # it is no turn of the team's
            return []
        if step.kind == "turn":
            turns.append((step.answer, step.answer))
            continue
        number = max(n for n, (first, _) in enumerate(turns) if first.point.name == step.name)
        if turns[number][1].reply.kind != "call":  # it is the framework that asks again
            return []
        turns[number] = turns[number][0], step.answer
    is_blank = [last.reply.kind == "say" and not each.trace.questions[last.point].shape for _, last in turns]
    has_ended = all(blank or not is_unfinished(last, each) for (_, last), blank in zip(turns, is_blank, strict=True))
    return turns if has_ended else []
