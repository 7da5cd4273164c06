"""Starts the app in a process of its own, which reports each event as it happens.

However that process ends (a hang, a signal, `os._exit`), the Run so far is safe here, and the exit status is ours.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from typing import IO, Any

from rolecall._internal.runner import isolated, platform
from rolecall._internal.runner.child import serve
from rolecall._internal.runner.job import Job
from rolecall._internal.runner.result import INTERRUPTED, Result
from rolecall.run import Run, Stop

_GRACE = 3.0  # seconds that a stopped app has for its `finally`


def launch(job: Job) -> Result:
    if not job.access.isolate:
        return _launch(job)
    with isolated.in_scratch(job) as placed:
        return _launch(placed)


def _launch(job: Job) -> Result:
    sys.stdout.flush()
    sys.stderr.flush()
    child = _Forked(job) if platform.may_fork() else _Spawned(job)
    inbox = _Inbox(child.channel)
    cut = None
    try:
        if not _wait(child, inbox, job.timeout):
            detail = f"{job.app.target} timed out: still running after {job.timeout:g} s (see --timeout)"
            cut = Stop(reason="timeout", detail=detail)
    except KeyboardInterrupt:
        cut = INTERRUPTED
    finally:
        if cut:
            _stop(child, inbox, 0 if job.reporting.silent else _GRACE)
        status = child.end(is_exiting=cut is None and inbox.result is None)
    inbox.is_done.wait(1)  # a process that the app left behind may hold the pipe open
    if inbox.result and not cut:
        return inbox.result
    how = platform.describe_end(status)
    cut = cut or Stop(reason="error", detail=f"{job.app.target}: the app crashed: its process {how}")
    runs = list(inbox.runs.values())
    for run in runs:
        if run.stop.reason == "unknown" or run.stop == INTERRUPTED or job.checking.whole:
            run.stop = cut
    failure: Any = {"timeout": "timeout", "error": "crash"}.get(cut.reason, "refused")
    refused = inbox.result.refusals.notes() if inbox.result and cut.reason == "timeout" else []
    return Result(runs, error="; ".join([cut.detail or "", *refused]), failure=failure)


def _wait(child: "_Forked | _Spawned", inbox: "_Inbox", seconds: float | None) -> bool:
    """Whether the app has ended in that time."""
    began = time.monotonic()
    while not inbox.is_done.is_set() and child.poll() is None:
        if seconds is not None and time.monotonic() - began >= seconds:
            return False
        inbox.is_done.wait(0.05)
    return True


def _stop(child: "_Forked | _Spawned", inbox: "_Inbox", grace: float) -> None:
    """Asks the app to end, and then kills all that it has started. A second Ctrl-C cuts the wait short."""
    family = platform.descendants(child.pid)
    with contextlib.suppress(KeyboardInterrupt, ProcessLookupError):
        if grace and child.poll() is None:
            os.kill(child.pid, signal.SIGTERM)
            _wait(child, inbox, grace)
    if child.poll() is None:
        family += platform.descendants(child.pid)
    platform.kill(family)


class _Inbox(threading.Thread):
    def __init__(self, channel: IO[bytes]) -> None:
        super().__init__(daemon=True)
        self.channel = channel
        self.runs: dict[str, Run] = {}
        self.result: Result | None = None
        self.is_done = threading.Event()  # a `join` that Ctrl-C interrupts takes the thread for finished
        self.start()

    def run(self) -> None:
        try:
            self._receive()
        finally:
            self.is_done.set()

    def _receive(self) -> None:
        with self.channel, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while not isinstance(message := pickle.load(self.channel), Result):
                if isinstance(message, Run):
                    message.events = self.runs[message.id].events if message.id in self.runs else []
                    self.runs[message.id] = message
                else:
                    self.runs[message[0]].events.append(message[1])
            self.result = message


class _Forked:
    def __init__(self, job: Job) -> None:
        reading, writing = os.pipe()
        parent = os.getpid()
        # A group of its own lets us end the app's children too, but only the foreground group may read a terminal.
        self.grouped = job.reporting.silent or not os.isatty(0)
        self.status: int | None = None
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.close(reading)
                if self.grouped:
                    os.setpgid(0, 0)
                platform.adopt_orphans()
                serve(job, writing, parent)
            finally:
                os._exit(70)
        os.close(writing)
        self.channel = open(reading, "rb")  # noqa: SIM115  # the inbox closes it

    def poll(self, flags: int = getattr(os, "WNOHANG", 1)) -> int | None:
        if self.status is None and (ended := os.waitpid(self.pid, flags))[0]:
            self.status = os.waitstatus_to_exitcode(ended[1])
        return self.status

    def end(self, is_exiting: bool) -> int:
        if is_exiting and self.poll() is None:
            time.sleep(0.2)  # it has closed the pipe, and is about to be gone
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                kill = os.killpg if self.grouped and os.getpgid(self.pid) == self.pid else os.kill
                kill(self.pid, signal.SIGKILL)
        return self.poll(0) or 0


class _Spawned:
    def __init__(self, job: Job) -> None:
        with tempfile.NamedTemporaryFile(delete=False, prefix="rolecall-") as file:
            pickle.dump(job, file)
        self.file = file.name
        command = [sys.executable, "-P", "-m", serve.__module__, file.name, str(os.getpid())]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        assert self.process.stdout
        self.channel, self.poll, self.pid = self.process.stdout, self.process.poll, self.process.pid

    def end(self, is_exiting: bool) -> int:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(0.2 if is_exiting else 0)
        self.process.kill()
        os.unlink(self.file)
        return self.process.wait()
