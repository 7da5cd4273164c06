"""What a tool's name stands for in this process. Each function of that name in the app's own code gets a hook.

A function may be anywhere: in a dict, in a closure, in a module that was imported long ago. So the garbage collector
is asked for all objects. That is too slow for each request, so the answer is kept until more of the app's code is
loaded, and the hooks stay in. They do nothing unless a model has asked for their function.
"""

import gc
import inspect
import operator
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cache
from itertools import chain, compress, filterfalse, repeat, tee
from types import AsyncGeneratorType, CodeType, CoroutineType, FunctionType, GeneratorType
from typing import Any, NamedTuple

from rolecall._internal.intercept import functions
from rolecall._internal.runtime.adapters import adapters
from rolecall._internal.runtime.app_tools.function_calls import caches, call_function, remember
from rolecall._internal.runtime.app_tools.signatures import can_take
from rolecall._internal.runtime.own_code import is_own, is_own_code, library_folders
from rolecall._internal.runtime.scope import Scope


class Kind(Enum):
    INTERCEPTED = "a function of the app's, or a tool of a framework that is running: we see it before it executes"
    CLASS = "a class of the app's, which only describes the call"
    UNKNOWN = "anything else: a lambda under another name, a branch on the name, a library's function, a server's tool"


class _Found(NamedTuple):
    functions: list[CodeType]
    is_class: bool
    frameworks: frozenset[str]  # that have a tool object of that name


_ONLY_A_CLASS = _Found([], True, frozenset())
_FRAMES = {CoroutineType: "cr_frame", GeneratorType: "gi_frame", AsyncGeneratorType: "ag_frame"}
_MOST_TOOLS = 1000  # a longer list or dict is data
_CACHE = type(cache(len))
_key = object.__hash__  # of a class, whatever its metaclass does; `id` would call every audit hook
_known: list[dict[str, _Found]] = [{}]  # one dict, which is replaced when it is out of date
_class_names: set[str] = set()  # a worker's next try will ask for these too, so one search settles them all
_lock = threading.RLock()


def kinds_of(scope: Scope, names: Mapping[str, Any]) -> dict[str, Kind]:
    """Each name comes with the schema of its arguments, or None."""
    known = _known[0]
    if not all(name in known for name in names):
        with _lock:
            _watch_for_new_code()
            kept = _known[0]
            found, unsettled = _search({name for name in (*names, *_class_names) if name not in kept})
            classes = {name for name, each in found.items() if each == _ONLY_A_CLASS}
            _class_names.update(classes)
            found = {name: each for name, each in found.items() if name in names or name in classes}
            kept.update({name: each for name, each in found.items() if name not in unsettled})
            known = kept | found
    return {name: _kind(scope, name, schema, known[name]) for name, schema in names.items()}


def _kind(scope: Scope, name: str, schema: Any, found: _Found) -> Kind:
    is_listed = any(name in session.listed_tools for session in scope.sessions)
    is_function = any(can_take(code, schema) for code in found.functions)
    if is_function or found.frameworks & scope.frameworks or is_listed:
        return Kind.INTERCEPTED
    return Kind.CLASS if found.is_class else Kind.UNKNOWN


@cache
def _watch_for_new_code() -> None:
    """Python tells of each import, reload and `exec`."""

    def audit_hook(event: str, args: tuple[Any, ...]) -> None:
        if event == "exec" and isinstance(args[0], CodeType) and is_own(args[0].co_filename):
            _known[0] = {}

    library_folders()  # its first call may import a module, which must happen before the hook is in
    sys.addaudithook(audit_hook)


