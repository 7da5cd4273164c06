"""Changes to other people's code that can all be undone."""

import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from rolecall._internal.runtime.scope import current

_UNSET = object()


class Outcome:
    """What a hooked function returns. A hook that sets `value` before it yields takes the function's place."""

    value: Any = _UNSET

    @property
    def is_set(self) -> bool:
        return self.value is not _UNSET


Hook = Callable[..., Iterator[None]]


class Patches(ExitStack):
    def wrap(self, owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
        """Replaces a function with `wrapper(original, *its arguments)`. Raises AttributeError if there is none."""
        found = inspect.getattr_static(owner, name)
        original = found.__func__ if isinstance(found, staticmethod | classmethod) else found
        # Frameworks look at what kind of function a method is.
        if inspect.iscoroutinefunction(wrapper):

            async def replacement(*args: Any, **kwargs: Any) -> Any:
                return await wrapper(original, *args, **kwargs)
        else:

            def replacement(*args: Any, **kwargs: Any) -> Any:  # type: ignore[misc]
                __tracebackhide__ = True
                return wrapper(original, *args, **kwargs)

        wrapped: Any = functools.wraps(original)(replacement)
        wrapped = wrapped if original is found else type(found)(wrapped)
        self.callback(_restore, owner, name, wrapped, found if name in vars(owner) else None)
        setattr(owner, name, wrapped)

    def around(self, owner: Any, name: str, hook: Hook) -> None:
        """Runs a function, sync or async, inside `hook(scope, outcome, *its arguments)` whenever a capture is open.

        The hook is a generator that yields once. After the yield, `outcome.value` is what the function returned.
        """
        enclose = contextmanager(hook)

        def call(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if (scope := current()) is None:
                return original(*args, **kwargs)
            with enclose(scope, outcome := Outcome(), *args, **kwargs):
                if not outcome.is_set:
                    outcome.value = original(*args, **kwargs)
            return outcome.value

        async def acall(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if (scope := current()) is None:
                return await original(*args, **kwargs)
            with enclose(scope, outcome := Outcome(), *args, **kwargs):
                if not outcome.is_set:
                    outcome.value = await original(*args, **kwargs)
            return outcome.value

        self.wrap(owner, name, acall if inspect.iscoroutinefunction(getattr(owner, name)) else call)

    def setenv(self, name: str, value: str) -> None:
        before = os.environ.get(name)
        os.environ[name] = value
        self.callback(lambda: os.environ.pop(name, None) if before is None else os.environ.update({name: before}))

    def on_import(self, name: str, after: Callable[[ModuleType], None]) -> None:
        """Calls `after` with a module as soon as it is imported, which may be now."""
        if name in sys.modules:
            after(sys.modules[name])
            return
        finder: Any = _Finder(name, after)
        sys.meta_path.insert(0, finder)
        # Hooks that are held until Python exits find `sys.meta_path` gone.
        self.callback(lambda: sys.meta_path.remove(finder) if finder in (sys.meta_path or ()) else None)


def _restore(owner: Any, name: str, ours: Any, original: Any) -> None:
    if vars(owner).get(name) is not ours:
        return  # someone wrapped ours, which does nothing outside a capture; theirs must stay
    if original is None:
        delattr(owner, name)
    else:
        setattr(owner, name, original)


class _Finder:
    def __init__(self, name: str, after: Callable[[ModuleType], None]) -> None:
        self.name, self.after = name, after

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self.name:
            return None
        finders: list[Any] = list(sys.meta_path)
        later = finders[finders.index(self) + 1 :]
        spec: ModuleSpec | None = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, real: Any, finder: _Finder) -> None:
        self._real, self._finder = real, finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        module.__loader__ = module.__spec__.loader = self._real
        self._real.exec_module(module)
        self._finder.after(module)
