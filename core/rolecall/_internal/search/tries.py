"""Runs plans against an app, several at once, within a time limit."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial

from rolecall._internal.errors import RolecallError
from rolecall._internal.names import BUILT_IN
from rolecall._internal.runner.causes import why_not_run
from rolecall._internal.runner.job import Job
from rolecall._internal.runner.restarts import find_start
from rolecall._internal.runner.result import Result
from rolecall._internal.runner.workers import Workers
from rolecall._internal.search.observer import TryObserver
from rolecall._internal.search.plan import Asker, Plan
from rolecall._internal.search.trail import Happening, Trail

_LONGEST_TRY = 30.0  # seconds


@dataclass(eq=False)
class Try:
    plan: Plan
    result: Result
    trail: Trail

    @property
    def is_over(self) -> bool:
        """The app has ended without an error, or only waits after its teams have."""
        return bool(self.result.runs) and (self.result.error is None or self.trail.is_idle)

    @property
    def ends_as_done(self) -> bool:
        return self.is_over and all(run.stop.reason == "completed" for run in self.result.runs)

    @property
    def is_late(self) -> bool:
        """It ran out of time, so what it lacks shows nothing."""
        return self.result.failure == "timeout" and not (self.trail.loop or self.trail.is_idle)

    @cached_property
    def roles(self) -> list[str]:
        """Those that asked a model or spoke."""
        asked = (each.asker.name for each in self.trail.said if each.asker.kind == "model")
        spoke = (event.sender for run in self.result.runs for event in run.events if event.kind == "message")
        return [
            name
            for name in dict.fromkeys(self.trail.declared_name(each.strip()) for each in (*asked, *spoke))
            if name not in BUILT_IN
        ]

    def after(self, asker: Asker) -> list[Happening]:
        """All that followed its first answer, with how the app ended."""
        answers = self.trail.answers(asker)
        stops = " ".join(run.stop.reason for run in self.result.runs)
        ending = Happening("end", self.result.failure or "", stops)
        return [*self.trail.log[answers[0].at + 1 :], ending] if answers else []


class Tries:
    """Each plan runs once. `job` is what starts the app, with all that the first try found it to need."""

    def __init__(self, job: Job, deadline: float, on_try: Callable[[Try], None]) -> None:
        self.job, self.deadline, self._on_try = job, deadline, on_try
        self.done: dict[Plan, Try] = {}
        self.left_out = 0  # for lack of time
        self.lost: dict[Plan, str] = {}  # the tries whose process ended without a report, and why
        self._workers: Workers | None = None

    @property
    def first(self) -> Try:
        return next(iter(self.done.values()))

    @property
    def is_out_of_time(self) -> bool:
        return time.time() >= self.deadline

    @contextmanager
    def started(self, jobs: int | None) -> Iterator[None]:
        """Raises RolecallError if the app cannot be run."""
        with Workers(jobs) as self._workers:
            self._start(self._workers)
            yield

    def run(self, plans: Sequence[Plan]) -> list[Try | None]:
        """None for each that there was no time for, or that was lost."""
        assert self._workers
        new = [] if self.is_out_of_time else [plan for plan in dict.fromkeys(plans) if plan not in self.done]
        results = (each.result() for each in [self._workers.submit(self._job_for(plan), self.deadline) for plan in new])
        for plan, result in zip(new, results, strict=True):
            if result.report and not (each := Try(plan, result, result.report)).is_late:
                self._keep(each)
            elif not result.report and result.failure != "timeout":
                self.lost[plan] = result.error or "it gave no cause"
        self.left_out += sum(plan not in self.done and plan not in self.lost for plan in plans)
        return [self.done.get(plan) for plan in plans]

    def _job_for(self, plan: Plan) -> Job:
        observer = TryObserver(plan, self.deadline, _LONGEST_TRY, is_known_to_linger=self.first.trail.is_idle)
        return replace(self.job, observer=observer, timeout=_LONGEST_TRY)

    def _keep(self, each: Try) -> None:
        self.done[each.plan] = each
        self._on_try(each)

    def _start(self, workers: Workers) -> None:
        observer = TryObserver(Plan(), self.deadline, self.deadline - time.time())
        self.job, result = find_start(
            replace(self.job, observer=observer), partial(workers.first, deadline=self.deadline)
        )
        if not (result.report and result.report.said):
            raise RolecallError(why_not_run(self.job, result))
        self._keep(Try(Plan(), result, result.report))
