"""Stored Runs. Whoever hands one over has redacted it."""

import json
import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from rolecall._internal.contract.model import PriceSpec
from rolecall._internal.contract.threads import thread_id
from rolecall._internal.errors import RolecallError
from rolecall._internal.store.address import is_url
from rolecall._internal.store.cipher import Cipher
from rolecall._internal.store.database import Database
from rolecall._internal.store.filters import STATUSES, matching
from rolecall._internal.store.leases import held_jobs
from rolecall._internal.store.owners import OWNERS, digests_for, owned_by
from rolecall._internal.store.schema import VERSION, columns_in, events, leases, runs, turns
from rolecall._internal.store.turns import Turns
from rolecall.run import Run, Stop
from rolecall.verdict import Finding

UNFINISHED = ("running", "interrupted", "waiting", "error")
_PAGE = 200
_MOST_SHARED = 16

# Built once, since a service runs them for every request.
_THE_RUN = runs.c.id == sa.bindparam("run")
_ADD_RUN, _ADD_EVENT, _CHANGE_RUN = runs.insert(), events.insert(), runs.update().where(_THE_RUN)
_DROP_EVENTS = events.delete().where(events.c.run == sa.bindparam("of"))
_LEASED_AS = sa.func.coalesce(runs.c.job, runs.c.id)


@dataclass(frozen=True)
class Stored:
    run: Run
    job: str | None
    stored: float
    status: str  # `interrupted` if it was running, and nobody holds its lease
    incident: str | None
    waiting: list[dict[str, Any]]
    findings: list[Finding]  # and `prices`: of the contract that it ran under
    prices: Mapping[str, PriceSpec]
    turn: tuple[str, int] | None = None  # its thread's id, and its position there

    @property
    def waits_for(self) -> str | None:
        return (self.run.stop.detail or "it waits for a person") if self.status == "waiting" else None

    def as_read(self) -> Run:
        """One that has not finished must not pass for one that has."""
        if self.status in ("running", "interrupted"):
            self.run.stop = Stop(reason="cancelled", detail="it had not finished when it was read")
        return self.run


