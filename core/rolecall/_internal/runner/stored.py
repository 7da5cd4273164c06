"""An app's job in a store: starting it and resuming it."""

import os
from dataclasses import replace

from rolecall._internal.errors import RolecallError
from rolecall._internal.journal.decisions import show_waiting
from rolecall._internal.journal.jobs import take_up
from rolecall._internal.journal.storage import Journal, discard
from rolecall._internal.runner.job import Job, Reporting, Storage
from rolecall._internal.runner.journal_header import header_of, job_in
from rolecall._internal.runner.launch import launch
from rolecall._internal.runner.result import INTERRUPTED, Result
from rolecall._internal.store.filters import of_job
from rolecall._internal.store.leases import Lease
from rolecall._internal.store.store import UNFINISHED, RunStore
from rolecall._internal.store.turns import read_thread
from rolecall.redact import _Redactor
from rolecall.run import Run


def start(job: Job, address: str) -> Result:
    store = RunStore(address, create=True)
    owners = replace(job.owners, trace_id=job.owners.trace_id or os.urandom(16).hex())
    job = replace(job, app=replace(job.app, folder=os.getcwd()), owners=owners)
    with Lease.for_new_job(store) as lease:
        journal = Journal(lease, new=True)
        journal.append(header_of(job))
        return _launch(store, journal, job)


def resume(address: str, run: str, quiet_stdout: bool) -> tuple[Job, Result]:
    store = RunStore(address)
    journal, history = take_up(store, run)
    with journal.lease:
        if history.is_of_gate:
            raise RolecallError(f"the Run {run} is a Gate's, and only your code knows its work; call gate.resume")
        others = [name for name in store.ids(of_job(journal.job)) if store.get(name).status in UNFINISHED]
        if store.get(run).status not in UNFINISHED and others:
            raise RolecallError(f"the Run {run} has finished; of its app's Runs, {others[0]} has not")
        job = replace(job_in(history.job), reporting=Reporting(quiet_stdout=quiet_stdout))
        return job, _launch(store, journal, job)


def _launch(store: RunStore, journal: Journal, job: Job) -> Result:
    lease = journal.lease
    result = launch(replace(job, storage=Storage(store.address, lease.job, lease.token)))
    try:
        if job.owners.thread:
            result.stored_thread = read_thread(store, job.owners.tenant, job.owners.thread)
        if (history := journal.history()) is None:
            raise RolecallError(f"another process has taken over the Run {lease.job}, and finished it")
        runs = store.ids(of_job(journal.job))
        unfinished = runs and (result.error or result.waiting)
        with lease.writing() as connection:  # it also checks that the lease still holds
            if unfinished:
                for run in runs:
                    show_waiting(store, connection, history, run)
        if result.error:
            _save_stops(store, lease, [each for each in result.runs if each.id in runs], job)
        if not unfinished:
            with lease.writing() as connection:
                discard(connection, lease.job)
    except RolecallError as error:
        result.error = result.error or str(error)
    return result


def _save_stops(store: RunStore, lease: Lease, runs: list[Run], job: Job) -> None:
    """For the Runs whose process could not say how they ended."""
    for run in runs:
        stored = store.get(run.id)
        if stored.status == "running" or stored.run.stop == INTERRUPTED:
            with lease.writing() as connection:
                store.set_stop(connection, stored, _Redactor(job.checking.redact).run(run).stop)
