"""Finds out what an app needs in order to start: settings, another folder, an argument, or something to work on."""

from collections.abc import Callable
from dataclasses import replace

from rolecall._internal.runner.job import Job
from rolecall._internal.runner.result import Result

MADE_UP_INPUT = "Write a short note about pens."
_MISSING_ARGUMENT_ERRORS = ("SystemExit", "IndexError")
_MOST_RESTARTS = 6


def next_start(job: Job, result: Result) -> Job | None:
    """The job again, with what the app lacks, if it has failed before any tool was called."""
    failures = job.app.failures
    if result.failure not in ("crash", "no_team") or not result.may_start_better or len(failures) >= _MOST_RESTARTS:
        return None
    has_acted = any(event.kind == "tool_call" for run in result.runs for event in run.events)
    if has_acted and not job.reporting.silent:
        return None
    return replace(job, app=replace(job.app, failures=(*failures, result.error or "")))


def find_start(given: Job, attempt: Callable[[Job], Result]) -> tuple[Job, Result]:
    """The job with which the app starts, if any does, and what came of it."""
    job, result = _with_restarts(
        replace(given, app=replace(given.app, inputs=given.app.inputs or (MADE_UP_INPUT,))), attempt
    )
    wants_arguments = result.failure == "no_team" or (result.crash and result.crash.kind in _MISSING_ARGUMENT_ERRORS)
    if wants_arguments and not (result.runs or job.app.arguments):
        again, later = _with_restarts(replace(job, app=replace(job.app, arguments=job.app.inputs[:1])), attempt)
        if later.runs:
            job, result = again, later
    if not result.taken:  # the app had no use for a made-up input
        job = replace(job, app=replace(job.app, inputs=given.app.inputs))
    return job, result


def _with_restarts(job: Job, attempt: Callable[[Job], Result]) -> tuple[Job, Result]:
    """The last start that has made a difference."""
    best = latest = job, attempt(job)
    while again := next_start(*latest):
        result = attempt(again)
        latest = again, result
        if result.error != best[1].error and (result.report or result.failure != "timeout"):
            best = latest
    return best
