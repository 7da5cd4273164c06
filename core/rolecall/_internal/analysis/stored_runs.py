"""`rolecall.Store`."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from rolecall._internal.errors import RolecallError
from rolecall._internal.files import StrPath
from rolecall._internal.journal.decisions import decide, waiting_calls
from rolecall._internal.journal.storage import read_history
from rolecall._internal.names import nearest
from rolecall._internal.store.address import public
from rolecall._internal.store.database import NoStore
from rolecall._internal.store.filters import OWNERS, matching, timestamp
from rolecall._internal.store.schema import runs as run_rows
from rolecall._internal.store.store import RunStore, Stored, shared
from rolecall.run import Run

_FILTERS = (*OWNERS, "status", "since", "limit")
_STOPPED = ("waiting", "error")  # a request that was cancelled may have left a tool without a result


@dataclass(frozen=True)
class WaitingCall:
    """It waits for a person's `approval`, or, if it has started and was cut off, to be told its `result`."""

    run_id: str
    role: str
    tool: str
    arguments: Any
    call: str  # its id, for when several wait in one Run
    waits_for: Literal["approval", "result"]


class Store:
    """The Runs in an SQLite file or at a postgresql:// URL. It connects on first use, and threads may share it.

    The filters are `tenant`, `actor`, `trace_id`, `status`, `since` (a datetime, or an age such as "7d") and `limit`
    (the newest so many).
    """

    def __init__(self, address: StrPath) -> None:
        self._address = os.fspath(address)

    def __repr__(self) -> str:
        return f"<Store {public(self._address)}>"

    def runs(self, **filters: Any) -> list[Run]:
        """Oldest first, and redacted as they were stored."""
        return [stored.as_read() for _, stored in self._find(filters)]

    def get(self, run_id: str) -> Run:
        return shared(self._address).get(run_id).as_read()

    def waiting(self, **filters: Any) -> list[WaitingCall]:
        """The calls that need a person, oldest first. Their arguments are the true ones, from the journal."""
        calls = []
        for store, stored in self._find(filters, run_rows.c.status.in_(_STOPPED), run_rows.c.waiting.is_not(None)):
            history = read_history(store, stored.job or "")
            for each in waiting_calls(history, stored.run.id) if history else ():
                named = {name: each[name] for name in ("role", "tool", "arguments", "call")}
                calls.append(WaitingCall(stored.run.id, **named, waits_for=each["for"]))
        return calls

    def approve(self, run_id: str, *, by: str, call: str | None = None, result: str | None = None) -> None:
        """Allows one waiting call. One that has started runs again, unless `result` says what came of it."""
        decide(shared(self._address), run_id, call, "approved", by, result)

    def reject(self, run_id: str, *, by: str, call: str | None = None) -> None:
        """Refuses one waiting call. When the Run is resumed, the agent is told, and the team goes on without it."""
        decide(shared(self._address), run_id, call, "rejected", by, None)

    def delete(
        self, *run_ids: str, tenant: str | None = None, actor: str | None = None, trace_id: str | None = None
    ) -> int:
        """Deletes these Runs, or all of a tenant, an actor or a trace, with their journals. Returns how many."""
        if not (conditions := matching(run_ids, tenant=tenant, actor=actor, trace_id=trace_id)):
            raise RolecallError("name the Runs to delete: by id, tenant, actor or trace_id")
        store = shared(self._address)
        store.require(run_ids, conditions)
        deleted, spared = store.delete(conditions)
        if spared:
            raise RolecallError(f"{deleted} Runs were deleted, but {spared} could not be: a process is running them")
        return deleted

    def _find(self, filters: dict[str, Any], *more: Any) -> Iterator[tuple[RunStore, Stored]]:
        """There is nothing before the first Run is stored."""
        if unknown := next((name for name in filters if name not in _FILTERS), None):
            raise RolecallError(f"unknown filter {unknown}; {nearest(unknown, _FILTERS)}")
        if filters.get("since") is not None:
            filters = filters | {"since": timestamp(filters["since"], "since")}
        try:
            store = shared(self._address)
        except NoStore:
            return
        for _, stored in store.find(store.conditions(*more, **filters)):
            if isinstance(stored, RolecallError):
                raise stored
            yield store, stored
