"""Waits for the work that an app goes on with after it has answered."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rolecall._internal.runner.entries.callers import is_called_by_app
from rolecall._internal.runner.entries.entry import Entry

_POLL_INTERVAL = 0.005  # seconds
# How long work that never ends, such as a heartbeat, is waited for. Work that ends costs none of these seconds.
_BEFORE_A_TEAM = 4.0
_AFTER_A_TEAM = 1.0
_IN_A_SILENT_TEAM = 10.0  # it may be waiting for the user's next message
_WITH_A_REAL_MODEL = 30  # times as long
_PASS_THROUGH = ("asyncio", "threading", "concurrent", "contextlib")


class Background:
    """Knows the tasks, threads and pool jobs that the app's own code has started since `begin`."""

    def __init__(self, entry: Entry) -> None:
        self._entry, self.progress = entry, entry.progress
        self.begin()
        entry.patches.wrap(asyncio.BaseEventLoop, "create_task", self._note_future)
        entry.patches.wrap(ThreadPoolExecutor, "submit", self._note_future)
        entry.patches.wrap(threading.Thread, "start", self._note_thread)

    def begin(self, quiet_seconds: float | None = None) -> None:
        """`quiet_seconds` of silence end the wait, for a request that starts no work."""
        self._quiet_seconds = quiet_seconds
        self._are_done: list[Callable[[], bool]] = []
        self._at_first = self._seen = self._entry.progress()
        self.note_activity()

    @property
    def has_run_team(self) -> bool:
        return self._entry.progress() != self._at_first

    @property
    def is_at_work(self) -> bool:
        return not all(is_done() for is_done in self._are_done)

    def add(self, is_done: Callable[[], bool]) -> None:
        self._are_done.append(is_done)

    def note_activity(self) -> None:
        self._last_activity = time.monotonic()

    def has_gone_quiet(self) -> bool:
        if (progress := self._entry.progress()) != self._seen:
            self._seen = progress
            self.note_activity()
        if self._quiet_seconds and not self.has_run_team:
            return time.monotonic() - self._last_activity > self._quiet_seconds
        limit = _AFTER_A_TEAM if self.has_run_team else _BEFORE_A_TEAM
        if self._entry.is_team_running():
            limit = _IN_A_SILENT_TEAM
        return time.monotonic() - self._last_activity > (
            limit if self._entry.is_offline else limit * _WITH_A_REAL_MODEL
        )

    def is_over(self, is_promised: bool = False) -> bool:
        """`is_promised` says that the app has queued the work, for a worker that was there before."""
        is_due = is_promised and (self._entry.is_team_running() or not self.has_run_team)
        return not (self.is_at_work or is_due) or self.has_gone_quiet()

    def wait(self) -> None:
        while not self.is_over():
            threading.Event().wait(_POLL_INTERVAL)

    def _note_future(self, wrapped: Callable[..., Any], instance: Any, args: Any, kwargs: Any) -> Any:
        future = wrapped(*args, **kwargs)
        if is_called_by_app(*_PASS_THROUGH):
            self.add(future.done)
        return future

    def _note_thread(self, wrapped: Callable[..., Any], thread: threading.Thread, args: Any, kwargs: Any) -> Any:
        is_in_pool = getattr(getattr(thread, "_target", None), "__module__", "") == ThreadPoolExecutor.__module__
        wrapped(*args, **kwargs)
        if not is_in_pool and is_called_by_app(*_PASS_THROUGH):
            self.add(lambda: not thread.is_alive())


async def until(condition: Callable[[], bool], changed: asyncio.Event | None = None) -> None:
    """`changed` is set when the condition is worth a look at once."""
    changed = changed or asyncio.Event()
    while not condition():
        timer = asyncio.get_running_loop().call_later(_POLL_INTERVAL, changed.set)
        await changed.wait()
        changed.clear()
        timer.cancel()
