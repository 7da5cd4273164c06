"""Runs the tries of one app, each silent and isolated, in workers that serve many of them."""

import threading
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from typing import Self

from rolecall._internal.runner import platform
from rolecall._internal.runner.job import Job
from rolecall._internal.runner.result import Result
from rolecall._internal.runner.worker.pool import WorkerPool


class Workers:
    """Nothing of it outlives its `with` block, or this process. Each `deadline` is as `time.time()`."""

    def __init__(self, jobs: int | None, scheduler: str | None = None) -> None:
        self.width = jobs or platform.cores()  # how many tries run at once
        self.is_reusing = True  # if not, every try gets a fresh worker
        self._scheduler = scheduler
        self._cluster: Executor | None = None
        self._pool: WorkerPool | None = None
        self._lock = threading.Lock()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._most_here = 1 if self._scheduler else self.width
        if self._scheduler:
            from rolecall._internal.runner.cluster import cluster

            self._cluster, self.width = self._stack.enter_context(cluster(self._scheduler))
        self._threads = ThreadPoolExecutor(self._most_here, "rolecall-tries")
        return self

    def __exit__(self, *error: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        try:
            self._stack.__exit__(*error)  # type: ignore[arg-type]
        finally:
            self._threads.shutdown()

    def first(self, job: Job, deadline: float) -> Result:
        """For an attempt to start the app. It learns which libraries the app loads, so that later workers have them."""
        job = replace(job, reporting=replace(job.reporting, wants_libraries=True))
        pool = self._pool_for(job)
        pool.start_spare()
        result = pool.run(job, deadline, fresh=False, is_reusing=self.is_reusing)
        # The next attempt must find nothing of this one, such as a library that has read its settings.
        if not result.runs:
            pool.retire_latest()
        if result.failure != "refused":  # as for a framework's version, which each try must then say again
            pool.learn(result.libraries)
        return result

    def submit(self, job: Job, deadline: float, fresh: bool = False) -> Future[Result]:
        """Tries start in the order of these calls. With `fresh`, it runs where no ordinary try has run before."""
        if self._cluster:
            return self._cluster.submit(_alone, job, deadline)
        pool = self._pool_for(job)
        return self._threads.submit(lambda: pool.run(job, deadline, fresh, self.is_reusing))

    def again(self, job: Job, deadline: float) -> Result:
        """In the worker of the latest try. If the same job ends otherwise, a library has carried something over."""
        return self._pool_for(job).run(job, deadline, fresh=False, is_reusing=self.is_reusing, is_again=True)

    def _pool_for(self, job: Job) -> WorkerPool:
        """The kernel's rules bind a worker for life, so jobs that may reach other things get other workers."""
        with self._lock:
            if not (self._pool and self._pool.serves(job)):
                self._pool = WorkerPool(job, self._most_here)
                self._stack.callback(self._pool.close)
            return self._pool


def _alone(job: Job, deadline: float) -> Result:
    """A try on a machine of the cluster."""
    if time.time() >= deadline:
        return Result.too_late()
    with Workers(1) as workers:
        return workers.submit(job, deadline).result()
