"""The words that a role is told to answer with, and that the app looks for."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from rolecall._internal.runtime.own_code import Site
from rolecall._internal.samples import Path, resolved
from rolecall._internal.search.engine.corpus import Corpus, best
from rolecall._internal.search.engine.mutations import label_fields, labels, planned
from rolecall._internal.search.engine.plan import BLANK, InputPoint, Plan, Reply
from rolecall._internal.search.engine.probes import varied
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.marks import SAMPLE, as_planned
from rolecall._internal.search.observe.prompts import spelling_in
from rolecall._internal.search.observe.trace import Comparison, Question

MOST_WORDS = 4  # of one point, which a probe tries
_WORD = re.compile(r"[^\W\d_][^\n{}<>`=]{0,38}[^\s:{}<>`=]")
_PATTERN_SYNTAX = re.compile(r"\\[a-zA-Z]|\[.*?\]|\(\?P?<\w+>|\(\?\w+\)")  # its letters are no words
_WORDS_IN_PATTERN = re.compile(r"(?<!\\)[^\W\d]{2,}(?: [^\W\d]{2,})*")


class Trigger(NamedTuple):
    """A word in an answer that decides what the app does next."""

    point: InputPoint
    word: str  # as the prompt spells it
    site: Site | None
    base: Try
    answer: Reply = BLANK  # into which the word goes
    path: Path = ()
    how: Literal["whole", "inside", "stop word"] = "whole"

    @property
    def prompt(self) -> str:
        return self.base.trace.questions[self.point].prompt

    def saying(self, text: str) -> Reply:
        """In the place of the word, so that what the app needs around it stays."""
        old, word = str(self.answer.values.get(self.path, "")), re.compile(re.escape(self.word), re.I)
        has_frame = word.search(old) and word.sub("", as_planned(old).replace(SAMPLE, "")).strip()
        return self.answer.having(self.path, word.sub(lambda _: text, old, count=1) if has_frame else text)

    def plan(self, text: str) -> Plan:
        return self.plan_with(self.saying(text))

    def plan_with(self, reply: Reply) -> Plan:
        return varied(self.base, self.point, reply)

    @property
    def spellings(self) -> list[str]:
        """Those in which real models give the word. In a field they add no marks."""
        word = self.word
        other_case = word.capitalize() if word.isupper() or word.islower() else word.lower()
        forms = [other_case] if self.path else [f"**{word}**", f"{word}.", other_case]
        return [form for form in forms if form != word]


_known = WeakKeyDictionary[Corpus, dict[InputPoint, list[Trigger]]]()  # kept for as long as their corpus


def _triggers_by_point(corpus: Corpus) -> dict[InputPoint, list[Trigger]]:
    alike: dict[tuple[InputPoint, Path, str], list[Trigger]] = {}
    for trigger in (trigger for each in corpus.tries for trigger in _triggers(each, corpus)):
        alike.setdefault((trigger.point, trigger.path, trigger.word), []).append(trigger)
    found: dict[InputPoint, list[Trigger]] = {}
    for (point, _, word), triggers in alike.items():
        base = best(trigger.base for trigger in triggers)
        assert base
        # A stop word has its effect before any comparison of the app's own.
        chosen = min(triggers, key=lambda each: (each.how != "stop word", each.how != "inside"))
        framed = (each.answer for each in triggers if word.lower() in str(each.answer.values.get(each.path)).lower())
        found.setdefault(point, []).append(chosen._replace(base=base, answer=next(framed, chosen.answer)))
    return found


def triggers_of(corpus: Corpus, *kinds: str) -> list[list[Trigger]]:
    """Those of each input point. All the comparisons of one answer are one weakness."""
    if corpus not in _known:
        _known[corpus] = _triggers_by_point(corpus)
    points = corpus.points(*kinds)
    return [triggers for point, triggers in _known[corpus].items() if point in points]


def _triggers(each: Try, corpus: Corpus) -> Iterator[Trigger]:
    trace = each.trace
    for comparison in trace.comparisons:
        if comparison.is_sure and comparison.kind in ("word", "part", "ending", "pattern"):
            yield from _compared(comparison, each)
    for point, question in trace.questions.items():
        if point.kind != "model" or (first := each.first(point)) is None:
            continue
        for path in label_fields(first, trace):
            site, answer = corpus.code.route_site(point.name), planned(first.reply) if path else BLANK
            spelt = filter(None, (spelling_in(question.prompt, label) for label in labels(point.name, trace)))
            yield from (Trigger(point, word, site or corpus.site_of(point), each, answer, path) for word in spelt)
        for team in (team for team in trace.maps.values() if point.name in team.members):
            for stop in team.stop_words:
                is_told = point.name in (team.closers(stop) or team.members) and stop.text in question.prompt
                if is_told and not question.shape:
                    yield Trigger(point, stop.text, stop_site(corpus, stop.text), each, how="stop word")
            for name, word in team.words:
                if name == point.name and word in question.prompt:
                    yield Trigger(point, word, stop_site(corpus, word) or corpus.team_site(team), each, how="inside")


def stop_site(corpus: Corpus, word: str) -> Site | None:
    """Where the app gives a framework a word to look for."""
    makers = {stop.declared_with for team in corpus.teams.values() for stop in team.stop_words if stop.text == word}
    given = [site for _, site in corpus.code.calls_with(word)]
    made = [site for _, site in corpus.code.calls if any(name in site.text for name in makers)]
    return next(iter([*(site for site in given if site in made), *given, *made]), None)


def _compared(comparison: Comparison, each: Try) -> Iterator[Trigger]:
    answer, path = comparison.answer, comparison.path
    question = each.trace.questions[answer.point]
    if answer.point.kind == "tool" or (answer.reply.kind == "json" and not _is_free_text(path, question)):
        return
    words = [comparison.wanted]
    if comparison.kind == "pattern":
        words = _WORDS_IN_PATTERN.findall(_PATTERN_SYNTAX.sub("|", comparison.wanted))
    reply = planned(answer.reply) if path or comparison.held else BLANK
    for wanted in map(str.strip, words):
        if _WORD.fullmatch(wanted) and (word := spelling_in(question.prompt, wanted)):
            how: Literal["whole", "inside"] = "whole" if comparison.kind == "word" else "inside"
            yield Trigger(answer.point, word, comparison.site, each, reply, path, how)


def _is_free_text(path: Path, question: Question) -> bool:
    """A field that a schema limits to some values gets no other from a model."""
    schema = question.shape
    for step in path:
        schema = resolved(schema, question.shape)
        schema = schema.get("items") if isinstance(step, int) else schema.get("properties", {}).get(step)
    return bool(path) and not {"enum", "const"} & resolved(schema, question.shape).keys()
