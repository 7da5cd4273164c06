"""Leaves none of a deleted Run's bytes in an SQLite file, without holding up those who write to it.

`secure_delete` zeroes a deleted row and a freed page, but not the copies that SQLite left in a page's unused middle
when it moved rows about. So every page that was in use has to go. VACUUM does that, but locks the file throughout. In
a large store each table is copied instead, a few rows at a time, while triggers keep the copy up to date. The copy
then takes the table's name, and the old table is emptied a few rows at a time.
"""

import os
import time
from collections.abc import Callable

import sqlalchemy as sa

from rolecall._internal.errors import RolecallError
from rolecall._internal.store.database import Database
from rolecall._internal.store.leases import Lease
from rolecall._internal.store.schema import events, journal, meta, runs, threads, turns

VACUUM_BYTES = 8 << 20  # up to this much data, VACUUM is over in a moment
_STEP_SECONDS = 0.03
_PREFIX = "rolecall_scrub_"


def in_steps(step: Callable[[int], bool]) -> None:
    """Calls `step` with a number of rows until it says that none is left. Others get half of the time."""
    rows = 20
    while True:
        began = time.monotonic()
        if not step(rows):
            return
        took = time.monotonic() - began
        rows = min(rows * 2, 500) if took < _STEP_SECONDS else max(rows // 2, 20)
        time.sleep(min(took, 0.2))


def scrub(database: Database) -> None:
    lease = Lease.take(database, "scrub", timeout=float("inf"))
    assert lease
    with lease:
        with database.reading() as connection:
            deletions = connection.scalar(sa.select(meta.c.deletions))
            pages, free, size = (
                connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
                for name in ("page_count", "freelist_count", "page_size")
            )
        if deletions:
            _drop_leftovers(lease)
            if (pages - free) * size <= VACUUM_BYTES:
                with database.reading() as connection:
                    connection.exec_driver_sql("VACUUM")
            else:
                for table in (runs, events, journal, threads, turns):
                    _replace(lease, table)
            with lease.writing() as connection:
                connection.execute(meta.update().values(deletions=meta.c.deletions - deletions))
    _empty_the_log(database)


def _replace(lease: Lease, table: sa.Table) -> None:
    name, fresh = table.name, table.to_metadata(sa.MetaData(), name=f"{_PREFIX}{os.urandom(4).hex()}")
    copy_row = f"INSERT OR REPLACE INTO {fresh.name} SELECT * FROM {name} WHERE number = NEW.number"
    actions = {"INSERT": copy_row, "UPDATE": copy_row, "DELETE": f"DELETE FROM {fresh.name} WHERE number = OLD.number"}
    with lease.writing() as connection:
        fresh.create(connection)
        for change, action in actions.items():
            connection.exec_driver_sql(f"CREATE TRIGGER {_PREFIX}{change} AFTER {change} ON {name} BEGIN {action}; END")
        copied, last = -1, connection.scalar(sa.select(sa.func.max(table.c.number))) or -1

    def copy(rows: int) -> bool:
        nonlocal copied
        with lease.writing() as connection:
            following = sa.select(table.c.number).where(table.c.number > copied).order_by(table.c.number)
            end = connection.scalar(following.offset(rows).limit(1)) or last
            some = table.select().where(table.c.number > copied, table.c.number <= end)
            connection.execute(fresh.insert().prefix_with("OR IGNORE").from_select(table.columns.keys(), some))
        copied = end
        return copied < last

    in_steps(copy)
    with lease.writing() as connection:
        _drop_triggers(connection)
        connection.exec_driver_sql(f"ALTER TABLE {name} RENAME TO {_PREFIX}old")
        connection.exec_driver_sql(f"ALTER TABLE {fresh.name} RENAME TO {name}")
    _drop(lease, f"{_PREFIX}old")


def _drop_triggers(connection: sa.Connection) -> None:
    for change in ("INSERT", "UPDATE", "DELETE"):
        connection.exec_driver_sql(f"DROP TRIGGER IF EXISTS {_PREFIX}{change}")


def _drop_leftovers(lease: Lease) -> None:
    """Of a scrub that was killed."""
    with lease.writing() as connection:
        _drop_triggers(connection)
        left = [name for name in sa.inspect(connection).get_table_names() if name.startswith(_PREFIX)]
    for name in left:
        _drop(lease, name)


def _drop(lease: Lease, name: str) -> None:
    table = sa.Table(name, sa.MetaData(), sa.Column("number"))

    def delete(rows: int) -> bool:
        with lease.writing() as connection:
            some = sa.select(table.c.number).limit(rows).scalar_subquery()
            return bool(connection.execute(table.delete().where(table.c.number.in_(some))).rowcount)

    in_steps(delete)
    with lease.writing() as connection:
        table.drop(connection)


def _empty_the_log(database: Database) -> None:
    """Writers wait for a checkpoint that waits for a reader, so each try gives up at once."""
    deadline = time.monotonic() + database.timeout
    while True:
        with database.reading() as connection, database.short_busy_timeout(connection):
            connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").one()
            if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                return
        if time.monotonic() > deadline:
            cause = "deleted, but another process is reading the store, so the bytes are still in its log"
            raise RolecallError(f"{database.name}: {cause}; run `rolecall runs prune` when it is done")
        time.sleep(0.01)
