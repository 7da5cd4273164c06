"""The store's tables, and the migration from each earlier version of them."""

from typing import Any

import sqlalchemy as sa

# Version 3 has the tables of version 2. Its journals keep requests in parts, and every running Run has a lease.
# Version 4 adds threads.
VERSION = 4
_SINCE_2, _SINCE_4 = {"since": 2}, {"since": 4}

_tables = sa.MetaData()
meta = sa.Table(
    "rolecall_meta",
    _tables,
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("deletions", sa.Integer, info=_SINCE_2),  # whose bytes may still be in the file
)
runs = sa.Table(
    "rolecall_runs",
    _tables,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("job", sa.Text, index=True),
    sa.Column("stored", sa.Double, nullable=False, index=True),
    sa.Column("status", sa.Text, nullable=False, index=True),
    # Digests, since an actor is often an e-mail address. The Run itself has them redacted.
    sa.Column("tenant", sa.Text, index=True),
    sa.Column("actor", sa.Text, index=True),
    sa.Column("trace_id", sa.Text, index=True),
    sa.Column("incident", sa.Text),
    sa.Column("waiting", sa.Text),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("findings", sa.Text, info=_SINCE_2),
    sa.Column("prices", sa.Text, info=_SINCE_2),  # the contract's own
    sa.Column("thread", sa.Text, index=True, info=_SINCE_4),  # a digest, as of the other owners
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
# Who may go on with a job, or is running a Run that has no job, under that Run's id. Since version 2.
leases = sa.Table(
    "rolecall_leases",
    _tables,
    sa.Column("job", sa.Text, primary_key=True),
    sa.Column("token", sa.Text, nullable=False),
    sa.Column("holder", sa.Text, nullable=False),
    sa.Column("expires", sa.Double, nullable=False),
)
# It outlasts Runs that are pruned, so that their thread is not taken for a new one. Since version 4.
threads = sa.Table(
    "rolecall_threads",
    _tables,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),  # a digest of its tenant and name, under no key
    sa.Column("tenant", sa.Text, index=True),  # and `thread`: as in its Runs
    sa.Column("thread", sa.Text, nullable=False, index=True),
    sa.Column("length", sa.Integer, nullable=False),  # how many Runs it has had
    sa.Column("revision", sa.Text, nullable=False),  # random, and new when a Run that may be cached changes or goes
)
# The true events of a thread's Runs, encrypted: one row for a Run, and one for each event since. Since version 4.
turns = sa.Table(
    "rolecall_turns",
    _tables,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("thread", sa.Text, nullable=False),
    sa.Column("position", sa.Integer, nullable=False),  # of the Run in its thread, from 0
    sa.Column("part", sa.Integer, nullable=False),  # 0 for the Run
    sa.Column("run", sa.Text, nullable=False, index=True),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
    sa.UniqueConstraint("thread", "position", "part"),
)


def columns_in(version: int, table: sa.Table) -> list[sa.Column[Any]]:
    return [column for column in table.columns if column.info.get("since", 1) <= version]


def version_of(connection: sa.Connection) -> int:
    """0 for a database that is no store."""
    is_store = sa.inspect(connection).has_table(meta.name)
    return (connection.scalar(sa.select(meta.c.version)) or 0) if is_store else 0


def bring_up_to_date(connection: sa.Connection) -> None:
    """In one transaction. It only adds, so it takes little time, and no Run or journal is rewritten."""
    version = version_of(connection)
    _tables.create_all(connection)
    if version == 0:
        connection.execute(meta.insert().values(version=VERSION, deletions=0))
    if version == 1:
        for table, name in ((meta, "deletions INTEGER"), (runs, "findings TEXT"), (runs, "prices TEXT")):
            connection.exec_driver_sql(f"ALTER TABLE {table.name} ADD COLUMN {name}")
        next(index for index in runs.indexes if "status" in index.columns).create(connection)
        connection.execute(meta.update().values(deletions=0))
    if 0 < version < 4:
        connection.exec_driver_sql(f"ALTER TABLE {runs.name} ADD COLUMN thread TEXT")
        next(index for index in runs.indexes if "thread" in index.columns).create(connection)
    connection.execute(meta.update().where(meta.c.version < VERSION).values(version=VERSION))
