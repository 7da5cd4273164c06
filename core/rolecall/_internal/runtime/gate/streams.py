"""A gate's streams. Each runs in a context of its own, on whichever thread or task asks for its next chunk.

So the capture that it holds open covers its work, and never its consumer, nor another stream beside it.
"""

import _thread
import contextvars
import inspect
import weakref
from collections.abc import AsyncGenerator, Awaitable, Generator
from typing import Any, Self

from rolecall._internal.errors import RolecallError
from rolecall._internal.runtime.gate.passage import Outcome, Passage


class _StreamBase:
    def __init__(self, passage: Passage) -> None:
        self._passage, self._context = passage, contextvars.copy_context()

    @property
    def outcome(self) -> Outcome:
        """Once the stream has ended, or was closed. Only a fallback gives it a `value`."""
        if not self._passage.is_over:
            raise RolecallError("a stream has its outcome only once it has been read to its end")
        return self._passage.outcome


class Stream(_StreamBase):
    def __init__(self, chunks: Generator[Any, None, None], passage: Passage) -> None:
        super().__init__(passage)
        self._chunks = chunks
        weakref.finalize(self, _close_abandoned, self._context, chunks).atexit = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return self._context.run(next, self._chunks)

    def close(self) -> None:
        """Stops the team, if it has not ended. No fallback runs."""
        self._context.run(self._chunks.close)


def _close_abandoned(context: contextvars.Context, chunks: Generator[Any, None, None]) -> None:
    """The garbage collector may call this on one of the team's own threads, for which closing would wait for ever."""
    if inspect.getgeneratorstate(chunks) != inspect.GEN_SUSPENDED:
        return
    is_closing = _thread.allocate_lock()
    is_closing.acquire()

    def close() -> None:
        try:
            context.run(chunks.close)
        finally:
            is_closing.release()

    _thread.start_new_thread(close, ())  # a `Thread` takes locks that the interrupted code may hold
    is_closing.acquire(timeout=0.5)


class AsyncStream(_StreamBase):
    def __init__(self, chunks: AsyncGenerator[Any, None], passage: Passage) -> None:
        super().__init__(passage)
        self._chunks = chunks

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        return await _InContext(self._context, anext(self._chunks))

    async def aclose(self) -> None:
        """Stops the team, if it has not ended. No fallback runs."""
        await _InContext(self._context, self._chunks.aclose())


class _InContext:
    """Awaits in another context, but in the same task, so that timeouts and task groups inside it keep working."""

    def __init__(self, context: contextvars.Context, awaitable: Awaitable[Any]) -> None:
        self._context, self._steps = context, awaitable.__await__()

    def __await__(self) -> Generator[Any, Any, Any]:
        advance: Any = self._steps.send
        given: Any = None
        while True:
            try:
                waited_for = self._context.run(advance, given)
            except StopIteration as done:
                return done.value
            try:
                advance, given = self._steps.send, (yield waited_for)
            except BaseException as error:
                advance, given = self._steps.throw, error
