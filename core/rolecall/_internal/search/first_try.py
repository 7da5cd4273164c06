"""Finds out what an app needs in order to start: variables, an argument, or something to work on."""

import time
from dataclasses import replace

from rolecall._internal.runner.isolated import isolation_of
from rolecall._internal.runner.job import Job, Result
from rolecall._internal.runner.launch import second_start
from rolecall._internal.search.forks import attempt, warm

MADE_UP_INPUT = "Write a short note about pens."
_MISSING_ARGUMENT_ERRORS = ("SystemExit", "IndexError")
_LONGEST_IMPORT = 15.0  # seconds


def first_try(given: Job, deadline: float) -> tuple[Job, Result]:
    """The job with which the app starts, if any does, and what came of it."""
    job = replace(given, input=MADE_UP_INPUT if given.input is None else given.input)
    result = _attempt(job, deadline)
    if again := second_start(job, result):
        later = _attempt(again, deadline)
        if later.error != result.error and (later.report or later.failure != "timeout"):
            job, result = again, later
    wants_arguments = result.failure == "no_team" or (result.crash and result.crash.kind in _MISSING_ARGUMENT_ERRORS)
    if wants_arguments and not (result.runs or job.arguments):
        again = replace(job, arguments=(job.input or "",))
        later = _attempt(again, deadline)
        if not later.runs and (filled := second_start(again, later)):
            again, later = filled, _attempt(filled, deadline)
        if later.runs:
            job, result = again, later
    return job if result.taken else replace(job, input=given.input), result


def _attempt(job: Job, deadline: float) -> Result:
    began = time.time()
    result = attempt(replace(job, wants_libraries=True), deadline)
    if deadline - time.time() > min(time.time() - began, _LONGEST_IMPORT):  # an import cannot be interrupted
        with isolation_of(job).for_imports():
            warm(result, deadline)
    return result


def why_not_run(job: Job, result: Result) -> str:
    """The cause, and the next step."""
    needs = result.crash and result.crash.needs
    if result.error is None:
        advice = result.refusals.notes() or ["check the input that starts it"]
        return "; ".join([f"{job.name} asked no model, so there is nothing to vary", *advice])
    if result.failure == "timeout":
        advice = result.refusals.notes() or ["see --time-limit, or -m MODULE:NAME"]
        return "; ".join([f"{job.name} had asked no model when it was ended ({result.error})", *advice])
    if needs == "service" and not result.refusals:
        return f"{result.error}; it needs a service: start one, and give its address with --allow-service HOST:PORT"
    if result.failure == "crash" and not (needs or result.refusals or result.refusals.has_mcp_server):
        return f"{result.error}; see that it starts without Rolecall, and give it its arguments after --"
    return result.error
