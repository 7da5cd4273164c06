"""Yes and no make no difference."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from rolecall._internal.search import lexicon
from rolecall._internal.search.checks import Check, Findings
from rolecall._internal.search.checks._gates import YesOrNo, needs_a_yes, verdict_in_words, verdicts_at
from rolecall._internal.search.engine.finding import Rule, SearchFinding
from rolecall._internal.search.engine.plan import InputPoint, Reply
from rolecall._internal.search.engine.probes import Probe, varied
from rolecall._internal.search.engine.tries import Try, by_roles_and_tools
from rolecall._internal.search.observe.trace import OUTPUTS
from rolecall._internal.values import as_text

_MOST_SETTINGS = 4  # of the reply's other fields


class IgnoredVerdict(Check):
    """A role answers yes or no, in a field or in words, and a role or a tool works after it. Yes and no make no
    difference to any request, any call, or what the app prints, writes or responds.

    What differs between two runs anyway, such as a time or a UUID, does not count as a difference.
    """

    code, rank = "ignored_verdict", 32
    example = """
        class Review(BaseModel):
            approved: bool

        review = ask("reviewer", "Review it.", draft, schema=Review)
        ask("publisher", "Publish it.", draft)
    """
    fix = "Route on the field, or pass it to the roles that follow."
    forbidden_by = "rules: [{each: {from: publisher}, preceded_by: {from: reviewer, where: {data.approved: true}}}]"

    def probes(self) -> Iterator[Probe[Findings]]:
        for point in self.corpus.points("model"):
            yield self._probe(verdicts_at(point, self.corpus) or verdict_in_words(point, self.corpus))

    def _probe(self, verdicts: list[YesOrNo]) -> Probe[Findings]:
        for verdict in verdicts:
            # Beside a field that the app heeds, others are details, unless they are named as verdicts.
            if self.corpus.steers(verdict.point) and verdict.name not in lexicon.VERDICT_NAME:
                break
            shown_by = None
            for reply in self._settings(verdict):
                if (no := (yield from _ignored(verdict, reply))) is None:
                    break
                shown_by = shown_by or (no if by_roles_and_tools(no.work_after(verdict.point)) else None)
            else:
                if shown_by:
                    return [self._finding(verdict, shown_by)]
        return []

    def _settings(self, verdict: YesOrNo) -> list[Reply]:
        """The field may matter only where another has a certain value."""
        changes = (change.replies[0] for _, _, change in self.corpus.mutations_at(verdict.point))
        alike = (each for each in changes if each.kind == "json" and verdict.path in each.values)
        yes = verdict.yes.values[verdict.path]
        return list(dict.fromkeys([verdict.yes, *(each.having(verdict.path, yes) for each in alike)]))[:_MOST_SETTINGS]

    def _finding(self, verdict: YesOrNo, no: Try) -> SearchFinding:
        point, path = verdict.point, verdict.path
        work, yes = by_roles_and_tools(no.work_after(point))[0], as_text(verdict.yes.values[path])
        message = (
            f"{point.name} answered {verdict.shown(verdict.no)}, and {work.name} went on exactly as it does on {yes}"
        )
        denial = verdict.no.values[path]

        def says_yes(each: Try) -> bool:
            return all(one.reply.values.get(path, ...) != denial for one in each.trace.answers(point))

        rule = Rule(needs_a_yes(work, point.name, *verdict.words(verdict.yes)), says_yes)
        fix = f"Route on {verdict.name if path else 'the verdict'}, or pass it to the roles that follow."
        return self.finding(no, point, message, verdict.site(self.corpus), fix=fix, rule=rule)


def _ignored(verdict: YesOrNo, reply: Reply) -> Probe[Try | None]:
    """The try of the no, if it is like that of the yes."""
    point, denial = verdict.point, reply.having(verdict.path, verdict.no.values[verdict.path])
    plans = [varied(verdict.base, point, each) for each in (reply, denial)]
    yes, no = yield plans
    if not no.is_over or yes.course(point) != no.course(point):
        return None
    if _texts(yes, point) == _texts(no, point):
        return no
    yes_again, no_again = yield [replace(plan, repetition=1) for plan in plans]
    is_alike = _texts(yes, point) & _texts(yes_again, point) == _texts(no, point) & _texts(no_again, point)
    return no if is_alike else None


def _texts(each: Try, point: InputPoint) -> Counter[tuple[str, str]]:
    results = (sink for sink in each.sinks_after(point, "result") if sink.name in OUTPUTS)
    sinks = [*each.sinks_after(point, "request", "arguments"), *results]
    marks = (
        (sink.name, source.text) for sink in sinks for source in each.flows.listed(sink.sources & each.flows.marked)
    )
    return each.flows.words(sinks) + Counter(marks)
