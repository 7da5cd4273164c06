"""Stored Runs. Whoever hands one over has redacted it."""

import hashlib
import hmac
import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from rolecall._internal.errors import RolecallError
from rolecall._internal.store.database import Database, events, journal, runs
from rolecall.redact import _redact_key, _Redactor
from rolecall.run import Run, _AnyEvent

UNFINISHED = ("running", "waiting", "error")
_PAGE = 200


@dataclass(frozen=True)
class Stored:
    run: Run
    job: str | None
    stored: float
    status: str
    incident: str | None
    waiting: list[dict[str, Any]]


def _digest(text: str | None, key: str) -> str | None:
    if text is None:
        return None
    raw = text.encode(errors="replace")
    return (hmac.digest(key.encode(), raw, "sha256") if key else hashlib.sha256(raw).digest()).hex()


def _digests(text: str) -> list[str | None]:
    """A Run may have been stored before a key was set, or imported when it was redacted already."""
    return [_digest(each, key) for each in (text, _Redactor().text(text)) for key in (_redact_key(), "")]


def matching(ids: Sequence[str] = (), status: str | None = None, **owners: str | None) -> list[Any]:
    """Conditions on id, status, tenant, actor and trace_id."""
    conditions = [runs.c[name].in_(_digests(value)) for name, value in owners.items() if value is not None]
    return [*conditions, *([runs.c.id.in_(ids)] if ids else ()), *([runs.c.status == status] if status else ())]


def of_job(job: str) -> list[Any]:
    return [runs.c.job == job]


def older_than(seconds: float) -> list[Any]:
    """A Run that is linked to an incident is never too old."""
    return [runs.c.stored <= time.time() - seconds, runs.c.incident.is_(None)]


class Store(Database):
    def save(self, true: Run, redacted: Run, status: str, job: str | None = None, replace: bool = True) -> None:
        """`true` gives only the digests by which the Run is found."""
        body = redacted.model_dump_json()
        with self.writing() as connection:
            before = connection.scalar(sa.select(runs.c.body).where(runs.c.id == true.id))
            if before is None:
                owners = {name: _digest(getattr(true, name), _redact_key()) for name in ("tenant", "actor", "trace_id")}
                row = {"id": true.id, "job": job, "stored": time.time(), "status": status, "body": body, **owners}
                connection.execute(runs.insert().values(row))
            elif replace:
                connection.execute(runs.update().where(runs.c.id == true.id).values(status=status, body=body))
                connection.execute(events.delete().where(events.c.run == true.id))
            elif before != body:
                raise RolecallError(f"{self.name}: it already has another Run with the id {true.id}")

    def append(self, run: str, event: _AnyEvent) -> None:
        with self.writing() as connection:
            connection.execute(events.insert().values(run=run, body=event.model_dump_json()))

    def update(self, run: str, **values: str | None) -> None:
        with self.writing() as connection:
            connection.execute(runs.update().where(runs.c.id == run).values(values))

    def get(self, run: str) -> Stored:
        for _, found in self.find(matching([run])):
            if isinstance(found, RolecallError):
                raise found
            return found
        raise RolecallError(f"{self.name}: it has no Run with the id {run}")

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
        within = [*conditions, *([runs.c.number < share.stop] if share else ())]
        while True:
            tails: dict[str, list[str]] = {}
            with self.reading() as connection:
                page = runs.select().where(runs.c.number > last, *within).order_by(runs.c.number).limit(_PAGE)
                rows = connection.execute(page).all()
                tail = events.select().where(events.c.run.in_([row.id for row in rows])).order_by(events.c.number)
                for event in connection.execute(tail):
                    tails.setdefault(event.run, []).append(event.body)
            if not rows:
                return
            last = rows[-1].number
            yield from ((row.id, self._read(row, tails.get(row.id, []))) for row in rows)

    def _read(self, row: Any, tail: list[str]) -> Stored | RolecallError:
        try:
            run = Run.model_validate_json(row.body)
            if tail:
                run.events += Run.model_validate_json(f'{{"events": [{",".join(tail)}]}}').events
            return Stored(run, row.job, row.stored, row.status, row.incident, json.loads(row.waiting or "[]"))
        except ValueError:
            return RolecallError(f"{self.name}: the Run {row.id} is damaged")

    def ids(self, conditions: Sequence[Any]) -> dict[str, str | None]:
        """Run -> its job"""
        with self.reading() as connection:
            return {row.id: row.job for row in connection.execute(sa.select(runs.c.id, runs.c.job).where(*conditions))}

    def delete(self, conditions: Sequence[Any]) -> tuple[int, int]:
        """How many Runs were deleted, and how many were spared because a process is running them."""
        with self.reading() as connection:
            jobs = list(connection.scalars(sa.select(journal.c.job).distinct()))
        busy = [job for job in jobs if self.is_busy(job)]
        idle = sa.or_(runs.c.job.is_(None), runs.c.job.not_in(busy))
        with self.writing() as connection:
            deleted = connection.execute(runs.delete().where(*conditions, idle)).rowcount
            connection.execute(events.delete().where(events.c.run.not_in(sa.select(runs.c.id))))
            # A journal goes with the last of its Runs.
            kept = set(connection.scalars(sa.select(runs.c.job).where(runs.c.job.in_(jobs))))
            gone = set(jobs) - kept - set(busy)
            connection.execute(journal.delete().where(journal.c.job.in_(gone)))
        for job in gone:
            self.forget_lock(job)
        self.scrub()
        return deleted, len(self.ids(conditions))

    def is_busy(self, job: str) -> bool:
        with self.lock(job) as held:
            return not held
