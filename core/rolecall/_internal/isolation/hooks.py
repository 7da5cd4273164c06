"""Hooks that stay in place for the life of the process, and do nothing while no isolation is on.

They cannot be taken out again, since a library that is imported meanwhile may keep them under names of its own.
"""

import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, update_wrapper, wraps
from types import FunctionType, ModuleType
from typing import Any, Generic, TypeVar

from rolecall._internal.intercept.patches import patch_on_import

_T = TypeVar("_T")
Function = Callable[..., Any]

# Their classes keep functions of `os` as attributes, or as the defaults of parameters.
_MODULES_WITH_SUCH_CLASSES = ("tempfile", "glob", "pathlib")


class _Builtin:
    """Like a built-in function, it does not become a method when a class keeps it."""

    def __init__(self, function: Function) -> None:
        self._function = function
        update_wrapper(self, function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __reduce__(self) -> str:
        return self._function.__name__


class _ThreadState(threading.local):
    is_inside = False


class Hooks(Generic[_T]):
    """A handler is called as `handler(target, original, *arguments)`. What it calls bypasses this set's hooks."""

    def __init__(self) -> None:
        self.target: _T | None = None
        self.replaced: dict[int, Function] = {}  # each hook, by the id of its original
        self._thread = _ThreadState()

    @property
    def active(self) -> _T | None:
        """The target, unless a handler is running in this thread."""
        return None if self._thread.is_inside else self.target

    @contextmanager
    def bypassed(self, is_bypassed: bool = True) -> Iterator[None]:
        before, self._thread.is_inside = self._thread.is_inside, is_bypassed
        try:
            yield
        finally:
            self._thread.is_inside = before

    def add(self, owner: Any, name: str, handler: Function) -> None:
        """It does nothing if this system, or this version of a library, has no such function."""
        if (original := getattr(owner, name, None)) is None:
            return
        is_of_class = inspect.ismethod(original) and isinstance(owner, type)
        if is_of_class:
            original = original.__func__
        thread = self._thread

        @wraps(original)
        def hook(*args: Any, **kwargs: Any) -> Any:
            if (target := self.target) is None or thread.is_inside:
                return original(*args, **kwargs)
            thread.is_inside = True
            try:
                return handler(target, original, *args, **kwargs)
            finally:
                thread.is_inside = False

        self.replaced[id(original)] = _Builtin(hook) if inspect.isbuiltin(original) else hook
        setattr(owner, name, classmethod(hook) if is_of_class else self.replaced[id(original)])

    def add_on_import(self, target: str, handler: Function) -> None:
        """For `module:function` or `module:Class.method`, as soon as the module is imported, which may be now."""
        module, _, path = target.partition(":")
        patch_on_import(module, partial(self._add_inside, path, handler))

    def _add_inside(self, path: str, handler: Function, module: ModuleType) -> None:
        kind, _, name = path.rpartition(".")
        self.add(getattr(module, kind, None) if kind else module, name, handler)


def rebind(replaced: dict[int, Function]) -> None:
    """Gives the hooks to the modules that took their originals by name, as in `from os import stat`."""
    for module in list(sys.modules.values()):
        names = module.__dict__ if type(module) is ModuleType else {}
        if not replaced.keys().isdisjoint(map(id, names.values())):
            names.update({name: replaced[id(value)] for name, value in names.items() if id(value) in replaced})
    modules = [sys.modules[name] for name in _MODULES_WITH_SUCH_CLASSES if name in sys.modules]
    for kind in (value for module in modules for value in vars(module).values() if type(value) is type):
        for name, value in list(vars(kind).items()):
            if isinstance(value, staticmethod) and id(value.__func__) in replaced:
                setattr(kind, name, staticmethod(replaced[id(value.__func__)]))
            elif isinstance(value, FunctionType) and value.__defaults__:
                value.__defaults__ = tuple(replaced.get(id(each), each) for each in value.__defaults__)
