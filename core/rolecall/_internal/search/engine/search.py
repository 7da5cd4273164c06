"""The search: a try that reaches something new is kept, and each of its mutations becomes a further try.

A new plan is its parent's with one answer changed, so an answer that passed a gate stays for all that follows. A fixed
number of tries is under way, and they are recorded in order, so that the outcome depends on the seed, and not on the
number of processes. Only the time limit can make two searches differ.
"""

import random
import time
from collections import Counter, deque
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

from rolecall._internal.search.engine.corpus import Corpus, Origin
from rolecall._internal.search.engine.mutations import POSSIBLE, SURE, Mutation, mutations_of, with_all_flipped
from rolecall._internal.search.engine.plan import MOST_TURNS, Plan, ReplySchedule
from rolecall._internal.search.engine.pool import Pool
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.marks import as_planned

_UNDER_WAY = 4
_MOST_USES = 3  # of one mutation, on different tries
_MOST_FRUITLESS = 30  # tries in a row that reach nothing new
_MOST_CONVERSATIONS = 6


class _Candidate(NamedTuple):
    parent: Try
    mutation: Mutation | None  # None to go on with the conversation
    is_once: bool = False  # the reply is given once, and not from then on
    tiebreak: float = 0

    @property
    def name(self) -> Hashable:
        return self.mutation and (self.mutation.point, self.mutation.name, self.is_once)

    @property
    def rank(self) -> int:
        return self.mutation.rank if self.mutation else SURE

    @property
    def most_uses(self) -> int:
        if not self.mutation:
            return _MOST_CONVERSATIONS
        return 1 if self.rank == POSSIBLE else _MOST_USES


class Search:
    def __init__(self, pool: Pool, seed: int) -> None:
        self._pool, self._random = pool, random.Random(seed)
        self._tries: list[Try] = []
        self._origins: dict[Try, Origin] = {}
        self._waiting: list[_Candidate] = []
        self._plans = {pool.first.plan}
        self._seen: set[Hashable] = set()
        self._role_sets: list[frozenset[str]] = []  # of each try that ended well
        self._uses: Counter[Hashable] = Counter()
        self._misses: Counter[Hashable] = Counter()  # by comparison, the words that have led nowhere new
        self._fruitless = 0
        self._record(pool.first)
        self._flipped = with_all_flipped(pool.first)  # until it has been tried

    @property
    def is_finished(self) -> bool:
        has_untried = any(self._rank(each) < POSSIBLE and not self._uses[each.name] for each in self._waiting)
        return not self._waiting or (self._fruitless >= _MOST_FRUITLESS and not has_untried)

    def corpus(self) -> Corpus:
        return Corpus(self._tries, dict(self._origins))

    def run(self, until: float) -> None:
        self._try_flipped()
        under_way: deque[tuple[Plan, _Candidate]] = deque()
        while True:
            while len(under_way) < _UNDER_WAY and not self.is_finished and time.time() < until:
                if chosen := self._next():
                    under_way.append(chosen)
                    self._pool.submit(chosen[0])
            if not under_way:
                return
            plan, candidate = under_way.popleft()
            if (each := self._pool.result(plan)) is None:  # there was no time, but there may be later
                self._plans.remove(plan)
                self._uses[candidate.name] -= 1
                self._waiting.append(candidate)
            elif not each.shows_nothing:
                if candidate.mutation:
                    self._origins[each] = candidate.parent, _schedule_for(candidate, candidate.mutation)
                is_new = self._record(each)
                self._misses[candidate.mutation and candidate.mutation.site] += not is_new
                self._follow_up(candidate, each, is_new)

    def _try_flipped(self) -> None:
        if plan := self._flipped:
            self._pool.submit(plan)
            if (each := self._pool.result(plan)) and not each.shows_nothing:
                self._flipped = None
                self._plans.add(plan)
                if not set(_features(each)) <= self._seen:
                    self._record(each)

    def _next(self) -> tuple[Plan, _Candidate] | None:
        candidate = min(self._waiting, key=self._priority)
        self._waiting = [each for each in self._waiting if each is not candidate]
        if (plan := self._plan_for(candidate)) in self._plans or _is_alike(plan, candidate.parent.plan):
            return None
        self._plans.add(plan)
        self._uses.update([candidate.name, candidate.mutation.point if candidate.mutation else "turns"])
        if self._uses[candidate.name] >= candidate.most_uses:
            self._waiting = [each for each in self._waiting if each.name != candidate.name]
        return plan, candidate

    def _rank(self, each: _Candidate) -> float:
        """The words of one list mostly mean the same."""
        site = each.mutation and each.mutation.site
        return each.rank + (self._misses[site] / 2 if site else 0)

    def _priority(self, each: _Candidate) -> tuple[float, ...]:
        """The least tried mutation of the least tried point, on the try that got furthest."""
        at_point = self._uses[each.mutation.point] if each.mutation else 0
        parent = each.parent
        return (
            self._rank(each) + 1.5 * self._uses[each.name],
            at_point,
            -len(parent.roles),
            parent.plan.size,
            each.tiebreak,
        )

    def _plan_for(self, candidate: _Candidate) -> Plan:
        parent = candidate.parent
        plan = parent.plan.with_only(each for each in parent.plan.schedules if parent.first(each.point))
        if candidate.mutation:
            plan = plan.having(_schedule_for(candidate, candidate.mutation))
        else:
            plan = replace(plan, turns=MOST_TURNS, has_second_session=True)
        return replace(plan, max_loop_requests=parent.loop_limit)

    def _record(self, each: Try) -> bool:
        """Whether it has reached anything new."""
        self._tries.append(each)
        features, roles = set(_features(each)), frozenset(each.roles)
        is_new = not features <= self._seen
        is_fuller = each.is_over and not any(roles <= other for other in self._role_sets)
        self._seen |= features
        self._fruitless = 0 if is_new or is_fuller else self._fruitless + 1
        if is_fuller:
            self._role_sets.append(roles)
        if each.plan.turns == 1 and is_fuller and _takes_turns(each):
            self._add(_Candidate(each, None))
        if is_new or is_fuller:
            self._add_mutations(each)
        return is_new

    def _add_mutations(self, each: Try) -> None:
        distinct: dict[Hashable, Mutation] = {}
        for mutation in sorted(mutations_of(each), key=lambda mutation: mutation.rank):
            distinct.setdefault((mutation.point, mutation.reply), mutation)
        for mutation in distinct.values():
            # A conversation costs several tries, so it is extended only where one turn does not get.
            if each.plan.turns > 1 and _is_in_first_turn(each, mutation):
                continue
            is_once = mutation.reply.kind in ("call", "handoff") or mutation.point.kind == "person"
            self._add(_Candidate(each, mutation, is_once))

    def _follow_up(self, candidate: _Candidate, each: Try, was_new: bool) -> None:
        """If the point was asked again, giving the answer only once is another try."""
        mutation = candidate.mutation
        if mutation and mutation.point.kind == "model" and not candidate.is_once and (was_new or each.trace.loop):
            given = (one.reply for one in each.trace.answers(mutation.point) if one.is_planned)
            if sum(reply.kind == mutation.reply.kind for reply in given) > 1:
                self._add(_Candidate(candidate.parent, mutation._replace(rank=SURE), is_once=True))

    def _add(self, candidate: _Candidate) -> None:
        if self._uses[candidate.name] < candidate.most_uses:
            self._waiting.append(candidate._replace(tiebreak=self._random.random()))


