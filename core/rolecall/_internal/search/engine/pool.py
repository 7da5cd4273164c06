"""Runs plans against an app, several at once, within a time limit. Each plan runs once."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace

from rolecall._internal.runner.job import App, Job
from rolecall._internal.runner.restarts import find_start, next_start
from rolecall._internal.runner.result import Result
from rolecall._internal.runner.workers import Workers
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.search.engine.plan import INPUT, Plan
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.clock import Limits
from rolecall._internal.search.observe.marks import PLACEHOLDER, mark_for
from rolecall._internal.search.observe.observer import TryObserver, TrySettings
from rolecall._internal.search.observe.trace import Trace

_TURNS = ("Write a short note about pens", "Now make it more formal", "Add a line about ink")
_INPUTS = tuple(f"{text}, {mark_for(text)}." for text in _TURNS)
_SECOND_SESSION = f"Describe a bicycle, {mark_for('second session')}."


class Pool:
    def __init__(
        self, job: Job, workers: Workers, limits: Limits, real_tools: bool = False, keeps_requests: bool = False
    ) -> None:
        self.job, self.limits = job, limits  # `start` adds to the job all that the app turns out to need
        self.on_try: Callable[[Try], None] = lambda each: None
        self.done: dict[Plan, Try] = {}
        self.until = limits.deadline  # no try starts or goes on after this
        self.is_cut_short = False  # there was no time for some plan
        self.seconds_a_try = 0.0
        self._workers, self._real_tools, self._keeps_requests = workers, real_tools, keeps_requests
        self._running: dict[Plan, Future[Result]] = {}
        self._incurable: set[Site | None] = set()  # the lines at which a dummy has made no difference
        self._has_made_up_input = not job.app.inputs
        self._later_inputs = job.app.inputs[1:] or _INPUTS[1:]

    @property
    def first(self) -> Try:
        return next(iter(self.done.values()))

    @property
    def width(self) -> int:
        return self._workers.width

    @property
    def is_out_of_time(self) -> bool:
        return time.time() >= self.until

    def start(self, plan: Plan, seconds: float) -> Try:
        """The first try, which may take that long, since it pays for the imports."""
        given, limits = self.job.app.inputs, self.limits._replace(seconds=seconds)

        def attempt(job: Job) -> Result:
            return self._workers.first(self._observed(job, plan, limits), self.until)

        job, result = find_start(self._with_app(replace(self.job.app, inputs=given or _INPUTS[:1])), attempt)
        self.job = job if result.taken else replace(job, app=replace(job.app, inputs=given))
        first = self._keep(_as_try(plan, result))
        self.limits = self.limits._replace(waits_at_end=first.trace.lingered == "waiting")
        if first.trace.lingered == "busy":  # waiting as long again would show no more
            self.limits = self.limits._replace(busy_seconds=1)
        return first

    def check_reuse(self) -> None:
        """Runs the first plan again in its worker. If a library carries something over, each try gets a fresh one."""
        began = time.time()
        again = _as_try(self.first.plan, self._workers.again(self._job(self.first.plan), self.until))
        self.seconds_a_try, self._workers.is_reusing = time.time() - began, _outline(again) == _outline(self.first)

    def submit(self, plan: Plan) -> None:
        if plan not in self.done and plan not in self._running:
            self._running[plan] = self._workers.submit(self._job(plan), self.until)

    def result(self, plan: Plan) -> Try | None:
        """None if there was no time for it."""
        self.submit(plan)
        if plan in self.done:
            return self.done[plan]
        each = self._in_time(plan, self._running.pop(plan).result())
        return each and self._keep(self._with_settings(each))

    def _with_settings(self, each: Try) -> Try:
        """Only one branch may need a setting. If a dummy gets it further, this try and all later ones have that."""
        crash, error = each.result.crash, each.result.error
        if crash is None or crash.site in self._incurable:
            return each
        job = self.job if error in self.job.app.failures else next_start(self.job, each.result)
        if job is None or self._real_tools:
            return each
        before, self.job = self.job, job
        again = self._in_time(each.plan, self._workers.submit(self._job(each.plan), self.until).result())
        if again and not (again.result.crash and again.result.crash.site == crash.site):
            return again
        self.job = before
        self._incurable.add(crash.site)
        return each

    def run(self, plans: Sequence[Plan]) -> list[Try | None]:
        for plan in plans:
            self.submit(plan)
        return [self.result(plan) for plan in plans]

    def run_afresh(self, plans: Sequence[Plan]) -> list[Try | None]:
        """Once more, each in a worker that has served no try."""
        results = [self._workers.submit(self._job(plan), self.until, fresh=True) for plan in plans]
        return [self._in_time(plan, result.result()) for plan, result in zip(plans, results, strict=True)]

    def forget(self, plan: Plan) -> None:
        """For a try that nothing will ask for again, so that a long search does not fill the memory."""
        self.done.pop(plan, None)

    def job_for(self, plan: Plan) -> Job:
        """With the inputs of the plan's conversation, as `rolecall run` must get them."""
        app = self.job.app
        if not app.inputs:
            return self.job
        inputs = (app.inputs[0], *self._later_inputs)[: max(plan.turns, len(app.inputs))]
        if self._has_made_up_input:
            inputs = tuple(_planned_input(plan, number, text) for number, text in enumerate(inputs))
        second_session = app.second_session or (_SECOND_SESSION if plan.has_second_session else None)
        job = self._with_app(replace(app, inputs=inputs, second_session=second_session))
        if len(inputs) > 1 and job.checking.contract and not job.owners.thread:  # as `rolecall run` takes them
            return replace(job, owners=replace(job.owners, thread="chat"))
        return job

    def _with_app(self, app: App) -> Job:
        return replace(self.job, app=app)

    def _job(self, plan: Plan) -> Job:
        return self._observed(self.job_for(plan), plan, self.limits)

    def _observed(self, job: Job, plan: Plan, limits: Limits) -> Job:
        limits = limits._replace(deadline=self.until)
        settings = TrySettings(plan, limits, job.app.arguments, self._real_tools, self._keeps_requests)
        return replace(job, observer=TryObserver(settings), timeout=limits.seconds)

    def _in_time(self, plan: Plan, result: Result) -> Try | None:
        each = _as_try(plan, result)
        if each.is_late and self.is_out_of_time:
            self.is_cut_short = True
            return None
        return each

    def _keep(self, each: Try) -> Try:
        self.done[each.plan] = each
        self.on_try(each)
        return each


def _planned_input(plan: Plan, number: int, usual: str) -> str:
    planned = plan.replies_for(INPUT, number)
    return planned[0].text.replace(PLACEHOLDER, mark_for(_TURNS[number])) if planned else usual


def _as_try(plan: Plan, result: Result) -> Try:
    return Try(plan, result, result.report or Trace())


def _outline(each: Try) -> object:
    """What happened, and which texts each role got."""
    requests = each.flows.sinks("request")
    got = [
        (sink.name, sorted(source.text for source in each.flows.listed(sink.sources & each.flows.marked)))
        for sink in requests
    ]
    return each.course(), sorted(got)
