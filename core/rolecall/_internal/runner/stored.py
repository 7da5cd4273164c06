"""A job in a store: starting it, deciding what it waits for, and resuming it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.contract.rules.approvals import is_person
from rolecall._internal.errors import RolecallError
from rolecall._internal.journal.decisions import answer, waiting_calls
from rolecall._internal.journal.storage import History, Journal
from rolecall._internal.names import fold
from rolecall._internal.runner.job import INTERRUPTED, Job, Result
from rolecall._internal.runner.launch import launch
from rolecall._internal.store.store import UNFINISHED, Store, Stored, of_job
from rolecall.redact import _Redactor


def start(job: Job) -> Result:
    store, name = Store(job.store or "", create=True), os.urandom(8).hex()
    job = replace(job, store=store.address, id=name, folder=os.getcwd(), trace_id=job.trace_id or os.urandom(16).hex())
    journal = Journal(store, name, new=True)
    with store.lock(name):
        journal.append(job.dump())
        return _launch(store, journal, job)


def resume(address: str, run: str, quiet_stdout: bool) -> tuple[Job, Result]:
    store = Store(address)
    with _holding(store, run) as (stored, journal, history):
        others = [name for name in store.ids(of_job(journal.job)) if store.get(name).status in UNFINISHED]
        if stored.status not in UNFINISHED and others:
            raise RolecallError(f"the Run {run} has finished; of its app's Runs, {others[0]} has not")
        job = Job.load(history.job, store=store.address, id=journal.job, quiet_stdout=quiet_stdout)
        return job, _launch(store, journal, job)


def _launch(store: Store, journal: Journal, job: Job) -> Result:
    store.engine.dispose()  # a connection must not cross a fork
    result = launch(job)
    try:
        history = journal.history()
        assert history
        runs = store.ids(of_job(journal.job))
        unfinished = runs and (result.error or result.waiting)
        for run in runs:
            _show_waiting(store, history if unfinished else History(history.job), run)
        for each in result.runs if result.error else ():  # the app's process could not say how it ended
            if each.id in runs and (
                (stored := store.get(each.id)).status == "running" or stored.run.stop == INTERRUPTED
            ):
                stored.run.stop = _Redactor(job.redact).run(each).stop
                store.save(stored.run, stored.run, "error")
        if not unfinished:
            journal.discard()
    except RolecallError as error:
        result.error = result.error or str(error)
    return result


def _show_waiting(store: Store, history: History, run: str) -> None:
    calls = _Redactor(history.job["redact"]).value(waiting_calls(history, run))
    store.update(run, waiting=json.dumps(calls) if calls else None)


@contextmanager
def _holding(store: Store, run: str) -> Iterator[tuple[Stored, Journal, History]]:
    job = store.get(run).job
    if job is None:
        raise RolecallError(f"the Run {run} has no journal: only `rolecall run --store` keeps one")
    with store.lock(job) as held:
        if not held:
            raise RolecallError(f"the Run {run} is in the hands of another process")
        journal = Journal(store, job)
        history = journal.history()
        if history is None:
            store.forget_lock(job)
            raise RolecallError(f"the Run {run} has finished")
        yield store.get(run), journal, history


def decide(address: str, run: str, call: str | None, decision: str, by: str, result: str | None) -> str:
    """A person's answer to one waiting call. Returns what it means."""
    store = Store(address)
    with _holding(store, run) as (_, journal, history):
        calls = [each for each in waiting_calls(history, run) if call in (None, each["call"])]
        if len(calls) != 1:
            choices = ", ".join(f"--call {each['call']} ({each['tool']})" for each in calls)
            raise RolecallError(
                f"several calls wait; pick one: {choices}" if calls else f"no such call waits in the Run {run}"
            )
        (waiting,) = calls
        contract = Job.load(history.job).contract
        if not is_person(by, contract._role_names if contract else RoleNames({})) or fold(by) in (
            "",
            fold(waiting["role"]),
        ):
            raise RolecallError(f"--by must name a person who is not one of the agents, not {by!r}")
        meaning = answer(journal, history, waiting, decision, by, result)
        _show_waiting(store, history, run)
        return meaning