class RunStore(Database):
    def save(self, connection: sa.Connection, true: Run, body: str, job: str | None, **values: Any) -> None:
        """`true` gives only the digests by which the Run is found. `values` has at least its status."""
        values["body"] = body
        if connection.execute(_CHANGE_RUN, {"run": true.id, **values}).rowcount:
            connection.execute(_DROP_EVENTS, {"of": true.id})
        else:
            owners = digests_for({name: getattr(true, name) for name in OWNERS}, body)
            connection.execute(_ADD_RUN, {"id": true.id, "job": job, "stored": time.time(), **values, **owners})

    def add(self, connection: sa.Connection, true: Run, redacted: Run) -> bool:
        """False if it has another Run with that id, which stays."""
        body = redacted.model_dump_json()
        before = connection.scalar(sa.select(runs.c.body).where(_THE_RUN), {"run": true.id})
        if before is None:
            self.save(connection, true, body, None, status="unjudged")
            if true.thread:
                thread = Turns(thread_id(true.tenant, true.thread), Cipher(creates_key=True))
                thread.write(connection, thread.row_of_run(redacted), thread.next_position(connection, true.id))
        return before in (None, body)

    def append(self, connection: sa.Connection, run: str, event: str) -> None:
        connection.execute(_ADD_EVENT, {"run": run, "body": event})

    def update(self, connection: sa.Connection, run: str, **values: str | None) -> None:
        connection.execute(_CHANGE_RUN, {"run": run, **values})

    def get(self, run: str) -> Stored:
        for _, found in self.find(matching([run])):
            if isinstance(found, RolecallError):
                raise found
            return found
        raise RolecallError(f"{self.name}: it has no Run with the id {run}")

    def search(
        self,
        *more: Any,
        status: str | None = None,
        since: float | None = None,
        limit: int | None = None,
        **owners: str | None,
    ) -> tuple[list[Any], RolecallError | None]:
        """The conditions, and the error to report after using them if some Runs cannot be searched by their owners.

        With `limit`, the newest so many. Both that and `since` become a first number, so no older Run is read.
        """
        if status not in (None, *STATUSES):
            raise RolecallError(f"unknown status {status}; there are {', '.join(STATUSES)}")
        if limit is not None and not (isinstance(limit, int) and limit >= 0):
            raise RolecallError(f"limit is a number of Runs, not {limit!r}")
        found, gap = [*more], None
        with self.reading() as connection:
            if status in ("running", "interrupted"):
                is_alive = _LEASED_AS.in_(held_jobs(self, connection))
                found += [runs.c.status == "running", is_alive if status == "running" else ~is_alive]
            elif status:
                found.append(runs.c.status == status)
            if since is not None:  # without the `+ 0`, the planner would walk the whole table and not the index
                first = connection.scalar(sa.select(sa.func.min(runs.c.number + 0)).where(runs.c.stored >= since))
                found += [sa.false() if first is None else runs.c.number >= first, runs.c.stored + 0 >= since]
            if self.version < 4 and owners.pop("thread", None) is not None:
                found.append(sa.false())
            if named := {name: value for name, value in owners.items() if value is not None}:
                owned, gap = owned_by(connection, found, named)
                found += owned
            if limit is not None:
                newest = sa.select(runs.c.number).where(*found).order_by(runs.c.number.desc()).limit(limit).subquery()
                low, high = connection.execute(sa.select(sa.func.min(newest.c[0]), sa.func.max(newest.c[0]))).one()
                found.append(sa.false() if low is None else runs.c.number.between(low, high))
        return found, RolecallError(f"{self.name}: {gap}") if gap else None

    def span(self) -> range:
        """The numbers of the Runs, so that workers can each take a share."""
        with self.reading() as connection:
            low, high = connection.execute(sa.select(sa.func.min(runs.c.number), sa.func.max(runs.c.number))).one()
        return range(low or 0, (high or -1) + 1)

    def find(
        self, conditions: Sequence[Any] = (), share: range | None = None
    ) -> Iterator[tuple[str, Stored | RolecallError]]:
        """Oldest first, a page at a time, with no read left open that would hold up a deletion."""
        last = share.start - 1 if share else -1
        within = [*conditions, runs.c.number < share.stop] if share else conditions
        while True:
            tails: dict[str, list[str]] = {}
            with self.reading() as connection:
                page = sa.select(*columns_in(self.version, runs)).where(runs.c.number > last, *within)
                rows = connection.execute(page.order_by(runs.c.number).limit(_PAGE)).all()
                tail = events.select().where(events.c.run.in_([row.id for row in rows])).order_by(events.c.number)
                for event in connection.execute(tail):
                    tails.setdefault(event.run, []).append(event.body)
                turn_of = _turns_of(connection, [row.id for row in rows if row._mapping.get("thread")])
                running = [row.job or row.id for row in rows if row.status == "running"]
                held = held_jobs(self, connection, leases.c.job.in_(running)) if running else set()
            if not rows:
                return
            last = rows[-1].number
            yield from ((row.id, self._read(row, tails.get(row.id, []), held, turn_of.get(row.id))) for row in rows)

    def _read(self, row: Any, tail: list[str], held: set[str], turn: tuple[str, int] | None) -> Stored | RolecallError:
        try:
            run = Run.model_validate_json(row.body)
            if tail:
                run.events += Run.model_validate_json(f'{{"events": [{",".join(tail)}]}}').events
            status = "interrupted" if row.status == "running" and (row.job or row.id) not in held else row.status
            findings = [Finding(**each) for each in json.loads(row._mapping.get("findings") or "[]")]
            prices = {glob: PriceSpec(**each) for glob, each in json.loads(row._mapping.get("prices") or "{}").items()}
            waiting = json.loads(row.waiting or "[]")
            return Stored(run, row.job, row.stored, status, row.incident, waiting, findings, prices, turn)
        except ValueError:
            return RolecallError(f"{self.name}: the Run {row.id} is damaged")

    def set_stop(self, connection: sa.Connection, stored: Stored, stop: Stop) -> None:
        """For a Run whose own process could not say how it ended. `stop` is redacted."""
        stored.run.stop = stop
        self.save(connection, stored.run, stored.run.model_dump_json(), stored.job, status="error")

    def ids(self, conditions: Sequence[Any]) -> list[str]:
        with self.reading() as connection:
            return list(connection.scalars(sa.select(runs.c.id).where(*conditions)))

    def require(self, ids: Sequence[str], conditions: Sequence[Any]) -> None:
        if ids and (missing := set(ids) - set(self.ids(conditions))):
            raise RolecallError(f"{self.name}: it has no Run with the id {min(missing)}")


def _turns_of(connection: sa.Connection, ids: Sequence[str]) -> dict[str, tuple[str, int]]:
    """For each of these Runs, its thread's id and its position there."""
    if not ids:  # a store of an earlier version has no such table
        return {}
    query = sa.select(turns.c.run, turns.c.thread, turns.c.position).where(turns.c.run.in_(ids))
    return {run: (thread, position) for run, thread, position in connection.execute(query)}


_shared: dict[str, tuple[RunStore, object]] = {}
_opening = threading.Lock()


def shared(address: str, create: bool = False) -> RunStore:
    """One for the whole process, since opening a store costs more than a request's writes."""
    key = address if is_url(address) else os.path.abspath(address)
    store, file = _shared.get(key, (None, None))
    if store and not store.has_failed and store.version == VERSION and file == _identity(store):
        return store
    opened = RunStore(address, create)
    with _opening:
        if (first := _shared.get(key)) and first[0] is not store:  # another thread's
            return first[0]
        _shared.pop(key, None)
        _shared[key] = opened, _identity(opened)
        if len(_shared) > _MOST_SHARED:
            del _shared[next(iter(_shared))]
    return opened


def _identity(store: RunStore) -> object:
    """It changes when the file is removed, or another takes its place."""
    try:
        return store.file and store.file.stat().st_ino
    except OSError:
        return None
