"""Work on a store that its caller does not wait for."""

import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from rolecall._internal.errors import RolecallError

_T = TypeVar("_T")
_RETRY_PAUSES = (0.5, 0.5, 1, 1, 2, 2, 4, 4, *[10] * 360)  # seconds; about an hour in all


def running_future() -> Future[_T]:
    """One that a cancelled waiter cannot cancel."""
    future: Future[_T] = Future()
    future.set_running_or_notify_cancel()
    return future


def in_thread(function: Callable[[], _T]) -> Future[_T]:
    """On a thread of its own. In a pool, a few requests that wait for a hung store would hold up all the others."""
    future: Future[_T] = running_future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), name="rolecall-store", daemon=False).start()
    return future


def keep_trying(write: Callable[[], None]) -> None:
    """Until the store is back. The process may end first, so nothing may depend on it."""

    def run() -> None:
        for pause in _RETRY_PAUSES:
            try:
                return write()
            except RolecallError:
                time.sleep(pause)

    threading.Thread(target=run, name="rolecall-retry", daemon=True).start()
