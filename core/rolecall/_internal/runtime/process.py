"""The hooks that captures share. They go in with the first capture that needs them, and out with the last."""

import builtins
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

from rolecall._internal.errors import RolecallError
from rolecall._internal.intercept.httpx_clients import mocker
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runtime import adapters, offline
from rolecall._internal.runtime.live_run import Work
from rolecall._internal.runtime.model_calls import intercept, offline_scopes
from rolecall._internal.runtime.scope import SCOPE, Scope, current
from rolecall._internal.values import clean
from rolecall.run import Approval, Message

_lock = threading.RLock()
_users: dict[Callable[[Patches], None], tuple[int, Patches]] = {}


@contextmanager
def _shared(install: Callable[[Patches], None]) -> Iterator[None]:
    with _lock:
        count, patches = _users.get(install) or (0, Patches())
        if not count:
            with patches:  # undone, if it fails half way
                install(patches)
                kept = patches.pop_all()
            patches.push(kept)
        _users[install] = count + 1, patches
    try:
        yield
    finally:
        with _lock:
            count, patches = _users.pop(install)
            if count > 1:
                _users[install] = count - 1, patches
            else:
                patches.close()


def hook(scope: Scope, stack: ExitStack) -> None:
    """Puts in what this capture needs, until the stack is closed."""
    backend = scope.backend
    needs = [_hook_threads_and_models, _hook_input]
    if backend.offline:
        needs += [offline.watch_connections]
        offline_scopes.append(scope)
        stack.callback(offline_scopes.remove, scope)
    if backend.sealed:
        needs += [offline.use_dummy_keys, adapters.silence]
        needs += [] if scope.sessions[-1].allow_network else [offline.ignore_proxies]
    for install in (*needs, adapters.install):
        stack.enter_context(_shared(install))


def hold_hooks(left: list[Work]) -> None:
    """Keeps in what refuses a halted team's calls, until this work is gone. It does nothing to any other code."""
    for work in left:
        stack = ExitStack()
        for install in (_hook_threads_and_models, adapters.install):
            stack.enter_context(_shared(install))
        weakref.finalize(work, stack.close).atexit = False


def _hook_threads_and_models(patches: Patches) -> None:
    def mock(httpx: ModuleType) -> None:
        if not hasattr(httpx.Client, "_transport_for_url"):
            raise RolecallError(
                f"{httpx.__name__} {httpx.__version__} is not supported: its requests cannot be answered"
            )
        mocked = mocker(httpx, intercept)
        mocked.start()
        patches.callback(mocked.stop)

    patches.on_import("httpx", mock)
    patches.on_import("httpx2", mock)
    patches.wrap(threading.Thread, "start", _start_thread)
    patches.wrap(ThreadPoolExecutor, "submit", _submit)


def _hook_input(patches: Patches) -> None:
    patches.wrap(builtins, "input", _input)


def _carry(function: Callable[..., Any], is_job: bool = False) -> Callable[..., Any]:
    """The function, to run in another thread, but in this scope. Cancelling a team does not end its pool's jobs."""
    scope = SCOPE.get()
    work = [scope.start_work()] if scope and is_job else []

    def carried(*args: Any, **kwargs: Any) -> Any:
        token = SCOPE.set(scope)
        try:
            return function(*args, **kwargs)
        finally:
            SCOPE.reset(token)
            work.clear()

    return carried


def _start_thread(original: Callable[..., None], thread: threading.Thread) -> None:
    # A pool's worker may outlive us and serve others. Each job brings its own scope.
    is_worker = getattr(getattr(thread, "_target", None), "__module__", "") == ThreadPoolExecutor.__module__
    if SCOPE.get() and not is_worker:
        thread.run = _carry(thread.run)  # type: ignore[method-assign]
    original(thread)


def _submit(original: Callable[..., Any], pool: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return original(pool, _carry(function, is_job=True), *args, **kwargs)


def _input(original: Callable[..., str], prompt: object = "") -> str:
    scope = current()
    return original(prompt) if scope is None else ask(scope, str(prompt), lambda: original(prompt))


def ask(scope: Scope, prompt: str, read: Callable[[], str]) -> str:
    """What the person types: from the backend if it has it, or else from `read`."""
    checkpoint, key = scope.checkpoint, f"typed by {scope.role}"
    new = {"kind": "typed", "id": key, "role": "user", "within": scope.within}
    try:
        if checkpoint:
            for pause in checkpoint.waits(lambda: checkpoint.has_answer(key), lambda: scope.halted, new):
                time.sleep(pause)
        scope.raise_if_halted()
        scripted = scope.backend.typed(prompt)  # also when the journal answers, so that the script moves on
        text = checkpoint.typed(key, prompt) if checkpoint else None
        if text is None:
            text = clean(read()) if scripted is None else scripted
            if checkpoint:
                checkpoint.write(new | {"text": text, "prompt": clean(prompt)})
    except RolecallError as error:
        if not scope.halted:
            scope.fail(error)
        raise
    scope.backend.observe_typed(text)
    scope.notes.get("heard", []).append(text)
    reviews = scope.notes.get("reviews")  # the framework asks whether an answer will do, and Enter means yes
    if scope.role != "user" and (text.strip() or not reviews):  # an agent that stands for the person speaks itself
        scope.record(Message(sender="user", recipient=scope.role if scope.role != "system" else "team", content=text))
    if reviews:
        scope.record(Approval(decision="rejected" if text.strip() else "approved", role=scope.role, by="user"))
    return text
