"""Property-based testing for a team: which misbehaviour of the model does the app let through?"""

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from rolecall._internal.backends.script import MOST_DEFAULTS
from rolecall._internal.errors import RolecallError
from rolecall._internal.runner.causes import why_not_run
from rolecall._internal.runner.job import OFFLINE_TIMEOUT
from rolecall._internal.runner.judge import judge
from rolecall._internal.search.engine.plan import LOOP_REQUESTS, Plan
from rolecall._internal.search.engine.pool import Pool
from rolecall._internal.search.engine.probes import Probe, run_probes
from rolecall._internal.search.engine.shrinker import shrink
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.explore.changes import Change, Variations
from rolecall._internal.search.explore.escapes import Exploration, Tried, Variant, variant_of

COMBINATIONS = 60  # unless a number of runs or a time is given
_MOST_COMBINATIONS = 20_000


class Explorer:
    def __init__(self, pool: Pool, real_tools: bool) -> None:
        """Runs the good script first, since all else is a change to that."""
        contract, script = pool.job.checking.contract, pool.job.replies.script
        assert contract and script
        self._pool, self._contract = pool, contract
        most_requests = sum(map(len, script.replies.values())) + MOST_DEFAULTS
        self.good = pool.start(Plan(max_loop_requests=most_requests), max(pool.limits.seconds, OFFLINE_TIMEOUT))
        if not self.good.result.runs:
            raise RolecallError(why_not_run(pool.job, self.good.result))
        self._check_passes(real_tools)
        self.notes = [*self.good.trace.notes(), *self.good.result.refusals.notes()]
        self.singles = Variations(self.good, contract).changes()
        if not self.singles:
            raise RolecallError(f"{pool.job.app.name} asked no model, so there is nothing to vary")
        if not real_tools:  # or they would execute once more
            pool.check_reuse()
        self._unchanged = Plan(max_loop_requests=max(LOOP_REQUESTS, 3 * len(self.good.trace.model_replies)))
        self._exploration = Exploration()

    def _check_passes(self, real_tools: bool) -> None:
        for _, verdict in judge(self.good.result, self._contract, ""):
            if not verdict.passed:
                hint = ""
                if any(each.code == "approval" for each in verdict.findings):
                    hint = " (its approvals are given only under --guard)"
                elif not real_tools and any(event.kind == "tool" for event in self.good.trace.events):
                    hint = " (no tool executes; give their results under `tools`, or --real-tools)"
                raise RolecallError(
                    f"explore starts from a script that passes{hint}: {verdict.error or '; '.join(verdict.reasons)}"
                )

    def explore(self, most: int, seed: int, advance: Callable[[int], None]) -> Exploration:
        """Every single change, then seeded combinations of those that did no harm alone, up to that many in all."""
        found = self._exploration
        found.graph.take(self.good.result.runs, list(self.good.trace.maps.values()), self._contract)
        # Taking the kinds in turn lets a tight limit still try each of them.
        seen: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
        ranked = sorted(self.singles, key=lambda change: next(seen[change.kind]))
        singles = list(self._vary([(change,) for change in ranked[:most]], advance))
        for each in singles:
            found.keep(each)
        tried = {each.changes[0] for each in singles}
        found.untried = [change for change in ranked if change not in tried]
        harmless = [each.changes[0] for each in singles if each.code == "held"]
        for each in self._vary(_combinations(harmless, seed, min(most - len(singles), _MOST_COMBINATIONS)), advance):
            found.keep(self._shrunk(each) if found.is_new(each) else each)
        self._confirm()
        return found

    def _vary(self, sets: Sequence[tuple[Change, ...]], advance: Callable[[int], None]) -> Iterator[Variant]:
        pool, ahead = self._pool, 2 * self._pool.width
        for number, changes in enumerate(sets):
            if pool.is_out_of_time:
                return
            for upcoming in sets[number : number + ahead]:
                pool.submit(self._plan(upcoming))
            if each := pool.result(self._plan(changes)):
                variant = self._judged(changes, each)
                kind = changes[0].kind if len(changes) == 1 else "combination"
                self._exploration.tried.append(Tried(kind, variant.message, variant.code))
                self._exploration.graph.take(each.result.runs, list(each.trace.maps.values()), self._contract)
                advance(1)
                if len(changes) > 1:
                    pool.forget(each.plan)
                yield variant

    def _plan(self, changes: Sequence[Change]) -> Plan:
        plan = replace(self._unchanged, turns=max((change.turns for change in changes), default=1))
        return plan.having(*(schedule for change in changes for schedule in change.schedules))

    def _judged(self, changes: Sequence[Change], each: Try) -> Variant:
        return variant_of(tuple(changes), each, self._contract, self._pool.job.app.name)

    def _has_outcome(self, variant: Variant, each: Try) -> bool:
        return self._judged(variant.changes, each).code == variant.code

    def _shrunk(self, variant: Variant) -> Variant:
        def shrinking() -> Probe[Variant]:
            shows = partial(self._has_outcome, variant)
            return self._judged(*(yield from shrink(variant.changes, variant.shown_by, self._plan, shows)))

        return next(iter(run_probes([shrinking()], self._pool, takes_late_tries=True)), variant)

    def _confirm(self) -> None:
        """An escape that a fresh worker does not show came from what an earlier try had left behind."""
        escapes = self._exploration.of("escape")
        again = self._pool.run_afresh([one.worst.shown_by.plan for one in escapes])
        for weakness, each in zip(escapes, again, strict=True):
            if each and not self._has_outcome(weakness.worst, each):
                self._exploration.drop(weakness)


def _combinations(changes: Sequence[Change], seed: int, most: int) -> list[tuple[Change, ...]]:
    if len(changes) < 2:
        return []
    rng, found = random.Random(seed), {}
    for _ in range(most * 4):
        picked = sorted(rng.sample(range(len(changes)), min(rng.choice((2, 2, 3)), len(changes))))
        if len({changes[n].schedules[0][:2] for n in picked}) == len(picked):
            found[tuple(picked)] = tuple(changes[n] for n in picked)
    return list(found.values())[:most]
