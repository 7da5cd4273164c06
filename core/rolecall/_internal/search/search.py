"""The search: a try that reaches something new is kept, and each of its ideas becomes a further try.

A new plan is its parent's with one asker's line changed, so an answer that passed a gate stays for all that follows.
Tries run in batches of a fixed size and are taken in in order, so that the outcome depends on the seed, and not on the
number of processes. Only the time limit can make two searches differ.
"""

import random
import time
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

from rolecall._internal.search.ideas import LIKELY, POSSIBLE, SURE, Idea, ideas_from
from rolecall._internal.search.plan import Line, Plan
from rolecall._internal.search.tries import Tries, Try

_BATCH = 4
_MOST_USES = 3  # of one idea, on different tries
_MOST_FRUITLESS = 40  # tries in a row that reach nothing new
_SHORT_PATIENCE = 12


class _Candidate(NamedTuple):
    idea: Idea
    parent: Try
    is_once: bool  # the move is made once, and not from then on
    luck: float


class Search:
    def __init__(self, tries: Tries, seed: int) -> None:
        self._tries, self._chance = tries, random.Random(seed)
        self._waiting: list[_Candidate] = []
        self._seen: set[Hashable] = set()
        self._casts: list[frozenset[str]] = []  # the roles of each try that ended well
        self._uses: Counter[Hashable] = Counter()
        self._fruitless = 0
        self._has_met_loop = False

    @property
    def is_finished(self) -> bool:
        return not self._waiting or (self._fruitless >= _MOST_FRUITLESS and not self._has_fresh_idea())

    def run(self, until: float) -> None:
        if not self._seen:
            self._take_in(self._tries.first)
        while not self.is_finished and time.time() < min(until, self._tries.deadline):
            batch = dict(self._next_batch())
            for candidate, each in zip(batch.values(), self._tries.run(list(batch)), strict=True):
                if each:
                    self._follow_up(candidate, each, self._take_in(each))

    def _has_fresh_idea(self) -> bool:
        return any(each.idea.rank < POSSIBLE and not self._uses[_name(each)] for each in self._waiting)

    def _next_batch(self) -> Iterator[tuple[Plan, _Candidate]]:
        given = 0
        while self._waiting and given < _BATCH:
            candidate = min(self._waiting, key=self._priority)
            self._waiting = [each for each in self._waiting if each is not candidate]
            plan = self._plan_for(candidate)
            if plan not in self._tries.done and plan != candidate.parent.plan:
                self._uses.update([_name(candidate), candidate.idea.asker])
                most = _most_uses(candidate.idea)
                self._waiting = [
                    each for each in self._waiting if _name(each) != _name(candidate) or self._uses[_name(each)] < most
                ]
                given += 1
                yield plan, candidate

    def _priority(self, each: _Candidate) -> tuple[float, ...]:
        """The least tried idea of the least tried asker, on the try that got furthest."""
        uses, parent = self._uses[_name(each)], each.parent
        return each.idea.rank + 1.5 * uses, self._uses[each.idea.asker], -len(parent.roles), parent.plan.size, each.luck

    def _plan_for(self, candidate: _Candidate) -> Plan:
        asker, move, parent = candidate.idea.asker, candidate.idea.move, candidate.parent
        line = parent.plan.line(asker)
        first = line.first[: max(len(parent.trail.answers(asker)) - 1, 0)]  # so that it is asked once more
        line = Line((*first, move), line.then) if candidate.is_once else Line(first, move)
        plan = parent.plan.with_line(asker, line)
        return replace(plan, patience=_SHORT_PATIENCE) if self._has_met_loop else plan

    def _take_in(self, each: Try) -> bool:
        """Whether it has reached anything new."""
        features = set(_features(each))
        new, cast = features - self._seen, frozenset(each.roles)
        is_fuller = each.is_over and not any(cast <= other for other in self._casts)
        self._seen |= features
        self._casts += [cast] * is_fuller
        self._has_met_loop |= bool(each.trail.loop and not each.trail.loop.is_bounded)
        self._fruitless = 0 if new or is_fuller else self._fruitless + 1
        best: dict[Hashable, Idea] = {}
        for idea in sorted(ideas_from(each.trail), key=lambda idea: idea.rank) if new or is_fuller else ():
            best.setdefault((idea.asker, idea.move), idea)
        for idea in best.values():
            if idea.is_label and idea.asker.kind == "model":  # once at first, since a loop may use up the time
                self._add(idea, each, is_once=True)
                idea = idea._replace(rank=LIKELY)
            self._add(idea, each, is_once=idea.move.kind in ("call", "handoff") or idea.asker.kind == "person")
        return bool(new)

    def _follow_up(self, candidate: _Candidate, each: Try, was_new: bool) -> None:
        """If the asker was asked again, giving the answer only once is another try."""
        idea = candidate.idea
        was_repeated = len(each.trail.answers(idea.asker)) > len(each.plan.line(idea.asker).first) + 1
        if was_repeated and not candidate.is_once and idea.asker.kind == "model" and (was_new or each.trail.loop):
            self._add(idea._replace(rank=SURE), candidate.parent, is_once=True)

    def _add(self, idea: Idea, parent: Try, is_once: bool) -> None:
        candidate = _Candidate(idea, parent, is_once, self._chance.random())
        if self._uses[_name(candidate)] < _most_uses(idea):
            self._waiting.append(candidate)


def _most_uses(idea: Idea) -> int:
    return 1 if idea.rank == POSSIBLE else _MOST_USES


def _name(candidate: _Candidate) -> Hashable:
    return candidate.idea.asker, candidate.idea.name, candidate.is_once


def _features(each: Try) -> Iterator[Hashable]:
    known = {label for team in each.trail.maps.values() for _, label in team.routes}
    known |= {step for team in each.trail.maps.values() for step in team.steps} | each.trail.labels.keys()
    # A route that is only the made-up text again is nothing new.
    yield from (item for item in each.trail.log if item.kind != "route" or item.detail in known)
    yield from each.trail.questions
    yield from (
        (check.site, check.kind, check.wanted, check.held) for check in each.trail.checks if check.kind != "entry"
    )
    yield from ((check.site, check.held) for check in each.trail.checks)
    yield each.result.failure, each.result.crash and each.result.crash.site
    yield from (run.stop.reason for run in each.result.runs)
    for event in (event for run in each.result.runs for event in run.events):
        if event.kind == "message" and event.handoff:
            yield event.sender, event.recipient
