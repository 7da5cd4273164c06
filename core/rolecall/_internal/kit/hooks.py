"""Runs an adapter's hook in place of a framework's function, whenever that is called inside a capture.

A hook is `hook(scope, original, *the function's own arguments)`, and is one of:

- `async def`, for a function that is async or not. It runs the function with `await original(inside)`. For one that
  is not async it runs without an event loop, so it may await only that and the kit's spans.
- A generator or an async generator, for a function of the same kind. It iterates over `original.stream(inside)`.
- A plain function, for a function that hands back something unfinished. It calls `original.call(inside)`.

`inside` is the scope in which the function runs. Without one, it is the hook's own.
"""

import inspect
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from contextlib import AbstractContextManager, aclosing, closing, nullcontext
from typing import Any

from rolecall._internal.intercept.patches import Wrapper
from rolecall._internal.runtime.pauses import blocking, run_blocking
from rolecall._internal.runtime.protection import scope_outside_captures
from rolecall._internal.runtime.scope import Scope, current
from rolecall.verdict import Blocked

Hook = Callable[..., Any]


class Original:
    """The hooked function, with the arguments that it was called with."""

    def __init__(self, scope: Scope, function: Callable[..., Any], args: Any, kwargs: Any, is_async: bool) -> None:
        self.function, self.args, self.kwargs, self.is_async = function, list(args), dict(kwargs), is_async
        self._scope = scope

    def replace(self, given: object, other: object) -> None:
        """Passes the function `other` in place of the argument `given`."""
        self.args = [other if each is given else each for each in self.args]
        self.kwargs = {name: other if each is given else each for name, each in self.kwargs.items()}

    def call(self, inside: Scope | None = None) -> Any:
        __tracebackhide__ = True
        with (inside or self._scope).entered(), blocking(False):
            return self.function(*self.args, **self.kwargs)

    async def __call__(self, inside: Scope | None = None) -> Any:
        __tracebackhide__ = True
        if not self.is_async:
            return self.call(inside)
        with (inside or self._scope).entered():
            return await self.function(*self.args, **self.kwargs)

    def stream(self, inside: Scope | None = None) -> Any:
        """The function's generator. It runs in the scope, and its consumer outside of it."""
        items = self.call(inside)
        return (_iterate if inspect.isgenerator(items) else _iterate_async)(items, inside or self._scope)


def _entered(scope: Scope | None) -> AbstractContextManager[Any]:
    return scope.entered() if scope else nullcontext()


def _iterate(items: Generator[Any, None, Any], scope: Scope | None) -> Generator[Any, None, None]:
    try:
        while True:
            with _entered(scope):
                try:
                    item = next(items)
                except StopIteration:
                    return
            yield item
    finally:
        with _entered(scope):
            items.close()


async def _iterate_async(items: AsyncGenerator[Any, None], scope: Scope | None) -> AsyncGenerator[Any, None]:
    try:
        while True:
            with _entered(scope):
                try:
                    item = await anext(items)
                except StopAsyncIteration:
                    return
            yield item
    finally:
        with _entered(scope):
            await items.aclose()


def consumer_scope(made_in: Scope | None) -> Scope | None:
    """Where a stream or a coroutine runs, given where it was made. It cannot be carried out of its capture."""
    __tracebackhide__ = True
    here = current()
    if made_in is None or (here and here.sessions == made_in.sessions):
        return here
    left = made_in.without_closed()
    if any(session.holds_work and not (left and session in left.sessions) for session in made_in.sessions):
        raise Blocked("this was started inside a capture that has ended, so it was not run; finish it inside the block")
    if left is None or (here and set(left.sessions) <= set(here.sessions)):
        return here
    if here and any(session.holds_work and session not in left.sessions for session in here.sessions):
        raise Blocked("this was started inside one capture and consumed inside another, so it was not run")
    return left


def wrapper_for(
    hook: Hook, prepare: Callable[[Scope], None], scope_of: Callable[..., Scope | None] | None, starts_team: bool
) -> Wrapper:
    """`prepare` is called before the hook. `scope_of` gets the function's arguments, and replaces `current`."""
    generate = _generator_runner(hook)

    def wrapper(wrapped: Callable[..., Any], instance: Any, args: Any, kwargs: Any) -> Any:
        __tracebackhide__ = True
        given = args if instance is None else (instance, *args)
        is_async = inspect.iscoroutinefunction(wrapped)

        def start(scope: Scope) -> Any:
            __tracebackhide__ = True
            prepare(scope)
            return hook(scope, Original(scope, wrapped, args, kwargs, is_async), *given, **kwargs)

        made_in = scope_of(*given, **kwargs) if scope_of else current()
        if made_in is None and hook is tether and not starts_team:  # it may look at its caller's frame
            return wrapped(*args, **kwargs)

        def begin() -> Any:
            __tracebackhide__ = True
            scope = made_in if scope_of else consumer_scope(made_in)
            scope = scope or (scope_outside_captures() if starts_team else None)
            return start(scope) if scope else wrapped(*args, **kwargs)

        if run_later := generate or (_await if is_async else None):
            return run_later(begin)
        if (scope := made_in or (scope_outside_captures() if starts_team else None)) is None:
            return wrapped(*args, **kwargs)
        return run_blocking(start(scope)) if inspect.iscoroutinefunction(hook) else start(scope)

    return wrapper


def _generator_runner(hook: Hook) -> Callable[[Callable[[], Any]], Any] | None:
    if inspect.isgeneratorfunction(hook):
        return _generate
    return _generate_async if inspect.isasyncgenfunction(hook) else None


async def _await(begin: Callable[[], Any]) -> Any:
    __tracebackhide__ = True
    return await begin()


def _generate(begin: Callable[[], Any]) -> Generator[Any, None, None]:
    __tracebackhide__ = True
    yield from begin()


async def _generate_async(begin: Callable[[], Any]) -> AsyncGenerator[Any, None]:
    __tracebackhide__ = True
    async with aclosing(begin()) as items:
        async for item in items:
            yield item


def tether(scope: Scope, original: Original, /, *args: Any, **kwargs: Any) -> Any:
    """A hook that only ties the function's coroutine or stream to the capture in which it is made."""
    if original.is_async:
        return original()
    made = original.call()
    if isinstance(made, Generator):
        return _generate(lambda: _iterate(made, consumer_scope(scope)))
    if isinstance(made, AsyncGenerator):
        return _generate_async(lambda: _iterate_async(made, consumer_scope(scope)))
    return _await_in(made, scope) if isinstance(made, Coroutine) else made


async def _await_in(coroutine: Coroutine[Any, Any, Any], made_in: Scope) -> Any:
    with closing(coroutine):
        scope = consumer_scope(made_in)
        with _entered(scope):
            return await coroutine
