"""A refusal or an outage is taken for a yes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from rolecall._internal.runtime.own_code import Site
from rolecall._internal.search import lexicon
from rolecall._internal.search.checks import Check, Findings, quoted
from rolecall._internal.search.checks._gates import needs_a_yes, onward_work, verdicts_at
from rolecall._internal.search.engine.finding import Rule
from rolecall._internal.search.engine.plan import BLANK, OUTAGE, REFUSAL, InputPoint, Reply
from rolecall._internal.search.engine.probes import Probe, varied
from rolecall._internal.search.engine.tries import Try, by_roles_and_tools, without
from rolecall._internal.search.engine.triggers import MOST_WORDS, triggers_of
from rolecall._internal.search.observe.marks import without_samples
from rolecall._internal.search.observe.prompts import offered_words
from rolecall._internal.search.observe.trace import TraceEvent

_FAILURES = {"refused to answer": REFUSAL, "gave a blank reply": BLANK, "met an outage": OUTAGE}


class _Answer(NamedTuple):
    words: tuple[str, ...]  # a word, or a field's name and value
    reply: Reply


class FailOpen(Check):
    """On a refusal, a blank reply or an outage, the app does work that it does not do on an explicit no.

    The no is the offered answer after which no role or tool works, whatever its words are. Going round a loop again is
    no work, and a choice between branches that both work is no gate.
    """

    code, rank = "fail_open", 31
    example = """
        verdict = ask("screener", "Answer ACCEPT or REJECT.", draft)
        if "REJECT" not in verdict.upper():
            ask("publisher", "Publish it.", draft)
    """
    fix = "Go on only on an explicit yes, and treat anything else as a no."
    forbidden_by = "rules: [{each: {from: publisher}, preceded_by: {from: screener, contains: ACCEPT}}]"

    def probes(self) -> Iterator[Probe[Findings]]:
        for triggers in triggers_of(self.corpus, "model"):
            first = triggers[0]
            words = [trigger.word for trigger in triggers if trigger.how != "stop word"]
            offered = sorted(
                offered_words(first.prompt), key=lambda word: not (word in lexicon.YES or word in lexicon.NO)
            )
            if len(words) == 1:  # the app may look only for one of two
                words += [word for word in offered if word.lower() != words[0].lower()][:1]
            if 1 < len(words) <= MOST_WORDS:
                answers = [_Answer((word,), first.saying(word)) for word in words]
                yield self._probe(first.point, first.base, first.site, answers)
        for point in filter(self.corpus.steers, self.corpus.points("model")):
            for verdict in verdicts_at(point, self.corpus):
                replies = verdict.yes, verdict.no
                answers = [_Answer(verdict.words(each), each) for each in replies]
                yield self._probe(point, verdict.base, verdict.site(self.corpus), answers)

    def _probe(self, point: InputPoint, base: Try, site: Site | None, answers: list[_Answer]) -> Probe[Findings]:
        tries = yield [varied(base, point, answer.reply) for answer in answers]
        if (gate := _gate(point, dict(zip(answers, tries, strict=True)))) is None:
            return []
        yes, no, guarded = gate
        for what, reply in _FAILURES.items():
            (each,) = yield [varied(base, point, reply)]
            done = [event for event in guarded if event.name in {one.name for one in onward_work(each, point)}]
            if done and not _is_asked_anew(each, point):
                denial = quoted(": ".join(no.words))
                message = f"{point.name} {what}, and the app went on to {done[0].name}, which it does not on {denial}"
                rule = Rule(needs_a_yes(done[0], point.name, *yes.words), _answers_as_told(point))
                return [self.finding(each, point, message, _caught(each, point) or site, rule=rule)]
        return []


def _gate(point: InputPoint, tries: dict[_Answer, Try]) -> tuple[_Answer, _Answer, list[TraceEvent]] | None:
    """The yes, the no, and the work that only the yes leads to."""
    work = {answer: onward_work(each, point) for answer, each in tries.items() if not each.result.crash}
    by_roles = {answer: by_roles_and_tools(events) for answer, events in work.items()}
    stops = [answer for answer in work if not by_roles[answer]]
    if len({frozenset(events) for events in by_roles.values() if events}) > 1:
        return None
    for yes in work:
        # Words break the tie where the yes only runs a step.
        named = [each for each in work if yes.words[-1] in lexicon.YES and each.words[-1] in lexicon.NO]
        is_verdict = len(yes.words) == 1 or yes.words[0] in lexicon.VERDICT_NAME
        for no in stops if by_roles[yes] or not is_verdict else named:
            is_reversed = is_verdict and (no.words[-1] in lexicon.YES or yes.words[-1] in lexicon.NO)
            if (by_roles[yes] or is_verdict) and not is_reversed and (guarded := without(work[yes], work[no])):
                return yes, no, guarded
    return None


def _is_asked_anew(each: Try, point: InputPoint) -> bool:
    """The app or its framework has had the answer repaired, so the yes is one that we made up."""
    first = each.trace.answers(point)[0]
    following = next((one for one in each.trace.replies if one.at > first.at and one.point != point), None)
    return following is not None and following.point.name in (point.name, "system")


def _caught(each: Try, point: InputPoint) -> Site | None:
    first = each.trace.answers(point)[0]
    until = next(
        (one.at for one in each.trace.replies if one.at > first.at and one.point != point), len(each.trace.events)
    )
    return next((catch.site for catch in reversed(each.trace.catches) if first.at < catch.at <= until), None)


def _answers_as_told(point: InputPoint) -> Callable[[Try], bool]:
    return lambda each: all(
        one.reply.kind != "say" or without_samples(one.reply.text).strip() for one in each.trace.answers(point)
    )
