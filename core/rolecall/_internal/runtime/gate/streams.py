"""A gate's streams. Each runs in a context of its own, on whichever thread or task asks for its next chunk.

So the capture that it holds open covers its work, and never its consumer, nor another stream beside it.
"""

import contextvars
from collections.abc import AsyncGenerator, Awaitable, Generator
from typing import Any, Self

from rolecall._internal.errors import RolecallError
from rolecall._internal.runtime.gate.passage import Outcome, Passage


class _Chunks:
    def __init__(self, passage: Passage) -> None:
        self._passage, self._context = passage, contextvars.copy_context()

    @property
    def outcome(self) -> Outcome:
        """Once the stream has ended, or was closed. Only a fallback gives it a `value`."""
        if not self._passage.is_over:
            raise RolecallError("a stream has its outcome only once it has been read to its end")
        return self._passage.outcome


class Stream(_Chunks):
    def __init__(self, chunks: Generator[Any, None, None], passage: Passage) -> None:
        super().__init__(passage)
        self._chunks = chunks

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return self._context.run(next, self._chunks)

    def close(self) -> None:
        """Stops the team, if it has not ended. No fallback runs."""
        self._context.run(self._chunks.close)

    __del__ = close


class AsyncStream(_Chunks):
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
