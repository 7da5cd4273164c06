"""Starts, drives and ends the workers' processes, from Rolecall's own."""

import contextlib
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from rolecall._internal.runner import platform
from rolecall._internal.runner.job import Job
from rolecall._internal.runner.result import Libraries, Result
from rolecall._internal.runner.worker import serving
from rolecall._internal.runner.worker.channel import Channel
from rolecall._internal.runner.worker.one_try import LONGEST_UNWINDING

_GRACE = 0.7  # seconds in which a try that is out of time may report by itself
_LONGEST_FORGETTING = LONGEST_UNWINDING + 10.0  # seconds
_LONGEST_REAPING = 20.0  # seconds; the template may be loading a library that hangs
_LONGEST_TRY = 1e6  # seconds; a timer needs a limit


@contextlib.contextmanager
def _ended_after(end: Callable[[], object], seconds: float) -> Iterator[None]:
    """Ends a process if the block takes that long, which ends any wait for its messages."""
    timer = threading.Timer(seconds, end)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


class Worker:
    """It says that it is ready, gets a job, sends the result, and then says that it is ready again, or ends."""

    def __init__(self, channel: Channel, folder: str) -> None:
        self.is_free = self.is_used = self.is_spare = False
        self.failure: Result | None = None  # why it could not start, if it has said so
        self._channel, self._folder = channel, folder
        self._pid: int | None = None
        self._ending: str | None = None
        self._lock = threading.Lock()

    def wait_until_ready(self, deadline: float = float("inf")) -> bool:
        """False if it has ended."""
        with _ended_after(self.end, min(_LONGEST_FORGETTING if self.is_used else _LONGEST_TRY, deadline - time.time())):
            said = self._channel.receive()
        if isinstance(said, int):
            self._pid = said
            return self._ending is None
        self.failure = said
        return False

    def run(self, job: Job, deadline: float) -> Result:
        began = time.time()
        seconds = min(job.timeout or _LONGEST_TRY, deadline - began)
        job = replace(job, access=replace(job.access, isolate=True), reporting=replace(job.reporting, silent=True))
        with _ended_after(self.end, seconds + _GRACE):
            self._channel.send(pickle.dumps(replace(job, timeout=seconds)))
            result = self._channel.receive()
        if isinstance(result, Result):
            return result
        how = self.end()
        if time.time() - began >= seconds:
            return Result(error=f"{job.app.target} timed out: still running after {seconds:.0f} s", failure="timeout")
        return Result(error=f"{job.app.target}: the app crashed: its process {how}", failure="crash")

    def end(self) -> str:
        """Ends it with all that it has started, from any thread. Returns how it ended."""
        with self._lock:
            if self._ending is None:
                self._ending = platform.describe_end(self._kill())
                shutil.rmtree(self._folder, ignore_errors=True)
            return self._ending

    def _kill(self) -> int:
        """Returns its exit status."""
        raise NotImplementedError


class Spawned(Worker):
    def __init__(self, setup: serving.Setup, folder: str) -> None:
        (theirs_in, ours_out), (ours_in, theirs_out) = os.pipe(), os.pipe()
        super().__init__(Channel(ours_in, ours_out), folder)
        with open(file := os.path.join(folder, "setup"), "wb") as saved:  # a pipe would keep us waiting for its start
            pickle.dump(replace(setup, folder=folder), saved)
        command = [sys.executable, "-P", "-m", f"{serving.__package__}.spawned", file, str(os.getpid())]
        self._process = subprocess.Popen(
            command, stdin=theirs_in, stdout=theirs_out, stderr=subprocess.DEVNULL, start_new_session=True
        )
        os.close(theirs_in)
        os.close(theirs_out)

    def _kill(self) -> int:
        platform.kill_family(self._process.pid)
        return self._process.wait()


class Template:
    """The process that has the libraries loaded and runs no try. Each worker is a fork of it."""

    def __init__(self, setup: serving.Setup) -> None:
        (ours, theirs), (self._sockets, sockets) = socket.socketpair(), socket.socketpair()
        parent = os.getpid()
        self._pid: int | None = os.fork()
        if self._pid == 0:
            try:
                ours.close()
                self._sockets.close()
                os.setpgid(0, 0)
                serving.serve_forks(setup, serving.channel_on(theirs.detach()), sockets, parent)
            finally:
                os._exit(70)
        theirs.close()
        sockets.close()
        self._channel, self._lock = serving.channel_on(ours.detach()), threading.Lock()

    def load(self, libraries: Libraries) -> None:
        self._channel.send(libraries)

    def fork(self, folder: str) -> Channel:
        ours, theirs = socket.socketpair()
        with self._lock, theirs, contextlib.suppress(OSError):
            socket.send_fds(self._sockets, [b"."], [theirs.fileno()])
            self._channel.send(serving.Fork(folder))
        return serving.channel_on(ours.detach())

    def reap(self, pid: int) -> int:
        with self._lock, _ended_after(self.end, _LONGEST_REAPING):
            self._channel.send(serving.Reap(pid))
            status: int | None = self._channel.receive()
        return -signal.SIGKILL if status is None else status

    def end(self) -> None:
        if pid := self._pid:
            self._pid = None
            platform.kill_family(pid)
            os.waitpid(pid, 0)
            self._sockets.close()


class Forked(Worker):
    def __init__(self, template: Template, folder: str) -> None:
        super().__init__(template.fork(folder), folder)
        self._template = template

    def _kill(self) -> int:
        """One that has not said who it is yet goes with the template."""
        if self._pid is None:
            return -signal.SIGKILL
        platform.kill_family(self._pid)
        return self._template.reap(self._pid)
