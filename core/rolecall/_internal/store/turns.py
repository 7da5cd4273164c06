"""The turns of a thread, as a store keeps them for the later ones: each Run's true events, encrypted."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import sqlalchemy as sa

from rolecall._internal.contract.thread_state import DELETED, MissingRun
from rolecall._internal.contract.threads import thread_id
from rolecall._internal.contract.timeline import calls_with_results
from rolecall._internal.store.cipher import Cipher
from rolecall._internal.store.database import Database
from rolecall._internal.store.schema import runs, threads, turns
from rolecall._internal.values import as_text
from rolecall.run import Run, ToolCall, ToolResult, _AnyEvent

_UNREADABLE = MissingRun("is damaged, or was stored under another journal key")

_THE_THREAD = threads.c.id == sa.bindparam("of")
_READ_HEAD = sa.select(threads.c.length, threads.c.revision).where(_THE_THREAD)
_LENGTHEN = threads.update().where(_THE_THREAD).values(length=threads.c.length + 1)
_ADD = turns.insert()
_DROP = turns.delete().where(turns.c.run == sa.bindparam("of"))
_READ = (
    sa.select(turns.c.position, turns.c.part, turns.c.run, turns.c.sealed)
    .where(turns.c.thread == sa.bindparam("of"), turns.c.position >= sa.bindparam("start"))
    .order_by(turns.c.position, turns.c.part)
)


class Head(NamedTuple):
    length: int = 0
    revision: str = ""


def lease_name(thread: str) -> str:
    return f"thread {thread}"


def mark_changed(connection: sa.Connection, ids: Sequence[str]) -> None:
    """So that no process goes on from what it has cached of these threads."""
    connection.execute(threads.update().where(threads.c.id.in_(ids)).values(revision=os.urandom(8).hex()))


class Turns:
    """Those of one thread."""

    def __init__(self, thread: str, cipher: Cipher) -> None:
        self.thread, self.cipher = thread, cipher

    def head(self, connection: sa.Connection) -> Head:
        return Head(*connection.execute(_READ_HEAD, {"of": self.thread}).first() or ())

    def positions_in_job(self, connection: sa.Connection, job: str) -> dict[str, int]:
        of_job = sa.select(turns.c.run, turns.c.position).join(runs, runs.c.id == turns.c.run).where(runs.c.job == job)
        return dict(connection.execute(of_job).all())

    def read(self, connection: sa.Connection, start: int, stop: int) -> list[Run | MissingRun]:
        """One for each position."""
        rows = connection.execute(_READ, {"of": self.thread, "start": start})
        found = {position: self._decrypt(list(parts)) for position, parts in groupby(rows, lambda row: row.position)}
        return [found.get(position, DELETED) for position in range(start, stop)]

    def _decrypt(self, rows: Sequence[Any]) -> Run | MissingRun:
        try:  # by the place where each is found, so that a part that is missing in the middle shows
            body, *tail = (self.cipher.decrypt(row.sealed, self._owner(row.run, n)) for n, row in enumerate(rows))
            run = Run.model_validate_json(body)
            if tail:
                run.events += Run.model_validate_json(b'{"events": [%s]}' % b",".join(tail)).events
        except ValueError:
            return _UNREADABLE
        return run

    def _owner(self, run: str, part: int) -> str:
        return f"{self.thread} {part} {run}"

    def next_position(self, connection: sa.Connection, run: str) -> int:
        """For a Run that has just been stored."""
        if connection.execute(_LENGTHEN, {"of": self.thread}).rowcount:
            return self.head(connection).length - 1
        owners = connection.execute(sa.select(runs.c.tenant, runs.c.thread).where(runs.c.id == run)).one()._asdict()
        connection.execute(threads.insert().values(id=self.thread, length=1, revision=os.urandom(8).hex(), **owners))
        return 0

    def row_of_run(self, run: Run) -> dict[str, Any]:
        return self._row(run.id, 0, run.model_dump_json(include={"id", "lacks", "events", "stop"}))

    def row_of_event(self, run: str, part: int, event: _AnyEvent) -> dict[str, Any]:
        return self._row(run, part, event.model_dump_json())

    def _row(self, run: str, part: int, text: str) -> dict[str, Any]:
        return {
            "thread": self.thread,
            "run": run,
            "part": part,
            "sealed": self.cipher.encrypt(text, self._owner(run, part)),
        }

    @staticmethod
    def write(connection: sa.Connection, row: dict[str, Any], position: int) -> None:
        """A Run's row takes the place of all that it had."""
        if row["part"] == 0:
            connection.execute(_DROP, {"of": row["run"]})
        connection.execute(_ADD, {**row, "position": position})


def read_thread(store: Database, tenant: object, thread: str) -> list[Run | MissingRun]:
    found = Turns(thread_id(tenant, thread), Cipher(creates_key=True))
    with store.reading() as connection:
        return found.read(connection, 0, found.head(connection).length)


def calls_left_out(before: Run, now: Run) -> Iterator[_AnyEvent]:
    """The calls, with their results, that a resumed Run has not made again. They have happened all the same."""

    def identity(call: ToolCall) -> tuple[str | None, str, str]:
        return call.role, call.tool, as_text(call.arguments)

    repeated = Counter(identity(call) for call, _ in calls_with_results(now))
    for number, (call, result) in enumerate(calls_with_results(before)):
        repeated[identity(call)] -= 1
        if repeated[identity(call)] < 0:
            result = result or ToolResult(role=call.role, tool=call.tool)
            yield from (each.model_copy(update={"call_id": f"before the resume {number}"}) for each in (call, result))
