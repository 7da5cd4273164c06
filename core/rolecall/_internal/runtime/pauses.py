"""Lets code that may have to wait be written once, as a coroutine, for callers with and without an event loop."""

import asyncio
import time
from collections.abc import Coroutine, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

_T = TypeVar("_T")

_BLOCKING: ContextVar[bool] = ContextVar("rolecall_blocking", default=False)


@contextmanager
def blocking(allowed: bool) -> Iterator[None]:
    token = _BLOCKING.set(allowed)
    try:
        yield
    finally:
        _BLOCKING.reset(token)


def is_blocking() -> bool:
    return _BLOCKING.get()


async def sleep_through(pauses: Iterable[float]) -> None:
    """Blocks the thread only under `run_blocking`, and otherwise lets the event loop go on."""
    for seconds in pauses:
        if is_blocking():
            time.sleep(seconds)
        else:
            await asyncio.sleep(seconds)


async def wait_until(done: Future[None]) -> None:
    """Like `sleep_through`."""
    if is_blocking():
        done.result()
    else:
        await asyncio.wrap_future(done)


def run_blocking(coroutine: Coroutine[Any, Any, _T]) -> _T:
    """Runs a coroutine without an event loop. In the end it may await nothing but the two above."""
    __tracebackhide__ = True
    try:
        with blocking(True):
            coroutine.send(None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    except RuntimeError as error:  # Python's disguise for a StopIteration that the app's own code raised
        if isinstance(error.__cause__, StopIteration) and str(error) == "coroutine raised StopIteration":
            raise error.__cause__ from None
        raise
    coroutine.close()
    raise RuntimeError("a hook on a function that is not async has awaited something that needs an event loop")
