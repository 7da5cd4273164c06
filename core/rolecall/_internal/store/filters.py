"""Which stored Runs a command is about."""

import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from rolecall._internal.errors import RolecallError
from rolecall._internal.store.owners import digests_of
from rolecall._internal.store.schema import runs, turns

STATUSES = ("pass", "fail", "error", "waiting", "running", "interrupted", "unjudged")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}

Moment = str | datetime | timedelta


def matching(ids: Sequence[str] = (), **owners: str | None) -> list[Any]:
    """Conditions on id, tenant, actor, trace_id and thread. For a search that must not miss, see `RunStore.search`."""
    conditions = [runs.c[name].in_(digests_of(value)) for name, value in owners.items() if value is not None]
    if ids:
        conditions.append(runs.c.id.in_(ids))
    return conditions


def of_job(job: str) -> list[Any]:
    return [runs.c.job == job]


def of_thread(thread: str) -> list[Any]:
    """By its `thread_id`."""
    return [runs.c.id.in_(turns.select().with_only_columns(turns.c.run).where(turns.c.thread == thread))]


def older_than(moment: float) -> list[Any]:
    """A Run that is linked to an incident is never too old."""
    return [runs.c.stored <= moment, runs.c.incident.is_(None)]


def timestamp(moment: Moment, name: str) -> float:
    """Of an age such as `30d`, or of a date or time, which is in UTC unless it says otherwise. `name` is for errors."""
    if isinstance(moment, timedelta):
        return time.time() - moment.total_seconds()
    if age := re.fullmatch(r"(\d{1,9})([smhdw])", str(moment)):
        return time.time() - int(age[1]) * _SECONDS[age[2]]
    try:
        if not re.match(r"\d{4}-", str(moment)):
            raise ValueError
        given = datetime.fromisoformat(str(moment))
    except ValueError:
        expected = "a number and one of s, m, h, d, w, such as 30d, or a date such as 2030-01-31"
        raise RolecallError(f"{name} {moment}: expected {expected}") from None
    return given.replace(tzinfo=given.tzinfo or UTC).timestamp()
