"""A thread in a store, while one capture has its turn.

The capture holds the thread's lease from before it reads the earlier turns until its last write. So turns follow each
other, in any number of processes, and each knows all that was spent before it. A call is written, in a transaction
that needs the lease, before its tool runs. So it counts even if the process is killed.

A process caches what the contract's rules remember of a thread, and reads only the turns that have come since.
"""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import NamedTuple

import sqlalchemy as sa

from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.thread_state import MissingRun, ThreadState
from rolecall._internal.contract.threads import thread_id
from rolecall._internal.errors import StoreDown
from rolecall._internal.store.cipher import Cipher
from rolecall._internal.store.database import Database, seconds_in
from rolecall._internal.store.leases import Lease
from rolecall._internal.store.turns import Head, Turns, calls_left_out, lease_name, mark_changed
from rolecall._internal.store.write_queue import Write
from rolecall.run import Run, _AnyEvent

_MOST_CACHED = 1000  # threads


class _ThreadLease(Lease):
    subject = "the thread"


class _Cached(NamedTuple):
    head: Head  # its length is that of the Runs in `state`
    state: ThreadState


_cache: OrderedDict[Hashable, _Cached] = OrderedDict()
_cache_lock = threading.Lock()


class HeldThread:
    def __init__(self, store: Database, tenant: object, thread: str) -> None:
        """Waits for a turn that is under way. Whoever makes one must `release` it."""
        self._store, self._turns = store, Turns(thread_id(tenant, thread), Cipher(creates_key=True))
        timeout = seconds_in("ROLECALL_THREAD_WAIT", 60)
        lease = _ThreadLease.take(store, lease_name(self._turns.thread), timeout)
        if lease is None:
            cause = f"another request of the thread has not ended in {timeout:g} seconds"
            raise StoreDown(f"{store.name}: {cause}; ROLECALL_THREAD_WAIT sets how long to wait for it")
        self._lease, self._is_held = lease, True
        self._head = Head()
        self._positions: dict[str, int] = {}  # of this capture's Runs
        self._parts: dict[str, int] = {}
        self._before_resume: dict[str, Run] = {}

    def read(self, contract: Contract | None, job: str | None) -> tuple[ThreadState, list[Run | MissingRun]]:
        """The state after most of its Runs, and the rest of them. Those begin no later than the job's own.

        The last Run is never cached, since it is the one that is most likely to be resumed.
        """
        key = None
        if contract and contract._per_thread:
            key = self._store.address, self._turns.thread, self._turns.cipher.fingerprint, contract._definition
        with self._store.reading() as connection:
            head = self._head = self._turns.head(connection)
            self._positions = self._turns.positions_in_job(connection, job) if job and head.length else {}
            settled = min([max(head.length - 1, 0), *self._positions.values()])
            cached = _cache.get(key) if key else _Cached(Head(settled, head.revision), ThreadState())
            if not (cached and cached.head.revision == head.revision and cached.head.length <= settled):
                cached = _Cached(Head(), ThreadState())
            start, state = cached.head.length, cached.state
            runs = self._turns.read(connection, start, head.length)
        if contract and key:
            state = contract._state_after(state, runs[: settled - start])
            with _cache_lock:
                _cache[key] = _Cached(Head(settled, head.revision), state)
                _cache.move_to_end(key)
                if len(_cache) > _MOST_CACHED:
                    _cache.popitem(last=False)
        rest = runs[settled - start :]
        self._before_resume = {run.id: run for run in rest if isinstance(run, Run) and run.id in self._positions}
        return state, rest

    def write_for(self, run: Run, event: _AnyEvent | None) -> Write | None:
        """It adds the event, or else writes the whole Run. It must follow the Run's own write, in one transaction."""
        if not (self._is_held and run.thread):
            return None
        part = self._parts[run.id] = self._parts[run.id] + 1 if event else 0
        if event is None and (before := self._before_resume.get(run.id)):
            run = run.model_copy(update={"events": [*calls_left_out(before, run), *run.events]})
        row = self._turns.row_of_event(run.id, part, event) if event else self._turns.row_of_run(run)

        def write(connection: sa.Connection) -> None:
            self._lease.renew(connection)
            if run.id not in self._positions:
                self._positions[run.id] = self._turns.next_position(connection, run.id)
            elif self._positions[run.id] < self._head.length - 1:
                mark_changed(connection, [self._turns.thread])
            self._turns.write(connection, row, self._positions[run.id])

        return write

    def release(self, is_store_down: bool) -> None:
        """After the last write is committed."""
        if self._is_held:
            self._is_held = False
            if is_store_down:
                self._lease.release_later()
            else:
                self._lease.release()
