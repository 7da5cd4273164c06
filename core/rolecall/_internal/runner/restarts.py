"""Finds out what an app needs in order to start: variables, an argument, or something to work on."""

from collections.abc import Callable
from dataclasses import replace

from rolecall._internal.runner.job import Job
from rolecall._internal.runner.result import Result

MADE_UP_INPUT = "Write a short note about pens."
_MISSING_ARGUMENT_ERRORS = ("SystemExit", "IndexError")


def second_start(job: Job, result: Result) -> Job | None:
    """The job again, with the variables that the app lacks, if it has failed before any tool was called."""
    has_acted = any(event.kind == "tool_call" for run in result.runs for event in run.events)
    if result.failure in ("crash", "no_team") and result.may_lack_variables:
        return (
            None
            if has_acted and not job.reporting.silent
            else replace(job, app=replace(job.app, failed_with=result.error))
        )
    return None


def find_start(given: Job, attempt: Callable[[Job], Result]) -> tuple[Job, Result]:
    """The job with which the app starts, if any does, and what came of it."""
    job = replace(given, app=replace(given.app, inputs=given.app.inputs or (MADE_UP_INPUT,)))
    result = attempt(job)
    if again := second_start(job, result):
        later = attempt(again)
        if later.error != result.error and (later.report or later.failure != "timeout"):
            job, result = again, later
    wants_arguments = result.failure == "no_team" or (result.crash and result.crash.kind in _MISSING_ARGUMENT_ERRORS)
    if wants_arguments and not (result.runs or job.app.arguments):
        again = replace(job, app=replace(job.app, arguments=job.app.inputs[:1]))
        later = attempt(again)
        if not later.runs and (filled := second_start(again, later)):
            again, later = filled, attempt(filled)
        if later.runs:
            job, result = again, later
    return job if result.taken else replace(job, app=replace(job.app, inputs=given.app.inputs)), result
