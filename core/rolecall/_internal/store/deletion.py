"""Deletes stored Runs and all that belongs to them, a few at a time, so that others can write in between."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from rolecall._internal.store.database import Database
from rolecall._internal.store.leases import held_jobs
from rolecall._internal.store.owners import digests_of
from rolecall._internal.store.schema import events, journal, leases, meta, runs, threads, turns
from rolecall._internal.store.scrub import in_steps, scrub
from rolecall._internal.store.tickets import Ticket
from rolecall._internal.store.turns import lease_name, mark_changed

_ROWS_OF_A_JOURNAL = 20  # what one journal counts for in a step
_COUNT_DELETION = meta.update().values(deletions=meta.c.deletions + 1)


def delete_runs(
    store: Database, conditions: Sequence[Any], owners: Mapping[str, str | None] | None = None
) -> tuple[int, int]:
    """How many Runs were deleted, and how many were spared because a process is running them, or their thread.

    A thread remembers that it has lost Runs, unless `owners` name it, its tenant or an actor, and none is left.
    """
    with store.reading() as connection:
        left = list(connection.scalars(sa.select(runs.c.number).where(*conditions).order_by(runs.c.number.desc())))
    deleted = spared = 0
    named = {name: value for name, value in (owners or {}).items() if value is not None and name != "trace_id"}

    def step(count: int) -> bool:
        nonlocal deleted, spared
        numbers = [left.pop() for _ in range(min(count, len(left)))]
        with store.writing() as connection:
            query = sa.select(runs.c.id, runs.c.job).where(runs.c.number.in_(numbers), *conditions)
            job_of = dict(connection.execute(query).all())
            idle = _delete_idle(store, connection, job_of, forgets_threads=bool(named))
        deleted += idle
        spared += len(job_of) - idle
        return bool(left)

    in_steps(step)
    if named and "actor" not in named:  # also the threads whose Runs were pruned before
        owned = [threads.c[name].in_(digests_of(value)) for name, value in named.items()]
        with store.writing() as connection:
            _forget_empty_threads(connection, *owned)
    _drop_orphans(store)
    if store.file:
        scrub(store)
    return deleted, spared


def _delete_idle(
    store: Database, connection: sa.Connection, job_of: Mapping[str, str | None], forgets_threads: bool
) -> int:
    """Deletes those of the Runs whose job and thread nobody holds. Returns how many."""
    query = sa.select(turns.c.run, turns.c.thread).where(turns.c.run.in_(list(job_of)))
    thread_of = dict(connection.execute(query).all())
    leases_of = {run: [job] if job else [] for run, job in job_of.items()}
    for run, thread in thread_of.items():
        leases_of[run].append(lease_name(thread))
    names = {name for each in leases_of.values() for name in each}
    held = held_jobs(store, connection, leases.c.job.in_(names), clear=True)

    idle = [run for run in job_of if held.isdisjoint(leases_of[run])]
    if idle:
        connection.execute(runs.delete().where(runs.c.id.in_(idle)))
        connection.execute(events.delete().where(events.c.run.in_(idle)))
        connection.execute(leases.delete().where(leases.c.job.in_(idle)))
        connection.execute(_COUNT_DELETION)
    if shortened := list({thread_of[run] for run in idle if run in thread_of}):
        connection.execute(turns.delete().where(turns.c.run.in_(idle)))
        mark_changed(connection, shortened)
        if forgets_threads:
            _forget_empty_threads(connection, threads.c.id.in_(shortened))
    return len(idle)


def _forget_empty_threads(connection: sa.Connection, *conditions: Any) -> None:
    is_empty = ~sa.exists().where(turns.c.thread == threads.c.id)
    if connection.execute(threads.delete().where(is_empty, *conditions)).rowcount:
        connection.execute(_COUNT_DELETION)


def _drop_orphans(store: Database) -> None:
    """A journal goes with the last of its Runs. So do events that were added to a Run after it was deleted."""
    has_no_run = ~sa.exists().where(runs.c.job == journal.c.job)
    with store.reading() as connection:
        jobs = list(connection.scalars(sa.select(journal.c.job).distinct().where(has_no_run)))

    def step(count: int) -> bool:
        some = {jobs.pop() for _ in range(min(count // _ROWS_OF_A_JOURNAL, len(jobs)))}
        with store.writing() as connection:
            some -= held_jobs(store, connection, leases.c.job.in_(some), clear=True)
            connection.execute(journal.delete().where(journal.c.job.in_(some), has_no_run))
            if not jobs:
                connection.execute(events.delete().where(~sa.exists().where(runs.c.id == events.c.run)))
        for job in some:
            Ticket(store, job).remove()
        return bool(jobs)

    in_steps(step)
