"""Property-based testing for a team: which misbehaviour of the model does the app let through?"""

import itertools
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from typing import Any

from rolecall._internal.backends.script import load_script
from rolecall._internal.errors import RolecallError
from rolecall._internal.runner.job import Job, Result
from rolecall._internal.runner.judge import judge
from rolecall._internal.search.changes import Change, Variations
from rolecall._internal.search.forks import attempt, warm
from rolecall.run import Run
from rolecall.verdict import Verdict

COMBINATIONS = 60  # unless a number of runs or a time is given


@dataclass
class Try:
    """`outcome` is escape, hang, crash or held."""

    changes: tuple[Change, ...]
    script: dict[str, Any]
    outcome: str
    run: Run | None
    verdict: Verdict
    alike: int = 1  # how many tries had this cause

    @property
    def cause(self) -> frozenset[str]:
        return frozenset([self.verdict.error[:120]] if self.verdict.error else self.verdict.reasons)

    @property
    def what(self) -> str:
        return "; ".join(change.what for change in self.changes)


@dataclass
class Exploration:
    found: dict[tuple[str, frozenset[str]], Try] = field(default_factory=dict)  # the smallest of each cause
    kinds: Counter[str] = field(default_factory=Counter)
    untried: int = 0  # single changes that a limit left out

    def of(self, outcome: str) -> list[Try]:
        return [each for each in self.found.values() if each.outcome == outcome]


class Explorer:
    def __init__(self, job: Job, real_tools: bool) -> None:
        """Runs the good script first, since all else is a change to that."""
        assert job.contract and job.script
        self._contract = job.contract
        tools = job.script.tools if real_tools else job.script.tools | {"*": job.script.tools.get("*", "ok")}
        script = job.script.model_copy(update={"tools": tools})
        self._job = replace(job, script=script, silent=True)
        result = warm(replace(self._job, timeout=max(job.timeout or 0, 300)))
        for _, verdict in judge(result, job.contract, job.name):
            if not verdict.passed:
                hint = ""
                if any(each.code == "approval" for each in verdict.findings):
                    hint = " (its approvals are given only under --guard)"
                elif not real_tools and any(event.kind == "tool_call" for run in result.runs for event in run.events):
                    hint = " (no tool executes; give their results under `tools`, or --real-tools)"
                raise RolecallError(
                    f"explore starts from a script that passes{hint}: {verdict.error or '; '.join(verdict.reasons)}"
                )
        self._variations = Variations(script, result.asked, job.contract, result.runs)
        self.singles = self._variations.changes()
        if not self.singles:
            raise RolecallError(f"{job.name} asked no model, so there is nothing to vary")

    def explore(
        self,
        pool: Executor,
        width: int,
        most: int | None,
        seconds: float | None,
        seed: int,
        advance: Callable[[int], None],
    ) -> Exploration:
        """Every single change, then seeded combinations of those that did no harm alone."""
        self._pool, self._width, self._advance = pool, width, advance
        self._left = most or (10**9 if seconds else len(self.singles) + COMBINATIONS)
        self._deadline = time.monotonic() + (seconds or 10**9)
        self._result = result = Exploration()
        # Taking the kinds in turn lets a tight limit still try each of them.
        seen: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
        ranked = sorted(self.singles, key=lambda change: next(seen[change.kind]))
        harmless, tried = list[Change](), 0
        for each in self._try([(change,) for change in ranked]):
            tried += 1
            self._keep(each)
            harmless += each.changes if each.outcome == "held" else ()
        result.untried = len(ranked) - tried
        for each in self._try(_combinations(harmless, seed, min(self._left, 20_000))):
            is_new = (each.outcome, each.cause) not in result.found
            self._keep(self._shrink(each) if is_new and each.outcome != "held" else each)
        return result

    def _try(self, sets: Sequence[tuple[Change, ...]]) -> Iterator[Try]:
        done = 0
        while done < len(sets) and self._left > 0 and time.monotonic() < self._deadline:
            batch = sets[done : done + min(self._width * 4, self._left)]
            done, self._left = done + len(batch), self._left - len(batch)
            scripts = [self._variations.script(changes) for changes in batch]
            jobs = [replace(self._job, script=load_script(script)) for script in scripts]
            for changes, script, result in zip(batch, scripts, self._pool.map(attempt, jobs), strict=True):
                self._result.kinds[changes[0].kind if len(changes) == 1 else "combination"] += 1
                self._advance(1)
                yield self._judge(changes, script, result)

    def _judge(self, changes: tuple[Change, ...], script: dict[str, Any], result: Result) -> Try:
        judged = judge(result, self._contract, self._job.name)
        run, verdict = next((pair for pair in judged if pair[1].error), judged[-1])
        outcome = "held"
        if result.error:
            never_ends = "timed out" in result.error or result.error.startswith("the script ran dry")
            outcome = "hang" if never_ends else "crash"
        elif escaped := [
            pair
            for pair in judged
            if pair[0] and pair[0].stop.reason == "completed" and pair[1].findings and not result.findings
        ]:
            outcome, (run, verdict) = "escape", escaped[0]
        if not result.error:  # the spare replies that it never came to are no part of the story
            used = Counter(each.entry for each in result.asked if not each.by_default)
            for entry, own in script["replies"].items():
                if entry != "user" and not any("when" in reply or "repeat" in reply for reply in own):
                    del own[used[entry] :]
        return Try(changes, script, outcome, run, verdict)

    def _shrink(self, found: Try) -> Try:
        """Every single change is known to be harmless, so a pair is as small as it gets."""
        fewer = [tuple(other for other in found.changes if other is not each) for each in found.changes]
        smaller = list(self._try(fewer)) if len(found.changes) > 2 else []
        return next((self._shrink(each) for each in smaller if each.outcome == found.outcome), found)

    def _keep(self, each: Try) -> None:
        if each.outcome != "held":
            first = self._result.found.setdefault((each.outcome, each.cause), each)
            first.alike += first is not each


def _combinations(changes: Sequence[Change], seed: int, most: int) -> list[tuple[Change, ...]]:
    chance, found = random.Random(seed), {}
    for _ in range(most * 4 if len(changes) > 1 else 0):
        picked = sorted(chance.sample(range(len(changes)), min(chance.choice((2, 2, 3)), len(changes))))
        if len({(changes[n].entry, changes[n].index) for n in picked}) == len(picked):
            found[tuple(picked)] = tuple(changes[n] for n in picked)
    return list(found.values())[:most]
