"""Where work runs: in processes on this machine, or on a dask.distributed cluster."""

import multiprocessing
import os
import signal
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

from rolecall._internal.errors import RolecallError, describe
from rolecall._internal.runner import platform


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def pool(jobs: int | None, scheduler: str | None) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many tasks it runs at once."""
    if scheduler:
        with _cluster(scheduler) as pair:
            yield pair
        return
    context = multiprocessing.get_context("fork" if platform.CAN_FORK else "spawn")
    workers = ProcessPoolExecutor(jobs or cores(), context, initializer=_start_worker, initargs=(os.getpid(),))
    try:
        yield workers, jobs or cores()
    except BrokenExecutor:
        raise RolecallError("a worker process died, perhaps for lack of memory; try --jobs 1") from None
    finally:
        workers.shutdown(cancel_futures=True)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report
    platform.die_with(parent)


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        import distributed
    except ImportError:
        raise RolecallError('--scheduler needs dask: pip install "rolecall[dask]"') from None
    dask: Any = distributed
    try:
        # A Client that fails on its address hangs when it is collected.
        dask.comm.registry.get_backend(dask.comm.parse_address(address)[0])
        dask.comm.parse_host_port(address.rpartition("://")[2])
        client = dask.Client(address, timeout=15, set_as_default=False)
        client.wait_for_workers(1, timeout=60)
    except (OSError, ValueError) as error:
        raise RolecallError(f"{address}: cannot use the scheduler: {describe(error)}") from None
    with client:
        try:
            yield client.get_executor(pure=False), sum(client.nthreads().values())
        except (dask.KilledWorker, OSError) as error:
            raise RolecallError(f"{address}: the cluster failed: {describe(error)}") from None
