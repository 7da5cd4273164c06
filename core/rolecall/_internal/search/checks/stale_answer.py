"""The second turn gets the first one's answer."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, permutations

from rolecall._internal.search.checks import Check, Findings
from rolecall._internal.search.engine.finding import Endpoint, MissingLink, SearchFinding
from rolecall._internal.search.engine.plan import Plan
from rolecall._internal.search.engine.probes import Probe
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.trace import Bits

_SEEN_BY_USER = ("printed", "returned", "shown", "responded")
_MOST_PAIRS = 6


class StaleAnswer(Check):
    """On a second turn the roles work, and the app gives the first turn's answer in the place of the new one.

    It is tried with each turn on another route, since the cause is usually a field that only one route writes.
    """

    code, rank = "stale_answer", 33
    example = """
        state = {}
        while (text := input("> ")) != "quit":
            state.setdefault("answer", ask("clerk", "Answer.", text))
            print(state["answer"])
    """
    fix = "Clear the fields of the result as each turn starts."

    def inspect(self, each: Try) -> Iterator[SearchFinding]:
        flows = each.flows
        old, new = flows.work & flows.of_turn(0), flows.work & flows.of_turn(1)
        given = _given(each, 1)
        if not (each.ends_as_done and new and (stale := given & old)):
            return
        answers = [one for one in each.trace.model_replies if one.turn == 1]
        if given & new:  # perhaps only a score or a reason, beside the old answer
            peers = [one for one in self.corpus.tries if _roles(one, 0) == _roles(each, 1)]
            shown = flows.with_origins(given) & new
            answers = [one for one in answers if not shown & flows.of_role(one.point.name)]
        else:
            peers, answers = self.corpus.tries, answers[-2:]  # the last may only have judged the answer
        for answer in reversed(answers):
            role, earlier = answer.point.name, flows.listed(stale)[-1].name
            if any(self._delivers(one, role) for one in peers):
                message = f"{role} replied on a second turn, and the app gave {earlier}'s answer to the first again"
                link = MissingLink(role, Endpoint.RESULT, "the second answer")
                yield self.finding(each, answer.point, message, missing_links=(link,))
                return

    def is_told_by(self, finding: SearchFinding, other: SearchFinding) -> bool:
        """A result that is never cleared is one weakness, whichever route it hides."""
        return other.code == self.code and other.role < finding.role

    def _delivers(self, each: Try, role: str) -> bool:
        """Whether the role's work is given on a first turn."""
        return bool(each.flows.with_origins(_given(each, 0)) & each.flows.of_role(role) & each.flows.marked)

    def probes(self) -> Iterator[Probe[Findings]]:
        if not any(one.turn for each in self.corpus.tries for one in each.trace.model_replies):
            return
        routes: dict[frozenset[str], Try] = {}  # by the roles whose replies are in the answer
        for each in self.corpus.tries:
            if each.ends_as_done and each.plan.turns == 1 and (given := _given(each, 0) & each.flows.work):
                routes.setdefault(frozenset(source.name for source in each.flows.listed(given)), each)
        yield from (self._probe(*pair) for pair in islice(permutations(routes.values(), 2), _MOST_PAIRS))

    def _probe(self, first: Try, second: Try) -> Probe[Findings]:
        (each,) = yield [_one_after_the_other(first, second)]
        return [replace(finding, shows=lambda again: any(self.inspect(again))) for finding in self.inspect(each)]


def _given(each: Try, turn: int) -> Bits:
    results = filter(each.is_for_user, each.flows.sinks("result"))
    return each.flows.into(sink for sink in results if sink.name in _SEEN_BY_USER and sink.turn == turn)


def _roles(each: Try, turn: int) -> set[str]:
    return {one.point.name for one in each.trace.model_replies if one.turn == turn}


def _one_after_the_other(first: Try, second: Try) -> Plan:
    """The first one's planned replies are given as often as it took them, and then the second's plan starts."""
    once = [
        schedule._replace(start=answer.number, repeats=False)
        for schedule in first.plan.schedules
        for answer in first.trace.answers(schedule.point)
        if answer.turn == 0 and first.plan.replies_for(answer.point, answer.number) == schedule.replies
    ]
    asked = {
        each.point: sum(one.turn == 0 for one in first.trace.answers(each.point)) for each in second.plan.schedules
    }
    later = [each._replace(start=each.start + asked[each.point]) for each in second.plan.schedules]
    return replace(first.plan.with_only([*once, *later]), turns=2)
