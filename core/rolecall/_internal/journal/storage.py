"""The journal: a job's true model replies, tool results and typed input, encrypted under a key kept elsewhere."""

import json
import os

import sqlalchemy as sa

from rolecall._internal.errors import RolecallError
from rolecall._internal.journal.history import Entry, History
from rolecall._internal.store.cipher import Cipher, Unreadable
from rolecall._internal.store.database import Database
from rolecall._internal.store.leases import Lease
from rolecall._internal.store.schema import journal, runs
from rolecall._internal.store.write_queue import WriteQueue

_ADD = journal.insert()
_UNSEALED = b"rejected without the key "  # longer than a nonce, with which every other row starts


def read_history(database: Database, job: str) -> History | None:
    """None for a job that has finished."""
    with database.reading() as connection:
        query = sa.select(journal.c.sealed).where(journal.c.job == job).order_by(journal.c.number)
        rows = list(connection.scalars(query))
    if not rows:
        return None
    cipher = Cipher(creates_key=False)

    def decrypt(row: bytes) -> Entry:
        return dict(json.loads(cipher.decrypt(row, job)))

    def read(row: bytes) -> Entry:
        if row.startswith(_UNSEALED):  # anybody could have written it, so it can do nothing but reject
            return dict(json.loads(row.removeprefix(_UNSEALED)), kind="rejection")
        return decrypt(row)

    try:
        first, rest = decrypt(rows[0]), [read(row) for row in rows[1:]]
    except ValueError:
        cause = f"its journal is damaged, or the key in {cipher.key_place} is not the one that wrote it"
        raise Unreadable(f"{database.name}: {cause}") from None
    history = History(first)
    for entry in rest:
        history.take(entry)
    return history


def add_rejection(connection: sa.Connection, job: str, run: str, call: str, by: str) -> None:
    """For a process that lacks the key. One that has it reads this as any other rejection."""
    connection.execute(
        _ADD, {"job": job, "sealed": _UNSEALED + json.dumps({"run": run, "call": call, "by": by}).encode()}
    )


def discard(connection: sa.Connection, job: str) -> None:
    """Nothing resumes a job that has finished, so its true values need not stay."""
    connection.execute(journal.delete().where(journal.c.job == job))
    connection.execute(runs.update().where(runs.c.job == job).values(waiting=None))


class Journal:
    """Only the holder of its job's lease can write to it."""

    def __init__(self, lease: Lease, new: bool = False) -> None:
        self.lease, self.job = lease, lease.job
        self.writes = WriteQueue(lease)
        self._cipher = Cipher(creates_key=new)

    def append(self, entry: Entry) -> None:
        """Returns once the entry is on disk, unless its `writes` are deferred."""
        if entry.get("kind") == "start" and self.lease.process != os.getpid():
            raise RolecallError(f"a forked process may not call {entry['tool']}: its parent goes on with the same Run")
        row = self._row(entry)
        self.writes.put(lambda connection: connection.execute(_ADD, row))

    def add(self, connection: sa.Connection, entry: Entry) -> None:
        """As part of a transaction under the lease."""
        connection.execute(_ADD, self._row(entry))

    def _row(self, entry: Entry) -> dict[str, str | bytes]:
        return {"job": self.job, "sealed": self._cipher.encrypt(json.dumps(entry), self.job)}

    def history(self) -> History | None:
        return read_history(self.lease.database, self.job)
