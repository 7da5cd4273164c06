"""The calls in a journal that wait for a person, and what that person's answer adds to it.

A decision may arrive twice, and the Run may have moved on in between. So it never fits anything but what it was meant
for: it names its call, unless it is the Run's first, and only `again` lets a call that has started run once more.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.contract.rules.approvals import is_person
from rolecall._internal.document import as_list
from rolecall._internal.errors import RolecallError
from rolecall._internal.journal.history import FALLBACK, Entry, History, ToolState
from rolecall._internal.journal.jobs import FELL_BACK, NOT_ANSWERED, finish, open_journal, take_lease
from rolecall._internal.journal.storage import add_rejection, read_history
from rolecall._internal.names import fold
from rolecall._internal.store.cipher import Unreadable
from rolecall._internal.store.leases import Lease, held_jobs
from rolecall._internal.store.schema import journal, runs
from rolecall._internal.store.store import UNFINISHED, RunStore
from rolecall._internal.store.tickets import Ticket
from rolecall.redact import _Redactor
from rolecall.run import Stop

MAY_WAIT = (
    runs.c.status.in_(UNFINISHED),
    (runs.c.status != "error") | runs.c.waiting.is_not(None),  # a cancelled request may have left a call
    sa.exists().where(journal.c.job == runs.c.job),
)
_FALLBACK_CALL = {"call": FALLBACK, "for": "fallback", "role": "system", "tool": FALLBACK, "arguments": {}}


class Decision(NamedTuple):
    decision: Literal["approved", "rejected"]
    by: str
    call: str | None = None
    result: str | None = None
    again: bool = False


def waiting_calls(history: History, run: str) -> list[Entry]:
    """What `runs list` shows, and `runs approve` decides."""
    calls = [_FALLBACK_CALL] if history.fell_back is None else _tool_calls(history, run)
    return [each | {"needs_call": True} for each in calls] if _decisions(history, run) else calls


def _tool_calls(history: History, run: str) -> list[Entry]:
    return [
        {"call": state.name, "for": state.waits_for, **{key: state.call[key] for key in ("role", "tool", "arguments")}}
        for state in history.tools.values()
        if state.waits_for and state.call["run"] == run
    ]


def _decisions(history: History, run: str) -> list[tuple[str, Entry]]:
    return [(name, entry) for name, entry in history.decisions if entry["run"] == run]


def show_waiting(store: RunStore, connection: sa.Connection, history: History, run: str) -> None:
    """Writes the calls that wait beside the Run, redacted, for those who have no key."""
    calls = _redacted(history, waiting_calls(history, run))
    store.update(connection, run, waiting=json.dumps(calls) if calls else None)


def cut_off_calls(store: RunStore, run: str) -> list[Entry]:
    """Those of a Run whose process did not live to show them, redacted."""
    found = [each for _, each in all_waiting(store, [*MAY_WAIT, runs.c.id == run])]
    history = read_history(store, store.get(run).job or "") if found and "error" not in found[0] else None
    return _redacted(history, found) if history else found


def _redacted(history: History, calls: list[Entry]) -> list[Entry]:
    redactor = _Redactor(history.job["redact"])
    return [redactor.value(each) | {"call": each["call"]} for each in calls]


def all_waiting(store: RunStore, conditions: Sequence[Any]) -> Iterator[tuple[str, Entry]]:
    """Each call with its Run. It reads no Run's body, and a journal that cannot be read hides no other."""
    query = sa.select(runs.c.id, runs.c.job, runs.c.status, runs.c.waiting).where(*conditions)
    with store.reading() as connection:
        rows, held = connection.execute(query.order_by(runs.c.number)).all(), held_jobs(store, connection)
    for run, job, status, shown in rows:
        if job in held and (status == "running" or shown is None):  # its holder has yet to say what waits
            continue
        try:
            history = read_history(store, job)
        except Unreadable as error:
            yield from ((run, each | {"error": str(error)}) for each in json.loads(shown or "[]"))
            continue
        ticket = Ticket(store, job)
        if history and not (history.fell_back or ticket.went_to_fallback):
            calls = _tool_calls(history, run) if ticket.is_here else waiting_calls(history, run)
            yield from ((run, each) for each in calls)


