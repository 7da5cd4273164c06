"""The guard cannot undo an app's own code, so a result is handed over only once it has passed."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator
from contextlib import aclosing
from typing import Any

from rolecall._internal.contract.contract import Contract, ContractLike
from rolecall._internal.errors import RolecallError
from rolecall._internal.runtime.conversation import thread_name
from rolecall._internal.runtime.gate.passage import Outcome, Passage, Settings
from rolecall._internal.runtime.gate.streams import AsyncStream, Stream

_Work = Callable[..., Any]


class Gate:
    """Runs a team under the guard, as one Run. Unless that passes, the `fallback` runs, or `Blocked` is raised.

    With `wait` and a `store`, a call that needs a person's approval makes the Run wait, until `resume`. With `thread`
    and a `store`, the Run is a turn of that conversation. Other options go to `capture`. Inside a capture the gate uses
    its backend, and otherwise the real provider. Threads and tasks may share a gate, and making one for each request
    costs little if its contract is already loaded.
    """

    def __init__(
        self, contract: ContractLike, fallback: _Work | None = None, *, wait: bool = False, **options: Any
    ) -> None:
        if wait and not options.get("store"):
            raise RolecallError("Gate(wait=True) needs a store, in which the Run can wait")
        if thread_name(options.get("thread")) and not options.get("store"):
            raise RolecallError("Gate(thread=...) needs a store, in which a turn finds what the earlier ones did")
        self._settings = Settings(Contract.load(contract), fallback, wait, options)

    def run(self, work: _Work, /, *args: Any, **kwargs: Any) -> Outcome:
        """Calls `work` with the arguments. The fallback gets them too, if it takes them."""
        return self._go_through(self._blocking_passage("run", None, work, args, kwargs))

    def resume(self, run_id: str, work: _Work, /, *args: Any, **kwargs: Any) -> Outcome:
        """Goes on with a Run that waits or was interrupted, in any process. It takes the same work and arguments.

        The work starts again, and is answered from the journal as far as that goes. If it was a stream, the value is
        the list of its chunks.
        """
        return self._go_through(self._blocking_passage("resume", run_id, work, args, kwargs))

    def stream(self, work: _Work, /, *args: Any, **kwargs: Any) -> Stream:
        """`run`, for work that gives its result in chunks. They come before the verdict, which is in `outcome`."""
        passage = self._blocking_passage("stream", None, work, args, kwargs)
        return Stream(_chunks(passage), passage)

    async def arun(self, work: _Work, /, *args: Any, **kwargs: Any) -> Outcome:
        """`run`, for work or a fallback that is async."""
        return await self._go_through_async(Passage(self._settings, None, work, args, kwargs))

    async def aresume(self, run_id: str, work: _Work, /, *args: Any, **kwargs: Any) -> Outcome:
        """`resume`, for work or a fallback that is async."""
        return await self._go_through_async(Passage(self._settings, _checked_run_id(run_id), work, args, kwargs))

    def astream(self, work: _Work, /, *args: Any, **kwargs: Any) -> AsyncStream:
        """`stream`, for work or a fallback that is async."""
        passage = Passage(self._settings, None, work, args, kwargs)
        return AsyncStream(_chunks_async(passage), passage)

    def _blocking_passage(self, method: str, run_id: str | None, work: _Work, args: Any, kwargs: Any) -> Passage:
        run_id = _checked_run_id(run_id) if method == "resume" else None
        if any(map(_is_async, (work, self._settings.fallback))):
            raise RolecallError(f"Gate.{method} was given an async function; use `gate.a{method}(...)`")
        return Passage(self._settings, run_id, work, args, kwargs)

    @staticmethod
    def _go_through(passage: Passage) -> Outcome:
        if passage.open():
            with passage, passage.watching():
                value = passage.call()
                passage.outcome.value = list(_iterable(value)) if passage.is_stream else value
        return passage.decide()

    @staticmethod
    async def _go_through_async(passage: Passage) -> Outcome:
        if await passage.open_async():
            async with passage:
                with passage.watching():
                    value = await _awaited(passage.call())
                    passage.outcome.value = [each async for each in _items(value)] if passage.is_stream else value
        outcome = passage.decide()
        outcome.value = await _awaited(outcome.value)
        return outcome


def _chunks(passage: Passage) -> Generator[Any, None, None]:
    passage.is_stream = True
    if passage.open():
        with passage, passage.watching() as scope:
            items = iter(_iterable(passage.call()))
            try:
                for item in items:
                    scope.raise_if_halted()  # the app may have caught it, and talk on
                    yield item
            finally:
                getattr(items, "close", lambda: None)()
    passage.decide()


async def _chunks_async(passage: Passage) -> AsyncGenerator[Any, None]:
    passage.is_stream = True
    if await passage.open_async():
        async with passage:
            with passage.watching() as scope:
                async with aclosing(_items(await _awaited(passage.call()))) as items:
                    async for item in items:
                        scope.raise_if_halted()
                        yield item
    outcome = passage.decide()
    outcome.value = await _awaited(outcome.value)


async def _items(stream: Any) -> AsyncGenerator[Any, None]:
    if not isinstance(stream, AsyncIterable):
        for item in _iterable(stream):
            yield item
        return
    items = aiter(stream)
    try:
        async for item in items:
            yield item
    finally:
        await _awaited(getattr(items, "aclose", lambda: None)())


def _iterable(value: Any) -> Any:
    """Text is one chunk, and not one for each letter."""
    return [value] if isinstance(value, str | bytes) else value


def _checked_run_id(run_id: Any) -> str:
    if not isinstance(run_id, str):
        raise RolecallError(f"resume takes the Run's id first, and then the work, not {type(run_id).__name__}")
    return run_id


def _is_async(function: Any) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


async def _awaited(value: Any) -> Any:
    """Agent Framework's stream can be awaited too, and then gives itself."""
    return await value if inspect.isawaitable(value) else value
