"""Property-based testing for a team: which misbehaviour of the model does the app let through?"""

import itertools
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from rolecall._internal.backends.script import MOST_DEFAULTS, load_script
from rolecall._internal.backends.script_model import as_written
from rolecall._internal.errors import RolecallError
from rolecall._internal.names import fold
from rolecall._internal.runner.causes import why_not_run
from rolecall._internal.runner.job import OFFLINE_TIMEOUT, Job, Replies
from rolecall._internal.runner.judge import judge
from rolecall._internal.runner.restarts import find_start
from rolecall._internal.runner.result import Result
from rolecall._internal.runner.workers import Workers
from rolecall._internal.search.changes import Change, Variations
from rolecall._internal.search.escapes import Exploration, Tried, Variant, VariantOutcome
from rolecall._internal.search.observer import TryObserver
from rolecall._internal.search.plan import LOOP_REQUESTS, Plan
from rolecall._internal.search.scripts import results_of
from rolecall._internal.search.trail import Trail

COMBINATIONS = 60  # unless a number of runs or a time is given
_OUTCOMES: dict[str | None, VariantOutcome] = {"timeout": "hang", "dry": "dry"}  # any other failure is a crash


class Explorer:
    def __init__(self, job: Job, real_tools: bool, deadline: float | None, workers: Workers) -> None:
        """Runs the good script first, since all else is a change to that."""
        assert job.checking.contract and job.replies.script
        self._contract, self._has_deadline, self._deadline = (
            job.checking.contract,
            deadline is not None,
            deadline or 1e18,
        )
        self._real_tools = real_tools
        seconds = max(job.timeout or 0, OFFLINE_TIMEOUT)
        plan = Plan(patience=sum(map(len, job.replies.script.replies.values())) + MOST_DEFAULTS)
        observer = TryObserver(plan, self._deadline, seconds, is_hurried=False, real_tools=real_tools)
        started, result = find_start(
            replace(job, timeout=seconds, observer=observer), partial(workers.first, deadline=self._deadline)
        )
        if not result.runs:
            raise RolecallError(why_not_run(started, result))
        self._check_passes(result)
        self._good = result
        plan = Plan(patience=max(LOOP_REQUESTS, 3 * len(result.asked)))
        observer = replace(observer, plan=plan, seconds=job.timeout or seconds)
        self.job, self.taken = replace(started, timeout=job.timeout, observer=observer), result.taken
        self._variations = Variations(
            job.replies.script, result.asked, job.checking.contract, result.runs, result.report
        )
        self.notes: list[str] = [*result.report.notes(), *result.refusals.notes()] if result.report else []
        self.singles = self._variations.changes()
        if not self.singles:
            raise RolecallError(f"{job.app.name} asked no model, so there is nothing to vary")

    def _check_passes(self, result: Result) -> None:
        for _, verdict in judge(result, self._contract, ""):
            if not verdict.passed:
                hint = ""
                if any(each.code == "approval" for each in verdict.findings):
                    hint = " (its approvals are given only under --guard)"
                elif not self._real_tools and any(
                    event.kind == "tool_call" for run in result.runs for event in run.events
                ):
                    hint = " (no tool executes; give their results under `tools`, or --real-tools)"
                raise RolecallError(
                    f"explore starts from a script that passes{hint}: {verdict.error or '; '.join(verdict.reasons)}"
                )

    def explore(
        self, pool: Workers, width: int, most: int | None, seed: int, advance: Callable[[int], None]
    ) -> Exploration:
        """Every single change, then seeded combinations of those that did no harm alone."""
        self._pool, self._width, self._advance = pool, width, advance
        self._left = most or (10**9 if self._has_deadline else len(self.singles) + COMBINATIONS)
        self._exploration = found = Exploration()
        self._note_reach(self._good)
        # Taking the kinds in turn lets a tight limit still try each of them.
        seen: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
        ranked = sorted(self.singles, key=lambda change: next(seen[change.kind]))
        harmless, tried = list[Change](), set[int]()
        for each in self._try([(change,) for change in ranked]):
            tried.add(id(each.changes[0]))
            found.keep(each)
            harmless += each.changes if each.outcome == "held" else ()
        found.untried = [change for change in ranked if id(change) not in tried]
        for each in self._try(_combinations(harmless, seed, min(self._left, 20_000))):
            found.keep(self._shrink(each) if found.is_new(each) else each)
        return found

    def _try(self, sets: Sequence[tuple[Change, ...]]) -> Iterator[Variant]:
        done = 0
        while done < len(sets) and self._left > 0 and time.time() < self._deadline:
            batch = sets[done : done + min(self._width * 4, self._left)]
            done, self._left = done + len(batch), self._left - len(batch)
            scripts = [self._variations.script(changes) for changes in batch]
            jobs = [replace(self.job, replies=Replies(load_script(script))) for script in scripts]
            results = (each.result() for each in [self._pool.submit(job, self._deadline) for job in jobs])
            for changes, script, result in zip(batch, scripts, results, strict=True):
                if result.failure == "timeout" and time.time() >= self._deadline:
                    continue  # it is no hang of the app's
                variant = self._judge(changes, _as_played(script, result, self._real_tools), result)
                kind = changes[0].kind if len(changes) == 1 else "combination"
                self._exploration.tried.append(Tried(kind, variant.what, variant.outcome))
                self._note_reach(result)
                self._advance(1)
                yield variant

    def _note_reach(self, result: Result) -> None:
        teams = list(result.report.maps.values()) if result.report else []
        self._exploration.graph.take(result.runs, teams, self._contract)

    def _judge(self, changes: tuple[Change, ...], script: dict[str, Any], result: Result) -> Variant:
        judged = judge(result, self._contract, self.job.app.name)
        run, verdict = next((pair for pair in judged if pair[1].error), judged[-1])
        if result.error:
            place = result.crash and (result.crash.kind, result.crash.site)
            return Variant(changes, script, _OUTCOMES.get(result.failure, "crash"), run, verdict, place)
        for run, verdict in () if result.findings else judged:
            if run and run.stop.reason == "completed" and verdict.findings:
                return Variant(changes, script, "escape", run, verdict)
        return Variant(changes, script, "held", run, verdict)

    def _shrink(self, found: Variant) -> Variant:
        """Every single change is known to be harmless, so a pair is as small as it gets."""
        fewer = [tuple(other for other in found.changes if other is not each) for each in found.changes]
        smaller = list(self._try(fewer)) if len(found.changes) > 2 else []
        return next((self._shrink(each) for each in smaller if each.outcome == found.outcome), found)


