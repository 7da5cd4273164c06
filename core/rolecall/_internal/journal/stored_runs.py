"""`rolecall.Store`."""

import os
from dataclasses import dataclass
from typing import Any, Literal

from rolecall._internal.errors import RolecallError
from rolecall._internal.files import StrPath
from rolecall._internal.journal.decisions import MAY_WAIT, Decision, all_waiting, decide
from rolecall._internal.names import nearest
from rolecall._internal.store.address import public
from rolecall._internal.store.database import NoStore
from rolecall._internal.store.deletion import delete_runs
from rolecall._internal.store.filters import matching, timestamp
from rolecall._internal.store.owners import OWNERS
from rolecall._internal.store.store import RunStore, shared
from rolecall.run import Run

_FILTERS = (*OWNERS, "status", "since", "limit")


@dataclass(frozen=True)
class WaitingCall:
    """It waits for a person's `approval`, or, if it has started and was cut off, to be told its `result`.

    With `fallback`, it is the Run itself that was cut off, and a person must say whether its fallback has answered.
    """

    run_id: str
    role: str
    tool: str
    arguments: Any
    call: str  # its id, which a decision names
    waits_for: Literal["approval", "result", "fallback"]
    error: str | None = None  # why its journal cannot be read; then the arguments are redacted


class Store:
    """The Runs in an SQLite file or at a postgresql:// URL. It connects on first use, and threads may share it.

    The filters are `tenant`, `actor`, `trace_id`, `thread`, `status`, `since` (a datetime, or an age such as "7d") and
    `limit` (the newest so many).
    """

    def __init__(self, address: StrPath) -> None:
        self._address = os.fspath(address)

    def __repr__(self) -> str:
        return f"<Store {public(self._address)}>"

    def runs(self, **filters: Any) -> list[Run]:
        """Oldest first, and redacted as they were stored."""
        store, conditions = self._matching(filters)
        if store is None:
            return []
        runs = []
        for _, stored in store.find(conditions):
            if isinstance(stored, RolecallError):
                raise stored
            runs.append(stored.as_read())
        return runs

    def get(self, run_id: str) -> Run:
        return shared(self._address).get(run_id).as_read()

    def waiting(self, **filters: Any) -> list[WaitingCall]:
        """The calls that need a person, oldest first. Their arguments are the true ones, from the journal."""
        store, conditions = self._matching(filters, *MAY_WAIT)
        if store is None:
            return []
        return [
            WaitingCall(
                run,
                **{name: each[name] for name in ("role", "tool", "arguments", "call")},
                waits_for=each["for"],
                error=each.get("error"),
            )
            for run, each in all_waiting(store, conditions)
        ]

    def approve(
        self, run_id: str, *, by: str, call: str | None = None, result: str | None = None, again: bool = False
    ) -> None:
        """Allows one waiting call. Only a Run's first decision may leave out `call`, so a retry raises.

        For a call that has started and has no result, give the `result` that came of it, or have it run `again`.
        """
        decide(shared(self._address), run_id, Decision("approved", by, call, result, again))

    def reject(self, run_id: str, *, by: str, call: str | None = None) -> None:
        """Refuses one waiting call. When the Run is resumed, the agent is told, and the team goes on without it."""
        decide(shared(self._address), run_id, Decision("rejected", by, call))

    def delete(
        self,
        *run_ids: str,
        tenant: str | None = None,
        actor: str | None = None,
        trace_id: str | None = None,
        thread: str | None = None,
    ) -> int:
        """Deletes these Runs, or all that have these owners, with their journals. Returns how many."""
        owners: dict[str, Any] = {"tenant": tenant, "actor": actor, "trace_id": trace_id, "thread": thread}
        if not run_ids and all(value is None for value in owners.values()):
            raise RolecallError("name the Runs to delete: by id, tenant, actor, trace_id or thread")
        store = shared(self._address)
        conditions, gap = store.search(*matching(run_ids), **owners)
        store.require(run_ids, conditions)
        deleted, spared = delete_runs(store, conditions, None if run_ids else owners)
        if spared:
            raise RolecallError(f"{deleted} Runs were deleted, but {spared} could not be: a process is running them")
        if gap:
            raise RolecallError(f"{deleted} Runs were deleted, but {gap}")
        return deleted

    def _matching(self, filters: dict[str, Any], *more: Any) -> tuple[RunStore | None, list[Any]]:
        """There is no store before the first Run is stored."""
        if unknown := next((name for name in filters if name not in _FILTERS), None):
            raise RolecallError(f"unknown filter {unknown}; {nearest(unknown, _FILTERS)}")
        if filters.get("since") is not None:
            filters = filters | {"since": timestamp(filters["since"], "since")}
        try:
            store = shared(self._address)
        except NoStore:
            return None, []
        conditions, gap = store.search(*more, **filters)
        if gap:
            raise gap
        return store, conditions
