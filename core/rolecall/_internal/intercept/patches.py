"""Changes to other people's code that can all be undone."""

import inspect
import os
import sys
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache, partial
from types import MethodType, ModuleType
from typing import Any

import wrapt

from rolecall._internal.secrets.variables import learn_variables

# wrapt's convention: (the function, bound if it is a method; its instance or None; arguments; keyword arguments)
Wrapper = Callable[[Callable[..., Any], Any, tuple[Any, ...], dict[str, Any]], Any]

# wrapt cannot take a post-import hook back, so each module gets one, which calls whoever is waiting here.
_awaited_imports: dict[str, list[Callable[[ModuleType], None]]] = {}
# The modules that we have patched as they were imported. One that was imported anew would lack the patches.
patched_modules: dict[str, ModuleType] = {}


class _Patch(wrapt.FunctionWrapper):  # type: ignore[type-arg]
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        """A real method. wrapt's own cannot be copied or pickled, and `ExitStack` takes it for a context manager."""
        if instance is None or isinstance(self.__wrapped__, staticmethod | classmethod):
            return super().__get__(instance, owner)
        return MethodType(super().__get__(None, type(instance)), instance)


class Patches(ExitStack):
    def wrap(self, owner: Any, name: str, wrapper: Wrapper) -> None:
        """Wraps a function of a class or a module. Raises AttributeError if there is none."""
        original = inspect.getattr_static(owner, name)
        if _is_wrapped_by(original, wrapper):
            return
        patch = _Patch(original, wrapper)
        self.callback(_restore, owner, name, patch, original if name in vars(owner) else None)
        setattr(owner, name, patch)

    def wrap_everywhere(self, module: ModuleType, name: str, wrapper: Wrapper) -> None:
        """`wrap`, for a function that other modules of its package import by name, now or while it is patched."""
        original = getattr(module, name)
        self.wrap(module, name, wrapper)
        patch = getattr(module, name)
        _rebind(module, name, original, patch)
        self.callback(_rebind, module, name, patch, original)

    def wrap_overrides(self, base: type, name: str, wrapper: Wrapper) -> None:
        """`wrap`, in a class and in every subclass that overrides the method, also those that are yet to be defined."""
        owners = weakref.WeakSet[type]()  # in a worker, the app's classes come and go

        def wrap_in(*kinds: type) -> None:
            for owner in {owner for kind in kinds for owner in kind.__mro__}:  # the method may come from a mixin
                method: Any = vars(owner).get(name)
                is_concrete = callable(method) and not getattr(method, "__isabstractmethod__", False)
                if is_concrete and not _is_wrapped_by(method, wrapper):
                    setattr(owner, name, _Patch(method, wrapper))
                    owners.add(owner)

        @self.callback
        def unwrap() -> None:
            for owner in list(owners):
                if type(patch := vars(owner).get(name)) is _Patch and patch._self_wrapper is wrapper:
                    setattr(owner, name, patch.__wrapped__)

        kinds = [base]
        for kind in kinds:
            kinds += type.__subclasses__(kind)
        wrap_in(*kinds)
        earlier = vars(base).get("__init_subclass__")

        def on_subclass(kind: type, /, **options: Any) -> None:
            inherited: Any = super(base, kind)
            (earlier.__get__(None, kind) if earlier else inherited.__init_subclass__)(**options)
            wrap_in(kind)

        hook: Any = classmethod(on_subclass)
        self.callback(_restore, base, "__init_subclass__", hook, earlier)
        base.__init_subclass__ = hook  # type: ignore[method-assign]

    def set(self, owner: Any, name: str, value: Any) -> None:
        """Sets an attribute of a class or a module, which need not have one."""
        self.callback(_restore, owner, name, value, vars(owner).get(name))
        setattr(owner, name, value)

    def setenv(self, name: str, value: str) -> None:
        before = os.environ.get(name)
        learn_variables({name: before})  # the app may have read it already
        os.environ[name] = value
        self.callback(lambda: os.environ.pop(name, None) if before is None else os.environ.update({name: before}))

    def on_import(self, name: str, after: Callable[[ModuleType], None]) -> None:
        """Calls `after` with a module as soon as it is imported, which may be now."""
        if name in sys.modules:
            patched_modules[name] = sys.modules[name]
            after(sys.modules[name])
            return
        if name not in _awaited_imports:
            _awaited_imports[name] = []
            patch_on_import(name, partial(_imported, name))
        waiting = _awaited_imports[name]
        waiting.append(after)
        self.callback(waiting.remove, after)


def patch_on_import(name: str, patch: Callable[[ModuleType], None]) -> None:
    """Calls `patch` with a module as soon as it is imported, which may be now. It cannot be taken back."""

    def imported(module: ModuleType) -> None:
        patched_modules[name] = module
        patch(module)

    wrapt.register_post_import_hook(imported, name)


def patched(work: Callable[..., Any]) -> Callable[..., Any]:
    """A method that was looked up before its class was patched has none of the patches, so look it up again."""
    if isinstance(work, partial):
        return partial(patched(work.func), *work.args, **work.keywords)
    if not inspect.ismethod(work):
        return work
    again: Any = getattr(work.__self__, work.__name__, None)
    return again if getattr(again, "__wrapped__", None) is work.__func__ else work


def _imported(name: str, module: ModuleType) -> None:
    for after in list(_awaited_imports.pop(name)):
        after(module)


def _is_wrapped_by(function: Any, wrapper: Wrapper) -> bool:
    """Our patch may still be there from earlier: it cannot be undone once another library has wrapped it."""
    for _ in range(50):  # a mock has a `__wrapped__` without end
        if type(function) is _Patch and function._self_wrapper is wrapper:
            return True
        if (function := getattr(function, "__wrapped__", None)) is None:
            break
    return False


def _restore(owner: Any, name: str, ours: Any, original: Any) -> None:
    if vars(owner).get(name) is not ours:
        return  # someone wrapped ours, which does nothing outside a capture; theirs must stay
    if original is None:
        delattr(owner, name)
    else:
        setattr(owner, name, original)


def _rebind(home: ModuleType, name: str, old: Any, new: Any) -> None:
    for namespace in _namespaces(home.__name__.partition(".")[0], len(sys.modules)):
        if namespace.get(name) is old and namespace is not vars(home):
            namespace[name] = new


@lru_cache(maxsize=8)
def _namespaces(package: str, modules_imported: int) -> list[dict[str, Any]]:
    """The namespaces of a package's modules. `modules_imported` only serves to invalidate the cache."""
    return [
        getattr(module, "__dict__", {}) for key, module in sys.modules.copy().items() if key.startswith(f"{package}.")
    ]
