"""Where work runs: in processes on this machine, or on a dask.distributed cluster."""

import multiprocessing
import os
import signal
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager

from rolecall._internal.errors import RolecallError
from rolecall._internal.runner import platform
from rolecall._internal.runner.cluster import cluster


@contextmanager
def pool(jobs: int | None, scheduler: str | None) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many tasks it runs at once."""
    if scheduler:
        with cluster(scheduler) as pair:
            yield pair
        return
    context = multiprocessing.get_context("fork" if platform.may_fork() else "spawn")
    width = jobs or platform.cores()
    workers = ProcessPoolExecutor(width, context, initializer=_start_worker, initargs=(os.getpid(),))
    try:
        yield workers, width
    except BrokenExecutor:
        raise RolecallError("a worker process died, perhaps for lack of memory; try --jobs 1") from None
    finally:
        workers.shutdown(cancel_futures=True)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report
    platform.die_with(parent)
