"""The tables, and a connection to them whose every failure is a clear error."""

import hashlib
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from rolecall._internal.errors import RolecallError
from rolecall._internal.store.address import is_url, public

VERSION = 1
PATIENCE = 15  # seconds to wait for another writer

_tables = sa.MetaData()
meta = sa.Table("rolecall_meta", _tables, sa.Column("version", sa.Integer, nullable=False))
runs = sa.Table(
    "rolecall_runs",
    _tables,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("job", sa.Text, index=True),
    sa.Column("stored", sa.Double, nullable=False, index=True),
    sa.Column("status", sa.Text, nullable=False),
    # Digests, since an actor is often an e-mail address. The Run itself has them redacted.
    sa.Column("tenant", sa.Text, index=True),
    sa.Column("actor", sa.Text, index=True),
    sa.Column("trace_id", sa.Text, index=True),
    sa.Column("incident", sa.Text),
    sa.Column("waiting", sa.Text),
    sa.Column("body", sa.Text, nullable=False),
)
# The events of a Run that is under way. They move into its body when it stops.
events = sa.Table(
    "rolecall_events",
    _tables,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("run", sa.Text, nullable=False, index=True),
    sa.Column("body", sa.Text, nullable=False),
)
journal = sa.Table(
    "rolecall_journal",
    _tables,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("job", sa.Text, nullable=False, index=True),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)


class NoStore(RolecallError):
    """There is none at that address yet."""


class Database:
    def __init__(self, address: str, create: bool = False) -> None:
        """Without `create`, it changes nothing in a database that is no store."""
        self.name, self._create = public(address), create
        with self._explained():
            try:
                url = sa.make_url(address) if is_url(address) else sa.URL.create("sqlite", database=address)
            except ValueError:
                raise RolecallError(f"{self.name}: cannot use the store: its port is no number") from None
            self.file = Path(url.database or "").absolute() if url.get_backend_name() == "sqlite" else None
            self.address = str(self.file or address)
            self.engine = self._sqlite(self.file) if self.file else self._postgres(url)
            self._prepare()

    def _sqlite(self, file: Path) -> sa.Engine:
        if self._create:
            file.parent.mkdir(parents=True, exist_ok=True)
        elif not file.exists():
            raise NoStore(f"{self.name}: there is no store there")
        options = {"timeout": PATIENCE, "isolation_level": None}  # we begin transactions ourselves
        engine = sa.create_engine(sa.URL.create("sqlite", database=str(file)), connect_args=options)

        @sa.event.listens_for(engine, "connect")
        def configure(connection: Any, record: Any) -> None:
            # The switch to WAL lasts, and does not wait for others who are making it too.
            for attempt in range(50 if self._create else 0):
                try:
                    connection.execute("PRAGMA journal_mode=WAL")
                    break
                except connection.OperationalError as error:
                    if attempt == 49 or "locked" not in str(error):
                        raise
                    time.sleep(0.05)
            connection.execute("PRAGMA synchronous=FULL")
            connection.execute("PRAGMA secure_delete=ON")

        return engine

    def _postgres(self, url: sa.URL) -> sa.Engine:
        if url.get_backend_name() not in ("postgres", "postgresql"):
            raise RolecallError(f"{self.name}: a store is an SQLite file or a postgresql:// URL")
        try:
            url = url if "+" in url.drivername else url.set(drivername="postgresql+psycopg")
            return sa.create_engine(url, connect_args={"connect_timeout": PATIENCE})
        except ImportError:
            raise RolecallError(f'{self.name}: PostgreSQL needs its driver: pip install "rolecall[postgres]"') from None

    def _prepare(self) -> None:
        with self.reading() as connection:
            ready = sa.inspect(connection).has_table(meta.name)
        if not (ready or self._create):
            self.engine.dispose()
            raise NoStore(f"{self.name}: this database holds no store")
        if not ready:
            with self.writing() as connection:
                if not self.file:
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_number("schema"))))
                _tables.create_all(connection)
                if connection.scalar(meta.select()) is None:
                    connection.execute(meta.insert().values(version=VERSION))
        with self.reading() as connection:
            version = connection.scalar(meta.select())
        if version != VERSION:
            raise RolecallError(f"{self.name}: its schema has version {version}, not {VERSION}; upgrade Rolecall")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.SQLAlchemyError, OSError) as error:
            # SQLAlchemy's own text would have the statement's values in it.
            cause = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
            raise RolecallError(f"{self.name}: cannot use the store: {str(cause).splitlines()[0]}") from None

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._explained(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        with self._explained(), self.engine.begin() as connection:
            # A transaction that starts as a reader fails at once if it meets a writer later.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.file else f"SET LOCAL lock_timeout = '{PATIENCE}s'")
            yield connection

    def scrub(self) -> None:
        """Leaves no deleted bytes in an SQLite file. `secure_delete` alone misses some."""
        if self.file:
            with self.reading() as connection:
                connection.exec_driver_sql("VACUUM")
                busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
            if busy:
                cause = "deleted, but another process is reading the store, so the bytes are still in its log"
                raise RolecallError(f"{self.name}: {cause}; run `rolecall runs prune` when it is done")

    @contextmanager
    def lock(self, job: str) -> Iterator[bool]:
        """Whether this process now holds the job. Unlike a lease, the lock dies with the process."""
        if self.file is None:
            with self.reading() as connection:
                held = connection.scalar(sa.select(sa.func.pg_try_advisory_lock(_number(job))))
                connection.commit()
                try:
                    yield bool(held)
                finally:
                    connection.invalidate()  # closing it is what lets go
            return
        path = self.file.with_name(f"{self.file.name}-locks") / f"{_number(job):x}"
        with self._explained():
            path.parent.mkdir(exist_ok=True)
            descriptor = os.open(path, os.O_CREAT | os.O_RDWR)
        try:
            yield _try_lock(descriptor)
        finally:
            os.close(descriptor)

    def forget_lock(self, job: str) -> None:
        if self.file and sys.platform != "win32":
            (self.file.with_name(f"{self.file.name}-locks") / f"{_number(job):x}").unlink(missing_ok=True)


def _number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"rolecall {name}".encode()).digest()[:7])


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
