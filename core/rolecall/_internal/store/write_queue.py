"""A capture's writes, to its Runs and to its journal, in the order in which they were made."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future

import sqlalchemy as sa

from rolecall._internal.errors import RolecallError, describe
from rolecall._internal.store.background import in_thread, running_future
from rolecall._internal.store.database import Database
from rolecall._internal.store.leases import Lease

Write = Callable[[sa.Connection], object]


class WriteQueue:
    """Once a write has failed, none follows it: the store has no gaps, and one that hangs is waited for only once.

    `put` commits before it returns, unless the queue `is_deferred`. Then a thread commits, all that has come up
    meanwhile in one transaction, and whoever needs a write to be on disk waits for `pending`.
    """

    def __init__(self, target: Database | Lease) -> None:
        self.target = target
        self.is_deferred = False
        self.error: RolecallError | None = None
        self.on_failure: list[Callable[[RolecallError], None]] = []  # called before any waiter goes on
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._queued: list[Write] = []
        self._latest: Future[None] | None = None  # of the last write, until that is committed

    def put(self, write: Write) -> None:
        if not (self.error or self._defers()):
            self._commit([write])
        elif not self.error:
            with self._lock:
                is_idle = self._latest is None
                if not self._queued:
                    self._latest = running_future()
                self._queued.append(write)
            if is_idle:
                in_thread(self._drain)
        if self.error:
            raise self.error

    def pending(self) -> Future[None] | None:
        """It is done when all that was put so far is committed, or has failed. None if that is so already."""
        return self._latest if self._defers() else None

    def wait(self) -> None:
        if pending := self.pending():
            pending.result()

    def _defers(self) -> bool:
        return self.is_deferred and self._process == os.getpid()  # a forked child has no thread to write for it

    def _drain(self) -> None:
        has_more = True
        while has_more:
            with self._lock:
                writes, self._queued, done = self._queued, [], self._latest
            assert done
            try:
                if not self.error:
                    self._commit(writes)
            finally:
                with self._lock:
                    has_more = bool(self._queued)
                    self._latest = self._latest if has_more else None
                done.set_result(None)

    def _commit(self, writes: list[Write]) -> None:
        try:
            with self.target.writing() as connection:
                for write in writes:
                    write(connection)
        except Exception as error:
            failure = error if isinstance(error, RolecallError) else RolecallError(f"cannot write: {describe(error)}")
            self.error = failure
            for callback in self.on_failure:
                callback(failure)