def _as_played(script: dict[str, Any], result: Result, real_tools: bool) -> dict[str, Any]:
    """Without the spare replies and results that the try never came to, and with all that was made up for it."""
    replies, trail = script["replies"], result.report or Trail()
    used = Counter(each.entry for each in result.asked if not (each.by_default or each.is_made_up))
    for entry, own in replies.items() if result.report else ():
        if entry != "user" and not any("when" in reply or "repeat" in reply for reply in own):
            del own[used[entry] :]
    for each in (each for each in result.asked if each.is_made_up):
        replies.setdefault(each.entry, []).append(as_written(each.reply))
    typed = [{"say": said.move.text} for said in trail.said if said.asker.kind == "person"]
    for line in typed[sum("approval" not in reply for reply in replies.get("user", ())) :]:
        replies.setdefault("user", []).append(line)
    calls = Counter(fold(event.tool) for run in result.runs for event in run.events if event.kind == "tool_call")
    tools = {
        name: results[: max(calls[fold(name)] or calls.total(), 1)] if isinstance(results, list) else results
        for name, results in script["tools"].items()
    }
    return script | {"tools": tools | ({} if real_tools else results_of(trail, script["tools"]))}


def _combinations(changes: Sequence[Change], seed: int, most: int) -> list[tuple[Change, ...]]:
    chance, found = random.Random(seed), {}
    for _ in range(most * 4 if len(changes) > 1 else 0):
        picked = sorted(chance.sample(range(len(changes)), min(chance.choice((2, 2, 3)), len(changes))))
        if len({(changes[n].entry, changes[n].index) for n in picked}) == len(picked):
            found[tuple(picked)] = tuple(changes[n] for n in picked)
    return list(found.values())[:most]
