"""One try, in a worker's main thread: it runs the app, stops it if need be, and clears up."""

import contextvars
import os
import signal
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from rolecall._internal.errors import RolecallError
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.isolation.refusals import Refusals
from rolecall._internal.runner import platform
from rolecall._internal.runner.app import AppRun, own_failure
from rolecall._internal.runner.job import Job
from rolecall._internal.runner.result import Result
from rolecall._internal.runner.worker import carry_overs, libraries
from rolecall._internal.runner.worker.forgetting import Baseline
from rolecall._internal.runner.worker.leftovers import Leftovers
from rolecall._internal.runtime.own_code import is_own

LONGEST_UNWINDING = 2.0  # seconds that a stopped app has, before its worker ends
_BETWEEN_INTERRUPTS = 0.1  # seconds
_OBSERVER_FIRST = 0.2  # seconds; it knows more about a try that is out of time
# An interrupt leaves nothing half done where one of these is waiting.
_WAITING = ("threading", "selectors", "queue", "socket", "socketserver", "subprocess", "asyncio.windows_events")


class OneTry:
    def __init__(self, job: Job, send: Callable[[Result], None], leftovers: Leftovers) -> None:
        self._job, self._send, self._leftovers = job, send, leftovers
        self._app: AppRun | None = None
        self._pid = os.getpid()
        self._has_result = self._is_stopped = self._is_refused = self._is_running = False
        self._is_over, self._is_stopped_or_over = threading.Event(), threading.Event()

    def run(self, refusals: Refusals, baseline: Baseline) -> bool:
        """Sends the result. Returns whether the worker is fit for another try."""
        watchdog = threading.Thread(target=self._keep_time, daemon=True)
        watchdog.start()
        with Patches() as patches:
            contextvars.copy_context().run(self._play, refusals, patches)
            if os.getpid() != self._pid:  # a fork that the app made has come to the app's end
                os._exit(0)
            platform.kill_children()
            is_clean = not self._is_refused and self._leftovers.have_ended(self._is_stopped)
            self._is_over.set()
            self._is_stopped_or_over.set()
            watchdog.join()
            if not is_clean:  # its threads must never find the capture closed
                platform.exit_with_children()
            if self._job.observer:
                self._job.observer.close()
        carry_overs.forget()
        return baseline.restore()

    def _play(self, refusals: Refusals, patches: Patches) -> None:
        try:
            self._app = app = AppRun(self._job, refusals, patches)
            platform.on_stop_signals(self._interrupted)
            signal.signal(signal.SIGINT, self._interrupted)  # it ends a stopped app, and a background job ignores it
            if self._job.observer:
                self._job.observer.watch(app.session, self._stop)
            try:
                self._is_running = True
                self._leftovers.begin()
                app.run(self._wind_down)
            finally:
                self._is_running = False
            with app.session.lock:
                if not self._has_result:
                    self._report(app.finish())
        except BaseException as error:
            if not self._has_result:
                self._report(own_failure(error))

    def _wind_down(self, waits_for_threads: bool) -> None:
        if waits_for_threads and not self._is_stopped:
            self._leftovers.wait_for_threads()
        self._leftovers.run_exit_hooks()

    def _report(self, result: Result) -> None:
        self._is_refused = result.failure == "refused"  # a framework may be half hooked
        if self._job.reporting.wants_libraries:
            result.libraries = libraries.loaded(self._job.app)
        self._send(result)
        self._has_result = True

    def _stop(self, why: str) -> None:
        if self._app is None or self._has_result:
            return
        with self._app.session.lock:
            if not (self._has_result or self._is_stopped):
                self._is_stopped = True
                try:
                    self._report(self._app.cut(why))
                except Exception as error:
                    self._report(own_failure(error))
                self._app.session.halt("timeout", RolecallError(why))
                self._is_stopped_or_over.set()

    def _keep_time(self) -> None:
        seconds = self._job.timeout or 0
        if not self._is_stopped_or_over.wait(seconds + _OBSERVER_FIRST):
            self._stop(f"{self._job.app.target} timed out: still running after {seconds:.0f} s")
        latest = time.monotonic() + LONGEST_UNWINDING
        while not self._is_over.wait(_BETWEEN_INTERRUPTS):
            if time.monotonic() > latest:
                platform.exit_with_children()
            if self._is_running:
                platform.interrupt_main_thread()

    def _interrupted(self, number: int, frame: FrameType | None) -> None:
        if self._is_running and (not self._is_stopped or _may_be_interrupted(frame)):
            raise KeyboardInterrupt


def _may_be_interrupted(frame: Any) -> bool:
    """Not in the middle of a library's work, whose state the next try needs."""
    while frame and str(frame.f_globals.get("__name__")).startswith("rolecall."):
        frame = frame.f_back
    return bool(frame) and (is_own(frame.f_code.co_filename) or frame.f_globals.get("__name__") in _WAITING)
