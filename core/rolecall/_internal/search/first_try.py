"""Finds out what an app needs in order to start: variables, an argument, or something to work on."""

import time
from dataclasses import replace

from rolecall._internal.runner.isolated import isolation_of
from rolecall._internal.runner.job import Job, Reporting
from rolecall._internal.runner.restarts import find_start
from rolecall._internal.runner.result import Result
from rolecall._internal.search.forks import attempt, warm

_LONGEST_IMPORT = 15.0  # seconds


def first_try(given: Job, deadline: float) -> tuple[Job, Result]:
    return find_start(given, lambda job: _attempt(job, deadline))


def _attempt(job: Job, deadline: float) -> Result:
    began = time.time()
    result = attempt(replace(job, reporting=Reporting(wants_libraries=True)), deadline)
    if deadline - time.time() > min(time.time() - began, _LONGEST_IMPORT):  # an import cannot be interrupted
        with isolation_of(job).for_imports():
            warm(result, deadline)
    return result
