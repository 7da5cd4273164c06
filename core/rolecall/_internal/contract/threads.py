"""Which Runs are one conversation, and in what order."""

from collections.abc import Hashable, Sequence
from datetime import UTC

from rolecall.run import Run


def thread_of(run: Run) -> tuple[str | None, str] | None:
    return (run.tenant, run.thread) if run.thread else None


def start_time(run: Run) -> float | None:
    at = next((event.at for event in run.events if event.at), None)
    return None if at is None else (at if at.tzinfo else at.replace(tzinfo=UTC)).timestamp()


def in_order(times: Sequence[float | None]) -> list[int]:
    """The positions of a thread's Runs by their start times. One without a time stays behind the Run before it."""
    latest, keys = float("-inf"), []
    for time in times:
        keys.append(latest := latest if time is None else time)
    return sorted(range(len(times)), key=keys.__getitem__)


def conversations(runs: Sequence[Run]) -> list[list[int]]:
    """The positions of each thread's Runs, in order. A Run without a thread is a conversation of its own."""
    threads: dict[Hashable, list[int]] = {}
    for number, run in enumerate(runs):
        threads.setdefault(thread_of(run) or number, []).append(number)
    return [[each[n] for n in in_order([start_time(runs[number]) for number in each])] for each in threads.values()]
