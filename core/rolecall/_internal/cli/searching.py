"""What the commands that search an app share."""

import os
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click
import psutil

from rolecall._internal.cli.common import SECONDS, jobs_option
from rolecall._internal.report.progress import StatusLine
from rolecall._internal.report.text import one_line, plural
from rolecall._internal.runner.job import Access, App, Job
from rolecall._internal.runner.workers import Workers
from rolecall._internal.search.audit import Audit, audit
from rolecall._internal.search.engine.pool import Pool
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.clock import Limits

_LONGEST_TRY = 30.0  # seconds
_BUSY_SHARE = 0.2  # of the time limit, for which an app may go on computing after its teams have ended
_FOR_THE_REPORT = 0.5  # seconds


def search_options(command: Callable[..., Any], seconds: int = 60) -> Callable[..., Any]:
    about = "With start-up."
    for option in (
        click.option("--seed", type=int, default=0, help="For the order of equally good tries."),
        jobs_option,
        click.option("--time-limit", type=SECONDS, default=seconds, metavar="S", show_default=True, help=about),
    ):
        command = option(command)
    return command


def deadline_after(seconds: float) -> float:
    """Counted from the start of this process."""
    now = time.time()
    started = psutil.Process().create_time()
    return (started if now - 5 < started < now else now) + seconds - _FOR_THE_REPORT


@contextmanager
def open_pool(job: Job, deadline: float, jobs: int | None, keeps_requests: bool = False) -> Iterator[Pool]:
    """It shows its progress on a terminal."""
    status, roles = StatusLine("Starting the app"), set[str]()

    def on_try(each: Try) -> None:
        roles.update(each.roles)
        left = max(deadline - time.time(), 0)
        status.show(f"Try {len(pool.done)}: {plural(len(roles), 'role')} reached, at most {left:.0f} s to go")

    seconds = deadline - time.time()
    limits = Limits(deadline, max(_LONGEST_TRY, seconds / 4), busy_seconds=seconds * _BUSY_SHARE)
    try:
        with Workers(jobs) as workers:
            pool = Pool(job, workers, limits, keeps_requests=keeps_requests)
            pool.on_try = on_try
            yield pool
    finally:
        status.clear()


def search(job: Job, deadline: float, jobs: int | None, seed: int) -> tuple[Pool, Audit]:
    """The pool's job has the input and the arguments that the app turned out to need."""
    with open_pool(job, deadline, jobs) as pool:
        found = audit(pool, seed)
    found.notes[:0] = notes_on_start(job, pool)
    return pool, found


def notes_on_start(job: Job, pool: Pool) -> Iterator[str]:
    if pool.job.app.arguments != job.app.arguments:
        yield "the app needs an argument, so Rolecall made one up; give your own after --"
    if taken := pool.first.result.taken:
        yield one_line(f"the app runs no team by itself, so Rolecall started {taken}")


def job_for(app: str, is_module: bool, arguments: tuple[str, ...], options: dict[str, Any]) -> Job:
    started = App(app, is_module, arguments, options["input"], folder=os.getcwd())
    return Job(started, access=Access(allow_service=options["allow_service"]))


def command_for(job: Job, name: str, *options: str) -> str:
    """The command line that starts the app as the search did."""
    isolate = ["--isolate"] if name == "run" else []
    return shlex.join(["rolecall", name, *job.words(*isolate, *options)])