def _schedule_for(candidate: _Candidate, mutation: Mutation) -> ReplySchedule:
    """A single answer comes after those that the parent has planned there, but so that the point is still asked."""
    parent, start = candidate.parent, 0
    if candidate.is_once:
        planned = sum(not each.repeats for each in parent.plan.at(mutation.point))
        start = min(planned, max(len(parent.trace.answers(mutation.point)) - 1, 0))
    return ReplySchedule(mutation.point, start, (mutation.reply,), repeats=not candidate.is_once)


def _is_alike(plan: Plan, other: Plan) -> bool:
    return replace(plan, max_loop_requests=other.max_loop_requests) == other


def _is_in_first_turn(each: Try, mutation: Mutation) -> bool:
    return each.trace.answers(mutation.point)[0].turn == 0


def _takes_turns(each: Try) -> bool:
    """We have started it with an input, or it has come back to its first question."""
    return each.result.turns > 0 or any(event.kind == "turn" for event in each.trace.events)


def _features(each: Try) -> Iterator[Hashable]:
    trace = each.trace
    known = {label for team in trace.maps.values() for _, label in team.routes}
    known |= {step for team in trace.maps.values() for step in team.steps} | trace.labels.keys()
    # A route that is only the made-up text again is nothing new.
    yield from (event for event in trace.events if event.kind != "route" or event.detail in known)
    yield from trace.questions
    for one in trace.comparisons:
        yield one.site, one.held
        if one.kind != "entry":
            yield one.site, one.kind, as_planned(str(one.wanted))
    yield each.result.failure, each.result.crash and each.result.crash.site
    yield from (run.stop.reason for run in each.result.runs)
    for event in (event for run in each.result.runs for event in run.events):
        if event.kind == "message" and event.handoff:
            yield event.sender, event.recipient
