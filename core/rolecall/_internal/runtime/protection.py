"""`rolecall.protect`."""

import threading

from rolecall._internal.backends.backend import Backend
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.runtime.process import hook_permanently
from rolecall._internal.runtime.scope import Scope
from rolecall._internal.runtime.session import Session
from rolecall.verdict import Blocked

_is_on = threading.Event()


def protect() -> None:
    """From now on, a team that starts outside any `Gate` or guarded capture raises `Blocked`. Call it at start-up.

    Rolecall's hooks then stay in place, so that no request pays for putting them in. It cannot be undone.
    """
    if not _is_on.is_set():
        hook_permanently()
        _is_on.set()


def is_protected() -> bool:
    return _is_on.is_set()


def scope_outside_captures() -> Scope | None:
    """For a hook that may start a team. It records nothing, since the team's span is refused."""
    return Scope((Session(Backend(), RoleNames({})),)) if _is_on.is_set() else None


def refuse_if_unguarded(scope: Scope) -> None:
    __tracebackhide__ = True
    if _is_on.is_set() and not scope.is_guarded:
        raise Blocked("this process is protected, and a team was started outside any guard; run it through a Gate")
