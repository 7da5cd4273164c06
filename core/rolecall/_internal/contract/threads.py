"""Which Runs are one conversation, and in what order."""

import hashlib
import json
from collections.abc import Hashable, Sequence
from datetime import UTC

from rolecall.run import Run


def thread_id(tenant: object, thread: str) -> str:
    """Under no key, since a process with another key must not take the thread for a new one."""
    return hashlib.sha256(json.dumps([None if tenant is None else str(tenant), thread]).encode()).hexdigest()


def start_time(run: Run) -> float | None:
    at = next((event.at for event in run.events if event.at), None)
    return None if at is None else (at if at.tzinfo else at.replace(tzinfo=UTC)).timestamp()


def in_order(times: Sequence[float | None]) -> list[int]:
    """The positions of a thread's Runs by their start times. One without a time stays behind the Run before it."""
    latest, keys = float("-inf"), []
    for time in times:
        if time is not None:
            latest = time
        keys.append(latest)
    return sorted(range(len(times)), key=keys.__getitem__)


def conversations(runs: Sequence[Run]) -> list[list[int]]:
    """The positions of each thread's Runs, in order. A Run without a thread is a conversation of its own."""
    threads: dict[Hashable, list[int]] = {}
    for number, run in enumerate(runs):
        threads.setdefault((run.tenant, run.thread) if run.thread else number, []).append(number)
    return [[each[n] for n in in_order([start_time(runs[number]) for number in each])] for each in threads.values()]


def repeats(run: Run, before: Run) -> bool:
    """Whether it begins with all of the Run before, as each saved history of a chat does. Ids tell its calls apart."""
    old, new = ([event for event in each.events if event.kind != "output"] for each in (before, run))
    is_same_start = 0 < len(old) < len(new) and new[: len(old)] == old
    return is_same_start and all(event.call_id for event in old if event.kind == "tool_call")
