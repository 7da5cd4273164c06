"""Decides which worker gets a try, and when to start one.

A forked worker costs little, so one is started whenever a try would have to wait. A spawned one costs a framework's
import, as much as dozens of tries. So there is one at first, and another each time that the tries have taken as long
as a start. Beside them is a spare, which is kept for the `fresh` tries, and serves all of them and no other.
"""

import os
import shutil
import tempfile
import threading
import time
from dataclasses import replace

from rolecall._internal.runner import platform
from rolecall._internal.runner.isolated import isolation_of
from rolecall._internal.runner.job import Job
from rolecall._internal.runner.result import Libraries, Result
from rolecall._internal.runner.worker.libraries import imported_by, package_of
from rolecall._internal.runner.worker.processes import Forked, Spawned, Template, Worker
from rolecall._internal.runner.worker.serving import Setup


class WorkerPool:
    def __init__(self, job: Job, width: int) -> None:
        self._width, self._isolation = width, isolation_of(job)
        self._folder = tempfile.mkdtemp(dir=self._isolation.scratch)
        app = replace(job.app, folder=os.path.abspath(job.app.folder or ""))
        self._setup = Setup(app, self._isolation, self._folder, imported_by(app))
        self._template = Template(self._setup) if platform.may_fork() else None
        self._workers: list[Worker] = []
        self._latest: Worker | None = None
        self._watchers: list[threading.Thread] = []
        self._changed = threading.Condition()
        self._is_closed = False
        self._seconds_served = self._seconds_to_start = 0.0
        self._lost = 0  # the workers that ended by themselves

    def serves(self, job: Job) -> bool:
        return isolation_of(job) == self._isolation and package_of(job.app) == package_of(self._setup.app)

    def start_spare(self) -> None:
        with self._changed:
            if not (self._template or self._workers):
                self._start(is_spare=True)

    def learn(self, libraries: Libraries) -> None:
        """The workers that start from now on have these loaded."""
        with self._changed:
            if libraries.modules:
                self._setup = replace(self._setup, libraries=libraries)
                if self._template:
                    self._template.load(libraries)

    def run(self, job: Job, deadline: float, fresh: bool, is_reusing: bool, is_again: bool = False) -> Result:
        """With `is_again`, in the worker of the latest try, if that has lasted."""
        worker = (self._take_latest(deadline) if is_again else None) or self._take(deadline, fresh, is_reusing)
        if isinstance(worker, Result):
            return worker
        began = time.time()
        result = worker.run(job, deadline)
        with self._changed:
            self._latest, self._seconds_served = worker, self._seconds_served + time.time() - began
            is_kept = is_reusing and (not self._template or len(self._workers) <= self._width)
            if is_kept and not self._is_closed:
                self._watch(worker)
            else:
                self._remove(worker)
        return result

    def retire_latest(self) -> None:
        """Only if workers are forked, since a spawned one is slow to replace."""
        if self._template and self._latest:
            self._remove(self._latest)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            for worker in list(self._workers):
                self._remove(worker)
            if self._template:
                self._template.end()
        for watcher in self._watchers:
            watcher.join()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _take_latest(self, deadline: float) -> Worker | None:
        with self._changed:
            while (worker := self._latest) and worker in self._workers and (left := deadline - time.time()) > 0:
                if worker.is_free:
                    worker.is_free = False
                    return worker
                self._changed.wait(min(left, 60))
        return None

    def _take(self, deadline: float, fresh: bool, is_reusing: bool) -> Worker | Result:
        """A worker that is ready, or else the result of a try that cannot have one."""
        started: Worker | None = None
        with self._changed:
            while (left := deadline - time.time()) > 0 and not self._is_closed:
                suited, most = self._suited(fresh, is_reusing)
                if worker := next((each for each in suited if each.is_free), None):
                    worker.is_free, worker.is_used = False, True
                    self._changed.notify_all()
                    return worker
                if started and started not in self._workers and not started.is_used:
                    if started.failure or not self._setup.libraries.modules:
                        return started.failure or Result(error="a worker ended as it started", failure="refused")
                    self._do_without_libraries()
                if len(suited) < most and (started not in suited or started.is_used):
                    started = self._start(is_spare=fresh and is_reusing)
                self._changed.wait(min(left, 60))
        return Result.too_late()

    def _suited(self, fresh: bool, is_reusing: bool) -> tuple[list[Worker], int]:
        """The workers that may get such a try, and how many of them there should be at most."""
        if not is_reusing or (fresh and self._template):
            return [each for each in self._workers if not each.is_used], self._width
        if self._template:
            return self._workers, self._width
        suited = [each for each in self._workers if each.is_spare == fresh]
        if self._lost > 1:  # the app uses them up, so waiting for one saves no start
            return suited, self._width
        paid_for = int(self._seconds_served / self._seconds_to_start) if self._seconds_to_start and not fresh else 0
        return suited, min(1 + paid_for, self._width)

    def _do_without_libraries(self) -> None:
        """One of them ends the process that imports it. The try will show that, if the app imports it too."""
        self._setup = replace(self._setup, libraries=Libraries())
        if self._template:
            self._template.end()
            self._template = Template(self._setup)

    def _start(self, is_spare: bool) -> Worker:
        folder = tempfile.mkdtemp(dir=self._folder)
        worker = Forked(self._template, folder) if self._template else Spawned(self._setup, folder)
        worker.is_spare = is_spare
        self._workers.append(worker)
        self._watch(worker)
        return worker

    def _watch(self, worker: Worker) -> None:
        """It is free once it has started, or has forgotten its last try."""

        def wait() -> None:
            began = time.time()
            is_ready = worker.wait_until_ready()
            with self._changed:
                if is_ready and not worker.is_used:
                    self._seconds_to_start = time.time() - began
                if not is_ready:
                    self._lost += 1
                    self._remove(worker)
                worker.is_free = is_ready
                self._changed.notify_all()

        watcher = threading.Thread(target=wait, daemon=True)
        watcher.start()
        self._watchers = [*(each for each in self._watchers if each.is_alive()), watcher]

    def _remove(self, worker: Worker) -> None:
        with self._changed:
            if worker in self._workers:
                self._workers.remove(worker)
                worker.end()
            self._changed.notify_all()
