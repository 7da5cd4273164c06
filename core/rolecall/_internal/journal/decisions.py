"""The calls in a journal that wait for a person, and what that person's answer adds to it."""

import json
from contextlib import ExitStack

from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.contract.rules.approvals import is_person
from rolecall._internal.document import as_list
from rolecall._internal.errors import RolecallError
from rolecall._internal.journal.storage import Entry, History, Journal, read_history
from rolecall._internal.names import fold
from rolecall._internal.store.leases import Lease
from rolecall._internal.store.store import RunStore
from rolecall.redact import _Redactor


def take_up(store: RunStore, run: str, patience: float = 0) -> tuple[Journal, History]:
    """Takes the lease of a Run's job. The caller releases it."""
    job = store.get(run).job
    if job is None:
        raise RolecallError(f"the Run {run} has no journal: only `rolecall run --store` and Gate(wait=True) keep one")
    if (lease := Lease.take(store, job, patience)) is None:
        raise RolecallError(f"the Run {run} is in the hands of another process or request")
    with ExitStack() as unless_taken:
        unless_taken.push(lease)
        if (history := read_history(store, job)) is None:
            raise RolecallError(f"the Run {run} has finished")
        journal = Journal(lease)
        unless_taken.pop_all()
    return journal, history


def show_waiting(store: RunStore, lease: Lease, history: History, run: str) -> None:
    """Writes the calls that wait beside the Run, redacted, for those who have no key."""
    calls = _Redactor(history.job["redact"]).value(waiting_calls(history, run))
    with lease.writing() as connection:
        store.update(connection, run, waiting=json.dumps(calls) if calls else None)


def decide(
    store: RunStore, run: str, call: str | None, decision: str, by: str, result: str | None
) -> tuple[str, History]:
    """A person's answer to one waiting call, and what it means. None of the app's code is loaded."""
    journal, history = take_up(store, run, patience=1)
    with journal.lease:
        calls = [each for each in waiting_calls(history, run) if call in (None, each["call"])]
        if len(calls) > 1:
            choices = ", ".join(f"--call {each['call']} ({each['tool']})" for each in calls)
            raise RolecallError(f"several calls wait; pick one: {choices}")
        if not calls:
            earlier = [state.decision for key, state in history.tools.items() if state.decision and call in (None, key)]
            why = "; {tool} was already {decision} by {by}".format(**earlier[-1]) if earlier else ""
            raise RolecallError(f"no such call waits in the Run {run}{why}")
        (waiting,) = calls
        if not (isinstance(by, str) and is_person(by, _role_names(history))) or fold(by) in ("", fold(waiting["role"])):
            raise RolecallError(f"--by must name a person who is not one of the agents, not {by!r}")
        meaning = _answer(journal, history, waiting, decision, by, result)
        show_waiting(store, journal.lease, history, run)
        return meaning, history


def _role_names(history: History) -> RoleNames:
    """From the contract's data alone, since loading it would run its Python rules."""
    roles = ((history.job["contract"] or {}).get("data") or {}).get("roles") or {}
    return RoleNames({name: list(map(str, as_list((role or {}).get("aliases", [])))) for name, role in roles.items()})


def waiting_calls(history: History, run: str) -> list[Entry]:
    """What `runs list` shows, and `runs approve` decides."""
    return [
        {"call": key, "for": state.waits_for, **{name: state.call[name] for name in ("role", "tool", "arguments")}}
        for key, state in history.tools.items()
        if state.waits_for and state.call["run"] == run
    ]


def _answer(journal: Journal, history: History, waiting: Entry, decision: str, by: str, result: str | None) -> str:
    """Writes the answer to one of `waiting_calls`, and returns what it means."""
    entry = history.tools[waiting["call"]].call | {"by": by}
    if waiting["for"] == "approval":
        if result is not None:
            raise RolecallError(f"--result is for a call that has started, and {waiting['tool']} has not")
        entry |= {"kind": "decision", "decision": decision}
        meaning = f"is {decision}"
    elif decision == "approved" and result is None:
        entry, meaning = entry | {"kind": "again"}, "will run again"
    else:
        told = "A person says that this call did not complete." if result is None else result
        entry |= {"kind": "result", "status": "error" if result is None else "ok", "content": told}
        meaning = "is recorded as failed" if result is None else "is recorded as done"
    journal.append(entry)
    history.take(entry)
    return f"{waiting['role']}'s call of {waiting['tool']} {meaning}"
