"""The hooks that captures share. They go in with the first capture that needs them, and out with the last."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

from rolecall._internal.backends.script import Script
from rolecall._internal.backends.script_model import ScriptSpec
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.intercept.processes import fork_by_default
from rolecall._internal.intercept.threads import Carrying
from rolecall._internal.runtime import adapters, model_routing, offline, typed_input
from rolecall._internal.runtime.live_run import PendingWork
from rolecall._internal.runtime.model_routing import offline_scopes
from rolecall._internal.runtime.plain import slices
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.session import Session

_Install = Callable[[Patches], None]

_process_lifetime = ExitStack()  # it is never closed
_lock = threading.RLock()
_users: dict[_Install, tuple[int, Patches]] = {}


@contextmanager
def _shared(install: _Install) -> Iterator[None]:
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


def _basic_hooks() -> list[_Install]:
    """Those that every capture needs. The adapters' go in last."""
    return [_carrying.into_threads, model_routing.install, typed_input.install, slices.install]


def hook(scope: Scope, stack: ExitStack, is_in_generator: bool) -> None:
    """Puts in what this capture needs, until the stack is closed."""
    backend = scope.backend
    needs = _basic_hooks()
    if is_in_generator:
        needs.append(_carrying.into_tasks)
    if backend.offline:
        needs += [offline.watch_connections, fork_by_default]
        offline_scopes.append(scope)
        stack.callback(offline_scopes.remove, scope)
    if backend.sealed:
        needs += [offline.use_dummy_keys, offline.silence_logfire, adapters.silence]
        if not scope.sessions[-1].allow_network:
            needs.append(offline.do_without_network)
    for install in (*needs, adapters.install):
        stack.enter_context(_shared(install))
    slices.hook_known_classes()


def hook_permanently() -> None:
    """Puts in the hooks that a live capture needs, and never takes them out."""
    for install in (*_basic_hooks(), adapters.install):
        _process_lifetime.enter_context(_shared(install))


@cache
def hook_offline_permanently(allow_network: bool) -> None:
    """Puts in the hooks that a scripted capture needs, and never takes them out. Between captures no model is asked."""
    session = Session(Script(ScriptSpec(), RoleNames({})), RoleNames({}), allow_network=allow_network)
    hook(Scope((session,)), _process_lifetime, is_in_generator=False)


def hold_hooks(left: list[PendingWork]) -> None:
    """Keeps in what refuses a halted team's calls, until this work is gone. It does nothing to any other code."""
    for work in left:
        stack = ExitStack()
        for install in (_carrying.into_threads, model_routing.install, adapters.install):
            stack.enter_context(_shared(install))
        weakref.finalize(work, stack.close).atexit = False


def _into_thread() -> AbstractContextManager[Any] | None:
    scope = current()
    return scope.entered() if scope else None


def _into_job() -> AbstractContextManager[Any] | None:
    scope = current()
    return _working(scope, scope.start_work()) if scope else None


@contextmanager
def _working(scope: Scope, work: PendingWork) -> Iterator[None]:
    """Holds `work` until the job is done, since cancelling a team does not end its pool's jobs."""
    with scope.entered():
        yield


_carrying = Carrying(_into_thread, _into_job)
