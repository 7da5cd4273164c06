"""A connection to a store's database, which threads share, and whose every failure is a clear error."""

import hashlib
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from rolecall._internal.errors import RolecallError, StoreDown
from rolecall._internal.store import postgres, schema
from rolecall._internal.store.address import is_url, public

_SCHEMA_LOCK = int.from_bytes(hashlib.sha256(b"rolecall schema").digest()[:7])
_T = TypeVar("_T")


def seconds_in(variable: str, default: float, allows_zero: bool = False) -> float:
    given = os.environ.get(variable) or default
    with suppress(ValueError):
        seconds = float(given)
        if 0 < seconds < 1e6 or (allows_zero and seconds == 0):
            return seconds
    raise RolecallError(f"{variable}: expected a number of seconds, not {given!r}")


class NoStore(RolecallError):
    """There is none at that address yet."""


class Database:
    """A store of an earlier version is read as it is, and migrated by the first write."""

    def __init__(self, address: str, create: bool = False) -> None:
        """Without `create`, it changes nothing in a database that is no store."""
        self.name, self._create = public(address), create
        self.timeout = seconds_in("ROLECALL_STORE_TIMEOUT", 15)  # for another writer, or for a server's answer
        self.has_failed = False
        # An SQLite file has one writer at a time. Threads queue here, where that costs nothing, and not in SQLite.
        self._write_lock, self._read_lock = threading.RLock(), threading.RLock()
        with self._explained():
            try:
                url = _parse(address) if is_url(address) else sa.URL.create("sqlite", database=address)
            except ValueError:
                raise RolecallError(f"{self.name}: cannot use the store: its port is no number") from None
            self.file = Path(url.database or "").absolute() if url.get_backend_name() == "sqlite" else None
            self.address = str(self.file or address)
            self._engine = self._sqlite(self.file) if self.file else self._postgres(url)
        weakref.finalize(self, self._engine.dispose)
        with _registry:
            _open.add(self)
        self._prepare()

    def _sqlite(self, file: Path) -> sa.Engine:
        if self._create:
            file.parent.mkdir(parents=True, exist_ok=True)
        elif not file.exists():
            raise NoStore(f"{self.name}: there is no store there")
        options = {"timeout": self.timeout, "isolation_level": None}  # we begin transactions ourselves
        engine = sa.create_engine(sa.URL.create("sqlite", database=str(file)), connect_args=options)
        create, timeout = self._create, self.timeout

        @sa.event.listens_for(engine, "connect")
        def configure(connection: Any, record: Any) -> None:
            if create:  # the switch lasts, and does not wait for others who are making it too
                _retry_while_locked(lambda: connection.execute("PRAGMA journal_mode=WAL"), timeout)
            connection.execute("PRAGMA synchronous=FULL")
            connection.execute("PRAGMA secure_delete=ON")

        return engine

    def _postgres(self, url: sa.URL) -> sa.Engine:
        if url.get_backend_name() != "postgresql":
            raise RolecallError(f"{self.name}: a store is an SQLite file or a postgresql:// URL")
        try:
            return postgres.create_engine(url, self.timeout)
        except ImportError as error:
            raise RolecallError(f"{self.name}: {postgres.missing_driver(url, error)}") from None

    def _prepare(self) -> None:
        with self.reading() as connection:
            self.version = schema.version_of(connection)
        if self.version > schema.VERSION or not (self.version or self._create):
            self.disconnect()
            if not self.version:
                raise NoStore(f"{self.name}: this database holds no store")
            raise StoreDown(
                f"{self.name}: its schema has version {self.version}, not {schema.VERSION}; upgrade Rolecall"
            )
        if self._create:
            self._migrate()

    def _migrate(self) -> None:
        if self.version < schema.VERSION:
            with self._transaction() as connection:
                if not self.file:
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
                schema.bring_up_to_date(connection)
            self.version = schema.VERSION

    def disconnect(self) -> None:
        """Until it is next used. The last to leave an SQLite file moves its log into it."""
        with self._write_lock, self._read_lock:
            self._engine.dispose()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.SQLAlchemyError, OSError) as error:
            self.has_failed = True
            # SQLAlchemy's own text would have the statement's values in it.
            cause = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
            raise StoreDown(f"{self.name}: cannot use the store: {str(cause).splitlines()[0]}") from None

    @contextmanager
    def _connection(self, lock: threading.RLock) -> Iterator[sa.Connection]:
        with self._explained(), ExitStack() as stack:
            if self.file:
                if not lock.acquire(timeout=self.timeout):
                    raise StoreDown(f"{self.name}: cannot use the store: database is locked")
                stack.callback(lock.release)
            yield stack.enter_context(self._engine.connect())

    def reading(self) -> AbstractContextManager[sa.Connection]:
        return self._connection(self._read_lock)

    def writing(self) -> AbstractContextManager[sa.Connection]:
        self._migrate()
        return self._transaction()

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        with self._connection(self._write_lock) as connection:
            if self.file:  # a transaction that starts as a reader fails at once if it meets a writer later
                with self.short_busy_timeout(connection):
                    _retry_while_locked(lambda: connection.exec_driver_sql("BEGIN IMMEDIATE"), self.timeout)
            else:
                connection.exec_driver_sql(postgres.limits(self.timeout))
            yield connection
            connection.commit()

    def now(self) -> Any:
        """In seconds, for a statement. Machines that share a server go by its clock."""
        return time.time() if self.file else sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)

    @contextmanager
    def short_busy_timeout(self, connection: sa.Connection) -> Iterator[None]:
        """SQLite waits for a lock in ever longer sleeps, so the longest waiter is the least likely to get it."""
        driver: Any = connection.connection.driver_connection
        driver.execute("PRAGMA busy_timeout=8")
        try:
            yield
        finally:
            driver.execute(f"PRAGMA busy_timeout={int(self.timeout * 1000)}")


def _parse(address: str) -> sa.URL:
    return postgres.parse(address) if address.startswith("postgres") else sa.make_url(address)


def _retry_while_locked(attempt: Callable[[], _T], timeout: float) -> _T:
    deadline = time.monotonic() + timeout
    while True:
        try:
            return attempt()
        except (sa.exc.OperationalError, sqlite3.OperationalError) as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.001)


# No connection may cross a fork. A child would even believe that it holds its parent's locks on an SQLite file.
_open: weakref.WeakSet[Database] = weakref.WeakSet()
_registry = threading.RLock()
_held_for_fork = ExitStack()


def _before_fork() -> None:
    _registry.acquire()
    for database in [each for each in _open if each.file]:
        _held_for_fork.enter_context(database._write_lock)
        _held_for_fork.enter_context(database._read_lock)
        database.disconnect()


def _after_fork() -> None:
    _held_for_fork.close()
    _registry.release()


def _in_child() -> None:
    _held_for_fork.pop_all()
    _registry.release()
    for database in _open:
        database._write_lock, database._read_lock = threading.RLock(), threading.RLock()
        database._engine.dispose(close=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
