"""What the checks of verdicts share: the yes-or-no fields of a reply, the work behind a gate, and its rule."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from rolecall._internal.analysis.infer import plain_name
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.samples import Path
from rolecall._internal.search import lexicon
from rolecall._internal.search.engine.corpus import Corpus
from rolecall._internal.search.engine.mutations import other_values, planned
from rolecall._internal.search.engine.plan import InputPoint, Reply
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.prompts import offered_words
from rolecall._internal.search.observe.trace import TraceEvent
from rolecall._internal.values import as_text

_MOST_FIELDS = 3


class YesOrNo(NamedTuple):
    """A reply, or a field of a structured one, that says yes or no."""

    point: InputPoint
    base: Try
    path: Path
    yes: Reply
    no: Reply

    @property
    def name(self) -> str:
        return next((step for step in reversed(self.path) if isinstance(step, str)), "verdict")

    def shown(self, reply: Reply) -> str:
        return ": ".join(self.words(reply))

    def words(self, reply: Reply) -> tuple[str, ...]:
        value = as_text(reply.values[self.path])
        return (self.name, value) if self.path else (value,)

    def site(self, corpus: Corpus) -> Site | None:
        """Where the app reads the field, or else declares it."""
        asked = corpus.site_of(self.point)
        return corpus.code.site_of_name(self.name, asked) if self.path else asked


def verdicts_at(point: InputPoint, corpus: Corpus) -> list[YesOrNo]:
    """Those that are named as verdicts come first."""
    base = corpus.best(lambda each: any(one.reply.kind == "json" for one in each.trace.answers(point)))
    found = list(_verdicts(point, base, corpus.questions[point].shape)) if base else []
    return sorted(found, key=lambda each: each.name not in lexicon.VERDICT_NAME)[:_MOST_FIELDS]


def verdict_in_words(point: InputPoint, corpus: Corpus) -> list[YesOrNo]:
    """If the prompt offers a yes and a no, and the app never looks at the reply."""
    question = corpus.questions[point]
    words = offered_words(question.prompt) if not (question.shape or corpus.comparisons[point]) else []
    yes, no = ([Reply.of(say=word) for word in words if word in listed] for listed in (lexicon.YES, lexicon.NO))
    return [YesOrNo(point, corpus.reaching(point), (), yes[0], no[0])] if yes and no else []


def _verdicts(point: InputPoint, base: Try, shape: Any) -> Iterator[YesOrNo]:
    reply = planned(next(each.reply for each in base.trace.answers(point) if each.reply.kind == "json"))
    others = list(other_values(shape, shape, reply.data))
    for path, value in reply.values.items():
        options = [value, *(other for at, other in others if at == path and other is not None)]
        yes = [each for each in options if each is True or (isinstance(each, str) and each in lexicon.YES)]
        no = [each for each in options if each is False or (isinstance(each, str) and each in lexicon.NO)]
        if yes and no and any(isinstance(step, str) for step in path):
            yield YesOrNo(point, base, path, reply.having(path, yes[0]), reply.having(path, no[0]))


def onward_work(each: Try, point: InputPoint) -> list[TraceEvent]:
    """What follows its first answer, unless that only leads back to it."""
    answers, work = each.trace.answers(point), each.work_after(point)
    if not answers:
        return []
    first = answers[0]
    others = [one for one in each.trace.replies if one.at > first.at and one.point.name != point.name]
    again = next((one for one in answers if others and one.at > others[0].at and one.turn == first.turn), None)
    if again is None or again.request is None:
        return work
    between = {event.name for event in each.trace.events[first.at : again.at]}
    earlier = {event.name for event in each.trace.events[: first.at]}
    fed_back = each.flows.listed(each.flows.with_origins(again.request.sources) & each.flows.marked)
    if any(source.at > first.at and source.name != point.name for source in fed_back):
        return []
    return [event for event in work if event.name in between - earlier]


def selector_for(work: TraceEvent) -> dict[str, str]:
    return {{"ask": "from", "step": "step", "tool": "tool"}[work.kind]: plain_name(work.name)}


def needs_a_yes(work: TraceEvent, role: str, *words: str) -> dict[str, Any]:
    """The words are those of the yes, in order."""
    pattern = r"(?i)\b" + r"\W+".join(map(as_pattern, words)) + r"\b"
    yes = {"from": plain_name(role), "matches": pattern}
    return {"name": f"{work.name} needs a yes from {role}", "each": selector_for(work), "preceded_by": yes}


def as_pattern(word: str) -> str:
    return re.escape(word).replace("\\ ", " ")
