"""The state of an app with no framework, which is what its functions return around a turn.

Those functions are already running when the turn is seen, and only a profile function sees them return. That slows
the thread down, so it is taken out as soon as the last of them has.
"""

import asyncio
import dis
import inspect
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any

from rolecall._internal.runtime.own_code import is_own
from rolecall._internal.runtime.plain.agents import attributes_of, is_agent_class, is_own_class
from rolecall._internal.values import plain

_NO_RESULT = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR


@dataclass
class Returned:
    value: object
    roles: set[str]  # of the turns that it was returned around
    function: str

    @property
    def rank(self) -> tuple[bool, bool]:
        return isinstance((own_fields(self.value) or {}).get("accepted"), bool), len(self.roles) > 1


class State:
    """A function further out returns later, and takes the place of an earlier value unless that says more."""

    def __init__(self, is_here: Callable[[], bool], needs_acceptance: bool) -> None:
        """With `needs_acceptance`, only functions that name `accepted` are watched."""
        self.returned: Returned | None = None
        self.is_unseen = False  # a profiler is running, and Python has room for only one
        self._is_here, self._needs_acceptance = is_here, needs_acceptance
        self._roles: dict[FrameType, set[str]] = {}
        self._is_over = False

    def watch(self, frames: Sequence[FrameType], role: str) -> None:
        for frame in (*frames, *_of_other_tasks()):
            code = frame.f_code
            if returns_a_value(code) and (not self._needs_acceptance or _names_acceptance(code)):
                if sys.getprofile() not in (None, _profile):
                    self.is_unseen |= _names_acceptance(code)
                    continue
                self._roles.setdefault(frame, set()).add(role)
                _watched.frames.setdefault(frame, set()).add(self)
                sys.setprofile(_profile)

    def take(self, returned: Returned) -> None:
        if own_fields(returned.value) is not None and (not self.returned or returned.rank >= self.returned.rank):
            self.returned = returned

    def end(self) -> dict[str, Any] | None:
        self._is_over = True
        self._roles.clear()
        _forget_ended()
        return plain(own_fields(self.returned.value)) if self.returned else None

    def _has_returned(self, frame: FrameType, value: object) -> None:
        if (roles := self._roles.pop(frame, None)) and self._is_here():  # another request's task is not
            self.take(Returned(value, roles, frame.f_code.co_name))


class _Watched(threading.local):
    def __init__(self) -> None:
        self.frames: dict[FrameType, set[State]] = {}


_watched = _Watched()


def _profile(frame: FrameType, event: str, value: object) -> None:
    if event == "return" and frame in _watched.frames and not _is_suspended(frame):
        for state in _watched.frames.pop(frame):
            state._has_returned(frame, value)
        _forget_ended()


def _forget_ended() -> None:
    frames = _watched.frames
    for frame in [frame for frame, states in frames.items() if all(each._is_over for each in states)]:
        del frames[frame]
    if not frames and sys.getprofile() is _profile:
        sys.setprofile(None)


def _is_suspended(frame: FrameType) -> bool:
    """A coroutine returns to its caller at each `await` too."""
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] in ("YIELD_VALUE", "RESUME")


def _of_other_tasks() -> Iterator[FrameType]:
    """One of them may be waiting for this task, as with `gather`."""
    with suppress(RuntimeError):  # no event loop is running
        for task in asyncio.all_tasks():
            waiting: Any = task.get_coro()
            while frame := getattr(waiting, "cr_frame", None):
                if is_own(frame.f_code.co_filename):
                    yield frame
                waiting = waiting.cr_await


@lru_cache(maxsize=1024)
def returns_a_value(code: CodeType) -> bool:
    """Other than None."""
    if code.co_flags & _NO_RESULT or not code.co_flags & inspect.CO_OPTIMIZED:
        return False
    for before, step in pairwise(dis.get_instructions(code)):
        last = step if step.opname == "RETURN_CONST" else before
        if step.opname in ("RETURN_VALUE", "RETURN_CONST") and not ("CONST" in last.opname and last.argval is None):
            return True
    return False


@lru_cache(maxsize=1024)
def _names_acceptance(code: CodeType) -> bool:
    in_tuples = (name for each in code.co_consts if isinstance(each, tuple) for name in each)
    return "accepted" in (*code.co_names, *code.co_varnames, *code.co_consts, *in_tuples)


def own_fields(value: Any) -> Mapping[str, Any] | None:
    """None unless it is a dict, or an object of the app's own."""
    kind = type(value)
    if isinstance(value, dict):
        return value
    if not is_own_class(kind) or is_agent_class(kind) or isinstance(value, BaseException):
        return None
    names = getattr(kind, "__pydantic_fields__", None) or getattr(kind, "__dataclass_fields__", None)
    if names := names or getattr(kind, "_fields", None):
        return {name: getattr(value, name, None) for name in names}
    return {name: each for name, each in attributes_of(value).items() if not name.startswith("_")} or None
