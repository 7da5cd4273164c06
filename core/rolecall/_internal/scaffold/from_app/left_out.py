"""What an app does that a port has no counterpart for. Each becomes a TODO."""

import re
from collections.abc import Iterator

from rolecall._internal.names import fold
from rolecall._internal.scaffold.from_app.stages import SeenStage
from rolecall._internal.search.describe.course import Course, is_called_by_code, is_delegated
from rolecall._internal.search.describe.survey import Survey
from rolecall._internal.search.describe.templates import split_sentences
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.values import shorten

_WORD = re.compile(r"[^\W\d_]{3,}")
_FEWEST_UNKNOWN = 3  # words, that show a sentence to be from elsewhere


def left_out(found: Survey, stages: list[SeenStage]) -> Iterator[str]:
    ported = {fold(stage.role) for stage in stages}
    for role in (*found.coverage.missed("roles"), *found.corpus.roles):
        if fold(role) not in ported:
            yield f"no try shows a whole turn of {role}, so that role was not carried over"
    for route in found.coverage.missed("routes"):
        yield f"no try took the route {route}, so it was not carried over"
    for point, question in found.corpus.questions.items():
        if peers := [each.text for each in question.actions if each.kind == "handoff"]:
            yield f"let {point.name} hand off to {', '.join(peers)}"
        if point.name == "system":
            yield "a manager of the framework's asks a model who is next, which these routes do not"
        if point.kind == "approval":
            yield "the app has a person approve a call"
    for each in found.single_tries:
        for answer in each.trace.replies:
            if is_called_by_code(answer.point, each):
                yield f"the app's own code calls the tool {answer.point.name}"
            if answer.point.kind == "model" and is_delegated(answer, each):
                yield f"{answer.point.name} works for another role, inside its turn"
        speakers = [step.name for step in Course.of(each).steps if step.kind == "turn"]
        if "user" in speakers[1:]:
            yield "the app asks its user more than once"
        if each.flows.into(each.flows.sinks("result", name="written")) & each.flows.work:
            yield "the app writes a reply into a file"
        for sink in each.flows.sinks("shell", "python", "sql"):
            yield f"the app passes a reply to {sink.name}"
    if any(map(_remembers, found.tries)):
        yield "the app gives its roles what was said at earlier requests"


def _remembers(each: Try) -> bool:
    earlier = each.flows.marked & each.flows.of_turn(0)
    return any(sink.turn and sink.sources & earlier for sink in each.flows.sinks("request"))


def frozen_text(prompt: str, found: Survey) -> str | None:
    """The first sentence that is not in the app's code or its files of prompts, such as what it has looked up."""
    known = {word.lower() for text in found.corpus.code.texts for word in _WORD.findall(text.value)}
    known |= {word.lower() for role in found.corpus.roles for word in _WORD.findall(role)}
    for sentence in split_sentences(prompt):
        if sum(word.lower() not in known for word in _WORD.findall(sentence)) >= _FEWEST_UNKNOWN:
            return shorten(sentence, 80)
    return None
