"""The lines of the app that have led to a request, also where a library has moved it to a task of its own."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from types import FrameType
from typing import Any

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runtime.own_code import is_own

Place = tuple[str, int]  # a file of the app's, and a line in it

_OF_TASK: ContextVar[tuple[Place, ...]] = ContextVar("rolecall_callers", default=())
_EVENT_LOOP = asyncio.Handle._run.__code__
_MOST = 3


def callers() -> tuple[Place, ...]:
    """The innermost first, up to the library that has called the app. They are the same wherever a node runs."""
    found: list[Place] = []
    frame: FrameType | None = sys._getframe(1)
    while frame and len(found) < _MOST:
        # Each look at a frame's code calls the audit hooks, so a library's frames are told by their module's file.
        file = frame.f_globals.get("__file__")
        may_be_own = not isinstance(file, str) or is_own(file)
        if may_be_own and is_own(source := frame.f_code.co_filename):
            found.append((source, frame.f_lineno))
        elif found or (frame.f_globals is vars(asyncio.events) and frame.f_code is _EVENT_LOOP):
            break
        frame = frame.f_back
    return tuple(found) or _OF_TASK.get()


def carry_into_tasks(patches: Patches) -> None:
    def create_task(wrapped: Callable[..., Any], loop: Any, args: Any, kwargs: Any) -> Any:
        token = _OF_TASK.set(places := callers())
        if context := kwargs.get("context"):  # a copy that was made before this call
            with suppress(RuntimeError):  # it is the current one
                context.run(_OF_TASK.set, places)
        try:
            return wrapped(*args, **kwargs)
        finally:
            _OF_TASK.reset(token)

    patches.wrap(asyncio.BaseEventLoop, "create_task", create_task)
