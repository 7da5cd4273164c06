"""The threads, pool jobs and exit hooks of a try.

Python's own shutdown cannot be used, since it also ends the libraries' threads, which cannot be started again.
"""

import atexit
import sys
import threading
import time
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runtime.own_code import is_own

_MOST_THREADS = 100  # that the libraries may have gathered
_SHORT_WAIT, _LONG_WAIT = 0.1, 1.0  # seconds; the second is for work that is about to end
# These do what their caller tells them to.
_PASS_THROUGH = ("asyncio", "concurrent", "contextlib", "functools", "rolecall", "threading", "wrapt")


class Leftovers:
    """It watches for the life of the worker."""

    def __init__(self) -> None:
        self.begin()
        patches = Patches()
        patches.wrap(threading.Thread, "start", self._start)
        patches.wrap(futures.ThreadPoolExecutor, "submit", self._submit)
        patches.wrap(atexit, "register", self._register)
        patches.wrap(atexit, "unregister", self._unregister)

    def begin(self) -> None:
        self._threads: dict[threading.Thread, bool] = {}  # each with whether it is the app's
        self._jobs: set[futures.Future[Any]] = set()
        self._exit_hooks: list[partial[Any]] = []

    def wait_for_threads(self) -> None:
        """As Python does before it exits."""
        while (threads := [each for each in list(self._threads) if each.is_alive() and not each.daemon]) or self._jobs:
            for thread in threads:
                thread.join()
            self._jobs -= futures.wait(self._jobs.copy()).done

    def run_exit_hooks(self) -> None:
        while self._exit_hooks:
            with suppress(Exception, SystemExit):
                self._exit_hooks.pop()()

    def have_ended(self, was_stopped: bool) -> bool:
        """Whether nothing of the try is at work any more. A library's idle threads may stay."""
        latest = time.monotonic() + (_LONG_WAIT if was_stopped or self._jobs else _SHORT_WAIT)
        while self._is_at_work():
            if time.monotonic() > latest:
                return False
            threading.Event().wait(0.005)
        self.begin()
        return threading.active_count() <= _MOST_THREADS

    def _is_at_work(self) -> bool:
        threads = [each for each, is_apps in list(self._threads.items()) if is_apps or not each.daemon]
        if any(each.is_alive() for each in threads) or not all(each.done() for each in self._jobs.copy()):
            return True
        stacks = sys._current_frames()
        del stacks[threading.get_ident()]
        return any(map(_runs_own_code, stacks.values()))

    def _start(self, wrapped: Callable[..., Any], thread: threading.Thread, args: Any, kwargs: Any) -> Any:
        target = getattr(thread, "_target", None) or type(thread)
        if not str(getattr(target, "__module__", "")).startswith("concurrent.futures"):  # a pool's jobs count instead
            self._threads[thread] = _is_called_by_app()
        return wrapped(*args, **kwargs)

    def _submit(self, wrapped: Callable[..., Any], pool: Any, args: Any, kwargs: Any) -> Any:
        job, jobs = wrapped(*args, **kwargs), self._jobs
        jobs.add(job)
        job.add_done_callback(jobs.discard)
        return job

    def _register(self, wrapped: Callable[..., Any], instance: None, args: Any, kwargs: Any) -> Any:
        """A library's hook is dropped. It would never run, and would keep its objects alive."""
        if _is_called_by_app():
            self._exit_hooks.append(partial(*args, **kwargs))
        return args[0]

    def _unregister(self, wrapped: Callable[..., Any], instance: None, args: Any, kwargs: Any) -> None:
        self._exit_hooks[:] = [each for each in self._exit_hooks if each.func != args[0]]


def _is_called_by_app() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _PASS_THROUGH:
        frame = frame.f_back
    return frame is not None and is_own(frame.f_code.co_filename)


def _runs_own_code(frame: FrameType | None) -> bool:
    while frame and not is_own(frame.f_code.co_filename):
        frame = frame.f_back
    return frame is not None
