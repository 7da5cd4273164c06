"""The right to go on with a job, which one holder has at a time.

It is a row with a random token. Every write for the job looks for that token in its own transaction, so a holder that
has lost the job writes nothing more, and so runs no tool. That alone keeps a tool from running twice. The rest only
says when another may take over: when the holder lets go, when its process is seen to be gone, or when it has not
renewed the lease in time. No connection holds anything, so losing one loses nothing.

A Run without a journal has a lease too, which only shows that its process is still there. So has a thread, while one
of its turns is under way.
"""

import json
import os
import socket
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import psutil
import sqlalchemy as sa

from rolecall._internal.errors import RolecallError, StoreDown
from rolecall._internal.store.background import keep_trying
from rolecall._internal.store.database import Database, seconds_in
from rolecall._internal.store.schema import leases

_DROP = leases.delete().where(leases.c.job == sa.bindparam("of"), leases.c.token == sa.bindparam("ours"))


class LeaseLost(RolecallError):
    """Another process has taken the job over, or deleted it."""


class Lease:
    subject = "the Run {job}"

    def __init__(self, database: Database, job: str, token: str | None = None) -> None:
        """With the holder's token, it works for the holder. To become the holder, use `take` or `add`."""
        self.database, self.job, self.token = database, job, token or os.urandom(16).hex()
        self.process = os.getpid()
        self.failure: StoreDown | None = None  # of its last write
        self._seconds = seconds_in("ROLECALL_LEASE_SECONDS", 30)
        self._ours = (leases.c.job == job) & (leases.c.token == self.token)

    @classmethod
    def take(cls, database: Database, job: str, timeout: float = 0) -> "Lease | None":
        """None if another still holds the job after `timeout` seconds."""
        lease, deadline = cls(database, job), time.monotonic() + timeout
        while not lease._try():
            if time.monotonic() >= deadline:
                return None
            time.sleep(0.05)
        lease.keep_renewed()
        return lease

    @classmethod
    def for_new_job(cls, database: Database) -> "Lease":
        lease = cls.take(database, os.urandom(8).hex())
        assert lease
        return lease

    def _try(self) -> bool:
        database = self.database
        with database.writing() as connection:
            if not database.file:  # two may find no row, and both insert one
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(self.job))))
            if held_jobs(database, connection, leases.c.job == self.job, clear=True):
                return False
            self.add(connection)
        return True

    def add(self, connection: sa.Connection) -> None:
        """For a job that nobody holds."""
        ours = {"job": self.job, "token": self.token, "holder": _holder(self.process)}
        connection.execute(leases.insert().values(**ours, expires=self.database.now() + self._seconds))

    def keep_renewed(self) -> None:
        _renewer(self.process, self.database.address).add(self)

    def drop(self, connection: sa.Connection) -> None:
        self._stop_renewing()
        connection.execute(_DROP, {"of": self.job, "ours": self.token})

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction that happens only if the lease still holds, and renews it."""
        try:
            with self.database.writing() as connection:
                self.renew(connection)
                yield connection
        except StoreDown as error:
            self.failure = error
            raise
        self.failure = None

    def renew(self, connection: sa.Connection) -> None:
        """Raises if it no longer holds, which undoes the transaction."""
        renewal = leases.update().where(self._ours).values(expires=self.database.now() + self._seconds)
        if not connection.execute(renewal).rowcount:
            subject = self.subject.format(job=self.job)
            raise LeaseLost(f"another process has taken over {subject}, so this one goes no further")

    def release(self) -> None:
        """It does not wait for a store that is known to be down."""
        if self.process != os.getpid():
            return
        if self.failure is None:
            with suppress(StoreDown):
                return self._release()
        self.release_later()

    def release_later(self) -> None:
        """If the store stays down, the lease runs out by itself."""
        self._stop_renewing()
        keep_trying(self._release)

    def _release(self) -> None:
        with self.database.writing() as connection:
            self.drop(connection)

    def _stop_renewing(self) -> None:
        _renewer(self.process, self.database.address).discard(self)

    def __enter__(self) -> "Lease":
        return self

    def __exit__(self, *error: object) -> None:
        self.release()


def held_jobs(database: Database, connection: sa.Connection, *conditions: Any, clear: bool = False) -> set[str]:
    """With `clear`, the leases that no longer hold are removed, so that their holders cannot come back."""
    if database.version < 2:
        return set()
    query = sa.select(leases.c.job, leases.c.holder, leases.c.expires > database.now()).where(*conditions)
    rows = connection.execute(query.order_by(leases.c.job).with_for_update() if clear else query).all()
    held = {job for job, holder, is_current in rows if is_current and not _is_gone(holder)}
    if clear and (ended := [row.job for row in rows if row.job not in held]):
        connection.execute(leases.delete().where(leases.c.job.in_(ended)))
    return held


@cache
def _machine() -> str:
    """Equal for processes whose process ids mean the same."""
    marks = [socket.gethostname()]
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as boot:
        marks += [boot.read().strip(), os.readlink("/proc/self/ns/pid")]
    return " ".join(marks)


def _holder(process: int) -> str:
    return json.dumps([_machine(), process])


def _is_gone(holder: str) -> bool:
    """Of a process on another machine nothing is known. One whose id is in use again is taken for the holder."""
    machine, process = json.loads(holder)
    try:
        return bool(machine == _machine() and psutil.Process(process).status() == psutil.STATUS_ZOMBIE)
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


class _Renewer:
    """One thread renews all of a process's leases in one store, for as long as there are any."""

    def __init__(self) -> None:
        self._due: weakref.WeakKeyDictionary[Lease, float] = weakref.WeakKeyDictionary()
        self._lock = threading.RLock()
        self._is_running = False

    def add(self, lease: Lease) -> None:
        with self._lock:
            self._due[lease] = time.monotonic() + lease._seconds / 4
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._run, name="rolecall-leases", daemon=True).start()

    def discard(self, lease: Lease) -> None:
        with self._lock:
            self._due.pop(lease, None)

    def _run(self) -> None:
        while self._renew_those_due():
            time.sleep(0.1)

    def _renew_those_due(self) -> bool:
        with self._lock:
            self._is_running = is_running = bool(self._due)
            due = [lease for lease, when in self._due.items() if when <= time.monotonic()]
            self._due.update({lease: time.monotonic() + lease._seconds / 4 for lease in due})
        for lease in due:
            with suppress(RolecallError), lease.writing():  # its holder finds out at its next write
                pass
        return is_running


@cache
def _renewer(process: int, address: str) -> _Renewer:
    """A forked child gets its own, and so renews none of its parent's. A store that hangs holds up no other."""
    return _Renewer()
