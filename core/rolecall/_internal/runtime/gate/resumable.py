"""The journal of a gate's Run: how it begins, who may take it up again, and when it ends."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from rolecall._internal.errors import RolecallError, StoreDown
from rolecall._internal.journal.decisions import show_waiting, unknown_fallback
from rolecall._internal.journal.history import History
from rolecall._internal.journal.jobs import FELL_BACK, NOT_ANSWERED, finish, take_up
from rolecall._internal.journal.storage import Journal
from rolecall._internal.runtime.gate.arguments import by_name, changed, fingerprints
from rolecall._internal.runtime.gate.closures import changed_variables, closure_fingerprints
from rolecall._internal.runtime.session import Session
from rolecall._internal.store.background import keep_trying
from rolecall._internal.store.filters import matching
from rolecall._internal.store.leases import Lease
from rolecall._internal.store.store import RunStore
from rolecall._internal.store.tickets import Ticket
from rolecall._internal.values import plain
from rolecall.run import Stop

_RUNNING_TOOL_TIMEOUT = 30  # seconds for a tool that is still running when its Run stops


class Work:
    """What a gate is to call. A resume must be given the same."""

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> None:
        self._function, self._named = function, by_name(function, args, kwargs)

    def arguments(self) -> dict[str, str]:
        return fingerprints(self._named)

    def closure(self) -> dict[str, str]:
        return closure_fingerprints(self._function, self._named)


class Resumable:
    """It holds the Run's lease until `end`."""

    def __init__(self, session: Session, journal: Journal, history: History, work: Work, mask: Sequence[str]) -> None:
        self._session, self._store, self._journal, self._history = session, _store_of(session), journal, history
        self._work, self._ticket = work, Ticket(self._store, journal.job)
        self.is_stream: bool = history.job["gate"]["is_stream"]
        session.owners = history.job["owners"]
        session.use_journal(journal, history, mask)
        if session.checkpoint and journal.job in session.backend.jobs:
            session.checkpoint.earlier_backend = session.backend
        if session.backend.offline:
            session.backend.jobs |= {journal.job}

    @classmethod
    def begin(
        cls, session: Session, work: Work, mask: Sequence[str], is_stream: bool, has_fallback: bool
    ) -> "Resumable":
        assert session.contract
        spec = session.contract._spec
        job = {  # a stored format: add keys, and never change one
            "gate": {
                "arguments": work.arguments(),
                "closure": work.closure(),
                "is_stream": is_stream,
                "has_ticket": has_fallback,
            },
            "owners": plain(session.owners | {"trace_id": session.owners["trace_id"] or os.urandom(16).hex()}),
            "contract": {
                "data": {"roles": {name: {"aliases": each.aliases} for name, each in (spec.roles or {}).items()}}
            },
            "redact": spec.redact,
        }
        with ExitStack() as unless_begun:
            journal = Journal(unless_begun.enter_context(Lease.for_new_job(_store_of(session))), new=True)
            journal.append(job)
            begun = cls(session, journal, History(job), work, mask)
            if has_fallback:
                begun._ticket.issue()
            unless_begun.pop_all()
        return begun

    @classmethod
    def take_up(cls, session: Session, run: str, work: Work, mask: Sequence[str]) -> "Resumable":
        store, tenant = _store_of(session), session.owners["tenant"]
        is_owned = store.get(run).run.tenant is not None
        if not store.ids(matching([run], tenant=tenant)) or (is_owned and tenant is None):
            raise RolecallError(f"the Run {run} is another tenant's; resume it with a Gate that has its tenant")
        journal, history = take_up(store, run)
        with ExitStack() as unless_taken:
            unless_taken.push(journal.lease)
            if not history.is_of_gate:
                raise RolecallError(f"the Run {run} is not a Gate's; go on with `rolecall runs resume {run}`")
            if session.owners["thread"] not in (None, history.job["owners"].get("thread")):
                raise RolecallError(f"the Run {run} is not of this Gate's thread, so nothing was executed")
            differences = {
                "arguments": changed(history.job["gate"]["arguments"], work.arguments()),
                "values in its closure": changed_variables(history.closures, work.closure()),
            }
            for what, names in differences.items():
                if names:
                    raise RolecallError(
                        f"the Run {run} was started with other {what} ({', '.join(names)}), so nothing was executed"
                    )
            if history.fell_back is None:
                with journal.lease.writing() as connection:
                    show_waiting(store, connection, history, run)
                raise unknown_fallback(run)
            taken = cls(session, journal, history, work, mask)
            unless_taken.pop_all()
        return taken

    def end(self, is_answered: bool, falls_back: bool) -> None:
        """Once the caller has its answer, nothing may do the work again. It raises if the fallback must not run."""
        session, lease = self._session, self._journal.lease
        if session.halted or not is_answered:
            self._wait_for_running_tools()
        has_stored_its_stop = session.writer and not session.writer.held and session.runs
        stop = None if has_stored_its_stop else FELL_BACK
        with lease:
            try:
                if lease.failure:  # rather than wait for the store a second time
                    raise lease.failure
                if is_answered:
                    finish(self._store, lease, stop)
                elif not self._journal.writes.error:
                    self._pause()
            except StoreDown:
                # Any other outcome stands, since a resume would find every result.
                if falls_back and not (self._history.fell_back is None and self._ticket.take_for_fallback()):
                    raise
                if is_answered:
                    keep_trying(lambda: finish(self._store, lease, stop, by_force=True))

    def roll_back(self, is_answered: bool) -> None:
        """In place of `end`, if delegation is off."""
        with self._journal.lease as lease:
            if is_answered:
                stop = Stop(reason="cancelled", detail="delegation was off, so the gate ran its fallback")
                finish(self._store, lease, stop)

    def _wait_for_running_tools(self) -> None:
        """So that their results get into the journal."""
        checkpoint, deadline = self._session.checkpoint, time.monotonic() + _RUNNING_TOOL_TIMEOUT
        while checkpoint and checkpoint.running_tools and time.monotonic() < deadline:
            time.sleep(0.01)
        self._journal.writes.wait()

    def _pause(self) -> None:
        """Leaves the Run so that any machine can go on with it."""
        journal, history = self._journal, self._history
        if journal.lease.process != os.getpid():
            return
        entries = [NOT_ANSWERED] if history.fell_back is None else []
        if history.closures and (closure := self._work.closure()) not in history.closures:
            entries.append({"kind": "closure", "values": closure})
        with journal.lease.writing() as connection:
            for entry in entries:
                journal.add(connection, entry)
                history.take(entry)
            show_waiting(self._store, connection, history, journal.job)
        self._ticket.remove()


def _store_of(session: Session) -> RunStore:
    assert session.store
    return session.store
