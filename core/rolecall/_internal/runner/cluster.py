"""Work on a dask.distributed cluster."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any

from rolecall._internal.errors import RolecallError, describe


@contextmanager
def cluster(address: str) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many tasks it runs at once."""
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
