"""The journal of a gate's Run: how it begins, who may take it up again, and when it ends."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from rolecall._internal.errors import RolecallError, StoreDown
from rolecall._internal.journal.decisions import show_waiting, take_up
from rolecall._internal.journal.storage import History, Journal
from rolecall._internal.runtime.gate import arguments
from rolecall._internal.runtime.session import Session
from rolecall._internal.store.filters import matching
from rolecall._internal.store.leases import Lease
from rolecall._internal.store.store import RunStore
from rolecall._internal.values import plain
from rolecall.run import Stop, _Reason

_PATIENCE = 30  # seconds for a tool that runs beside the call that waits


class Resumable:
    """It holds the Run's lease until `end`."""

    def __init__(self, session: Session, journal: Journal, history: History, mask: Sequence[str]) -> None:
        self._session, self._store, self._journal, self._history = session, _store_of(session), journal, history
        self.is_stream: bool = history.job["gate"]["is_stream"]
        session.owners = history.job["owners"]
        session.use_journal(journal, history, mask)
        if session.checkpoint and journal.job in session.backend.jobs:
            session.checkpoint.earlier_backend = session.backend
        if session.backend.offline:
            session.backend.jobs |= {journal.job}

    @classmethod
    def begin(cls, session: Session, given: dict[str, str], is_stream: bool, mask: Sequence[str]) -> "Resumable":
        assert session.contract
        spec = session.contract._spec
        job = {  # a stored format: add keys, and never change one
            "gate": {"arguments": given, "is_stream": is_stream},
            "owners": plain(session.owners | {"trace_id": session.owners["trace_id"] or os.urandom(16).hex()}),
            "contract": {
                "data": {"roles": {name: {"aliases": each.aliases} for name, each in (spec.roles or {}).items()}}
            },
            "redact": spec.redact,
        }
        with ExitStack() as unless_begun:
            journal = Journal(unless_begun.enter_context(Lease.for_new_job(_store_of(session))), new=True)
            journal.append(job)
            begun = cls(session, journal, History(job), mask)
            unless_begun.pop_all()
        return begun

    @classmethod
    def take_up(cls, session: Session, run: str, given: dict[str, str], mask: Sequence[str]) -> "Resumable":
        store, tenant = _store_of(session), session.owners["tenant"]
        is_owned = store.get(run).run.tenant is not None
        if not store.ids(matching([run], tenant=tenant)) or (is_owned and tenant is None):
            raise RolecallError(f"the Run {run} is another tenant's; resume it with a Gate that has its tenant")
        journal, history = take_up(store, run)
        with ExitStack() as unless_taken:
            unless_taken.push(journal.lease)
            if not history.is_of_gate:
                raise RolecallError(f"the Run {run} is not a Gate's; go on with `rolecall runs resume {run}`")
            if changed := arguments.changed(history.job["gate"]["arguments"], given):
                raise RolecallError(
                    f"the Run {run} was started with other arguments ({', '.join(changed)}), so nothing was executed"
                )
            taken = cls(session, journal, history, mask)
            unless_taken.pop_all()
        return taken

    def end(self, is_answered: bool) -> None:
        """Once the caller has its answer, be it the fallback's, nothing may do the work again."""
        session, journal = self._session, self._journal
        deadline = time.monotonic() + _PATIENCE
        while (
            session.halted and session.checkpoint and session.checkpoint.running_tools and time.monotonic() < deadline
        ):
            time.sleep(0.01)
        # If the store has gone down by now, the outcome still stands, and a resume would find every result.
        with journal.lease, suppress(StoreDown):
            if is_answered and (session.writer is None or session.writer.held or not session.runs):
                self._stop("error", "the gate ran its fallback")
            if is_answered:
                journal.discard()
            elif not session.errors:
                show_waiting(self._store, journal.lease, self._history, journal.job)

    def roll_back(self, is_answered: bool) -> None:
        """In place of `end`, if delegation is off."""
        with self._journal.lease:
            if is_answered:
                self._stop("cancelled", "delegation was off, so the gate ran its fallback")
                self._journal.discard()

    def release(self) -> None:
        self._journal.lease.release()

    def _stop(self, reason: _Reason, detail: str) -> None:
        """For a Run whose end the capture has not written."""
        for _, stored in self._store.find(matching([self._journal.job])):
            if not isinstance(stored, RolecallError):
                stored.run.stop = Stop(reason=reason, detail=detail)
                with self._journal.lease.writing() as connection:
                    self._store.save(connection, stored.run, stored.run, stored.job, status="error")


def _store_of(session: Session) -> RunStore:
    assert session.store
    return session.store