def decide(store: RunStore, run: str, given: Decision) -> tuple[str, History | None]:
    """A person's answer to one waiting call. None of the app's code is loaded.

    Returns what it means, and the history if this process could resume the Run.
    """
    if given.again and given.result is not None:
        raise RolecallError("give --again or --result, not both: the call either runs again, or has run")
    with take_lease(store, run, timeout=1) as lease:
        try:
            opened, history = open_journal(store, lease, run)
        except Unreadable as error:
            if given.decision == "approved":
                raise
            return _reject_without_key(store, lease, run, given, error), None
        earlier = [entry for name, entry in _decisions(history, run) if given.call in (None, name)]
        why = (
            f"; {earlier[-1]['tool']} was already {_outcome_in_words(earlier[-1])} by {earlier[-1]['by']}"
            if earlier
            else ""
        )
        waiting = _choose(waiting_calls(history, run), run, given, _role_names(history), why)
        if state := history.waiting_tool(waiting["call"]):
            entry, meaning = _about_tool(state, given, why)
        elif given.decision == "rejected":
            finish(store, lease, FELL_BACK)
            return f"the Run {run} is finished, as answered by its fallback", None
        elif given.again:
            entry, meaning = NOT_ANSWERED | {"run": run, "tool": FALLBACK, "by": given.by}, f"the Run {run} may go on"
        else:
            raise unknown_fallback(run)
        history.take(entry)
        with lease.writing() as connection:
            opened.add(connection, entry)
            show_waiting(store, connection, history, run)
        return meaning, history


def unknown_fallback(run: str) -> RolecallError:
    return RolecallError(
        f"the Run {run} was cut off, and this machine cannot tell whether its fallback has answered; if it has not, "
        f"approve it with --call {FALLBACK} --again (call={FALLBACK!r}, again=True), and otherwise reject it"
    )


def _choose(waiting: list[Entry], run: str, given: Decision, role_names: RoleNames, why: str) -> Entry:
    """The call that the decision is for. `why` tells of an earlier decision that it may be a copy of."""
    # No approval has `again` or a result, so with those the name under which the call was approved is not stale.
    first_run = f"{given.call}.1" if given.again or given.result is not None else None
    calls = [each for each in waiting if given.call is None or each["call"] in (given.call, first_run)]
    choices = ", ".join(f"--call {each['call']} ({each['tool']})" for each in waiting)
    if not calls:
        raise RolecallError(f"no such call waits in the Run {run}{why}" + (f"; these do: {choices}" if choices else ""))
    if given.call is None and calls[0].get("needs_call"):
        raise RolecallError(f"only a Run's first decision may leave out its call{why}; if this is a new one: {choices}")
    if len(calls) > 1:
        raise RolecallError(f"several calls wait; pick one: {choices}")
    by = given.by
    if not (isinstance(by, str) and is_person(by, role_names)) or fold(by) in ("", fold(calls[0]["role"])):
        raise RolecallError(f"--by must name a person who is not one of the agents, not {by!r}")
    return calls[0]


def _about_tool(state: ToolState, given: Decision, why: str) -> tuple[Entry, str]:
    """The entry for the journal, and what it means."""
    entry, what = state.call | {"by": given.by}, "{role}'s call of {tool}".format(**state.call)
    if given.decision == "rejected":
        entry = state.rejection(given.by)
    elif state.waits_for == "approval":
        if given.again or given.result is not None:
            option = "--again" if given.again else "--result"
            raise RolecallError(f"{option} is for a call that has started, and {state.call['tool']} has not")
        entry |= {"kind": "decision", "decision": "approved"}
    elif given.again:
        entry |= {"kind": "again"}
    elif given.result is not None:
        entry |= {"kind": "result", "status": "ok", "content": given.result}
    else:
        raise RolecallError(
            f"{what} has started and has no result{why}; find out whether it ran, and give --result TEXT (result=) "
            "if it did, or --again (again=True) to run it again"
        )
    return entry, f"{what} is {_outcome_in_words(entry)}"


def _outcome_in_words(decision: Entry) -> str:
    match decision["kind"]:
        case "decision":
            return str(decision["decision"])
        case "result":
            return "recorded as done" if decision["status"] == "ok" else "recorded as failed"
        case "again":
            return "allowed to run again"
    return "ruled out"


def _reject_without_key(store: RunStore, lease: Lease, run: str, given: Decision, error: Unreadable) -> str:
    """The journal stays, since the key may be missing only here."""
    stored = store.get(run)
    if not stored.waiting:
        raise RolecallError(f"no call is known to wait in the Run {run}, which can still be deleted; {error}")
    call = _choose(stored.waiting, run, given, RoleNames({}), "")
    left = [each | {"needs_call": True} for each in stored.waiting if each is not call]
    by = _Redactor().text(given.by)
    with lease.writing() as connection:
        add_rejection(connection, lease.job, run, call["call"], by)
        store.update(connection, run, waiting=json.dumps(left) if left else None)
        if not left:
            detail = f"{by} rejected {call['tool']}, and the journal could not be read"
            store.set_stop(connection, stored, Stop(reason="error", detail=detail))
    return f"{call['role']}'s call of {call['tool']} is rejected, but the Run cannot be resumed here: {error}"


def _role_names(history: History) -> RoleNames:
    """From the contract's data alone, since loading it would run its Python rules."""
    roles = ((history.job["contract"] or {}).get("data") or {}).get("roles") or {}
    return RoleNames({name: list(map(str, as_list((role or {}).get("aliases", [])))) for name, role in roles.items()})
