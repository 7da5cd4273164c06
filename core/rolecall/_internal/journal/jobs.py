"""Taking up a job that has a journal, and ending it."""

import os
from contextlib import ExitStack

from rolecall._internal.errors import RolecallError
from rolecall._internal.journal.history import History
from rolecall._internal.journal.storage import Journal, discard, read_history
from rolecall._internal.store.filters import of_job
from rolecall._internal.store.leases import Lease
from rolecall._internal.store.schema import leases
from rolecall._internal.store.store import UNFINISHED, RunStore, Stored
from rolecall._internal.store.tickets import Ticket
from rolecall.run import Stop

FELL_BACK = Stop(reason="error", detail="the gate ran its fallback")
NOT_ANSWERED = {"kind": "fallback", "answered": False}


def take_up(store: RunStore, run: str) -> tuple[Journal, History]:
    """Takes the lease of a Run's job. The caller releases it."""
    with ExitStack() as unless_taken:
        taken = open_journal(store, unless_taken.enter_context(take_lease(store, run)), run)
        unless_taken.pop_all()
    return taken


def take_lease(store: RunStore, run: str, timeout: float = 0) -> Lease:
    job = store.get(run).job
    if job is None:
        raise RolecallError(f"the Run {run} has no journal: only `rolecall run --store` and Gate(wait=True) keep one")
    if (lease := Lease.take(store, job, timeout)) is None:
        raise RolecallError(f"the Run {run} is in the hands of another process or request")
    return lease


def open_journal(store: RunStore, lease: Lease, run: str) -> tuple[Journal, History]:
    """It also tells the store what the Run's ticket shows, if that is here."""
    if (history := read_history(store, lease.job)) is None:
        raise RolecallError(f"the Run {run} has finished")
    journal, ticket = Journal(lease), Ticket(store, lease.job)
    if history.fell_back is None and ticket.take_for_resume():
        journal.append(NOT_ANSWERED)
        history.take(NOT_ANSWERED)
    elif history.fell_back or ticket.went_to_fallback:
        finish(store, lease, FELL_BACK)
        raise RolecallError(f"the Run {run} has finished: its fallback has answered")
    return journal, history


def finish(store: RunStore, lease: Lease, stop: Stop | None, by_force: bool = False) -> None:
    """Nothing resumes the job after this. `stop` is for its unfinished Runs. `by_force` ends another's lease too."""
    if lease.process != os.getpid():  # it is for a forked child's parent to say
        return
    found = [stored for _, stored in store.find(of_job(lease.job))] if stop else []
    with (store if by_force else lease).writing() as connection:
        if by_force:
            connection.execute(leases.delete().where(leases.c.job == lease.job))
        for stored in found:
            if stop and isinstance(stored, Stored) and stored.status in UNFINISHED:
                store.set_stop(connection, stored, stop)
        discard(connection, lease.job)
    Ticket(store, lease.job).remove()
