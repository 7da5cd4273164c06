"""Carries a context into the threads, pool jobs and tasks that code starts."""

import asyncio
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any

from rolecall._internal.intercept.patches import Patches

# Called where work is started. It returns what to run that work inside, or None if there is nothing to carry.
Carrier = Callable[[], AbstractContextManager[Any] | None]


class Carrying:
    def __init__(self, into_thread: Carrier, into_job: Carrier) -> None:
        def start(wrapped: Callable[..., Any], thread: threading.Thread, args: Any, kwargs: Any) -> Any:
            # A pool's worker may outlive us and serve others. Each job brings its own context.
            is_worker = getattr(getattr(thread, "_target", None), "__module__", "") == ThreadPoolExecutor.__module__
            if not is_worker and (context := into_thread()):
                thread.run = _inside(context, thread.run)  # type: ignore[method-assign]
            return wrapped(*args, **kwargs)

        def submit(wrapped: Callable[..., Any], pool: Any, args: Any, kwargs: Any) -> Any:
            context = None if _runs_in_other_interpreters(pool) else into_job()
            return wrapped(_inside(context, args[0]), *args[1:], **kwargs) if context else wrapped(*args, **kwargs)

        def create_task(wrapped: Callable[..., Any], loop: Any, args: Any, kwargs: Any) -> Any:
            context = into_thread()
            return (_inside(context, wrapped) if context else wrapped)(*args, **kwargs)

        self._start, self._submit, self._create_task = start, submit, create_task

    def into_threads(self, patches: Patches) -> None:
        patches.wrap(threading.Thread, "start", self._start)
        patches.wrap(ThreadPoolExecutor, "submit", self._submit)

    def into_tasks(self, patches: Patches) -> None:
        """A task copies the context variables by itself, so this is only for a context that is not in one."""
        patches.wrap(asyncio.BaseEventLoop, "create_task", self._create_task)


def _runs_in_other_interpreters(pool: ThreadPoolExecutor) -> bool:
    """Its jobs are pickled, which a context cannot be."""
    module = sys.modules.get("concurrent.futures.interpreter")
    return isinstance(pool, getattr(module, "InterpreterPoolExecutor", ()))


def _inside(context: AbstractContextManager[Any], function: Callable[..., Any]) -> Callable[..., Any]:
    def carried(*args: Any, **kwargs: Any) -> Any:
        with context:
            return function(*args, **kwargs)

    return carried