def _search(names: set[str]) -> tuple[dict[str, _Found], set[str]]:
    """Also gives the names of which a function without a hook may yet be made."""
    if not names:
        return {}, set()
    frames = [frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top)]
    by_type: dict[int, list[Any]] = {}
    lasting = list(_module_level_objects())
    for each in chain(_tracked_objects(), lasting):
        by_type.setdefault(_key(type(each)), []).append(each)
    frames += [getattr(each, name) for kind, name in _FRAMES.items() for each in by_type.get(_key(kind), ())]
    frames = [frame for frame in frames if frame and is_own_code(frame.f_code, frame.f_globals)]
    own = [each for each in by_type.get(_key(FunctionType), ()) if is_own_code(each.__code__, each.__globals__)]

    stale = {name for name in names for frame in frames if functions.may_define_unhooked(frame, [name], call_function)}
    inner = [code for each in own for code in functions.inner_code(each.__code__) if code.co_name in names]
    hooked, unsettled = _hook(own, names, set(map(id, lasting)))
    for each in by_type.get(_key(_CACHE), ()):
        if getattr(each, "__name__", None) in hooked:
            caches.add(each)
    modules = {each.__globals__.get("__name__") for each in own}
    kinds = (each for group in by_type.values() if issubclass(type(group[0]), type) for each in group)
    classes = {each.__name__ for each in kinds if each.__name__ in names and _is_own_class(each, modules)}
    tools = [(adapter.name, name) for adapter in adapters() for name in _tool_names(adapter, by_type)]
    found = {
        name: _Found(
            [
                *hooked.get(name, ()),
                *(code for code in inner if code.co_name == name and name not in stale and functions.can_hook(code)),
            ],
            name in classes,
            frozenset(framework for framework, tool in tools if tool == name),
        )
        for name in names
    }
    return found, stale | unsettled


def _hook(own: list[FunctionType], names: set[str], lasting: set[int]) -> tuple[dict[str, set[CodeType]], set[str]]:
    """The code of the functions that now have a hook, by name, and the names that must be looked for again."""
    hooked, unsettled = dict[str, set[CodeType]](), set[str]()
    for function in filterfalse(functions.is_rebuilt, own):
        code = functions.with_inner_hooks(function.__code__, names, call_function)
        if code is not function.__code__:  # another thread may have begun to run its old code
            unsettled.update(each.co_name for each in functions.inner_code(code))
        if (name := function.__name__) in names and functions.can_hook(code) and not _is_decorator(function):
            hooked.setdefault(name, set()).add(code)
            if not (code.co_qualname.endswith(name) or id(function) in lasting):  # each request may rename its own
                unsettled.add(name)
            code = functions.with_hook(code, name, call_function)
            remember(function)
        if code is not function.__code__:
            function.__code__ = code
    return hooked, unsettled


def _is_decorator(function: FunctionType) -> bool:
    """Whether it wraps a namesake of the app's. It is then middleware, and the call is judged behind it."""
    inner = inspect.unwrap(function)
    is_namesake = inner is not function and inspect.isfunction(inner) and inner.__name__ == function.__name__
    return is_namesake and is_own_code(inner.__code__, inner.__globals__) and functions.can_hook(inner.__code__)


def _tracked_objects() -> list[Any]:
    """Without tuples: to hold one that another thread is still building raises SystemError in that thread.

    So they are dropped within one call into C, during which no other thread runs.
    """
    objects, same = tee(chain.from_iterable(map(gc.get_objects, [None])))
    return list(compress(objects, map(operator.is_not, map(type, same), repeat(tuple))))


def _module_level_objects() -> Iterator[Any]:
    """The collector does not list what was there at `gc.freeze()`, which servers call before they fork."""
    spaces = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
    for space in (each for each in spaces if is_own(str(each.get("__file__") or "<"))):
        for value in [value for name, value in list(space.items()) if name != "__builtins__"]:
            members = list(vars(value).values()) if issubclass(type(value), type) else []
            if type(value) in (dict, list, tuple) and len(value) <= _MOST_TOOLS:
                members = list(value.values() if type(value) is dict else value)
            for each in (value, *members):
                yield each
                if type(each) in (FunctionType, staticmethod, classmethod):
                    yield inspect.unwrap(each)


def _is_own_class(kind: type, modules_with_own_code: set[Any]) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return kind.__module__ in modules_with_own_code or is_own(file or "<")


def _tool_names(adapter: Any, by_type: dict[int, list[Any]]) -> Iterator[str]:
    """An app may use a framework's tools without the framework, and then its adapter is not loaded."""
    module, _, name = adapter.tool_class.partition(":")
    base, bindings = getattr(sys.modules.get(module), name, None), sys.modules.get(f"{adapter.package}.bindings")
    if base is None or bindings is None:
        return
    for tool in (each for group in by_type.values() if base in type(group[0]).__mro__ for each in group):
        with suppress(AttributeError):  # it is half built
            yield from bindings.offered_names(tool)
