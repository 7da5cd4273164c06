"""Tells from a tool's code whether it starts a team or an agent. Nothing of the app's is called or imported.

A reference such as `self.desk.team.run` is followed through the objects that are there now, and into the app's own
functions. Where that ends early, the two halves are kept apart: the objects that the code passes on, calls or indexes,
and the attributes that it takes from values that we cannot know. Each such attribute is then tried on each such object.
A team is started if one of its starting methods is taken from it, or from its class, in either way.
"""

import builtins
import inspect
import types
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, lru_cache, partial
from importlib.util import resolve_name
from itertools import islice
from types import CodeType, FunctionType, GetSetDescriptorType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

from rolecall._internal.intercept.functions import without_hook
from rolecall._internal.runtime.adapters import MODEL_LIBRARIES, adapters
from rolecall._internal.runtime.own_code import is_own_code
from rolecall._internal.runtime.team_tools.references import Import, names_in
from rolecall._internal.runtime.team_tools.unloaded import (
    LibraryName,
    SourceClass,
    SourceModule,
    Statement,
    find_module,
)

_DEEPEST_CALL = 6  # of the app's functions, below the tool's own
_MOST_ITEMS = 100  # that are looked at in one list or dict
_MOST_STEPS = 20_000
_DATA = (str, bytes, int, float, bool, type(None))
_FROZEN_DICT: Any = getattr(builtins, "frozendict", dict)  # Python 3.15's
_CONTAINERS = (dict, _FROZEN_DICT, list, tuple, set, frozenset)
_LAZY_IMPORT = getattr(types, "LazyImportType", ())  # Python 3.15's
# The names by which the providers' SDKs are asked for a reply.
_ASKING = {"chat", "responses", "messages", "generate_content", "generate", "completion", "acompletion", "converse"}
_ASKING |= {"invoke", "ainvoke"}
_MISSING: Any = object()
_adapters = cache(adapters)


class _Use(NamedTuple):
    thing: Any
    attributes: tuple[str, ...]
    depth: int
    is_guess: bool = False  # the attribute was taken from some unknown value, which may be this thing


def starts_team(tool: Any, or_asks_model: bool = False) -> bool:
    """`tool` is a framework's tool, a function, a method or a partial. With no framework, an agent is any request."""
    return _Reader(or_asks_model).finds_start([tool]) is True


def team_tool_names(tools: Mapping[str, Any]) -> list[str]:
    """Tools share much of their code, and most start no team, so all are first read together."""
    if len(tools) > 1 and _Reader().finds_start(tools.values()) is False:
        return []
    return [name for name, tool in tools.items() if starts_team(tool)]


class _Reader:
    def __init__(self, or_asks_model: bool = False) -> None:
        self._or_asks_model = or_asks_model
        self._queue = deque[_Use]()
        self._passed_on: dict[Any, _Use] = {}
        # Both are by an attribute's name, so that it is tried only on the objects that have it.
        self._loose_attributes = defaultdict[str, dict[tuple[str, ...], None]](dict)
        self._owners = defaultdict[str, list[_Use]](list)
        self._packages: list[_Use] = []  # any name may be a module in one

    def finds_start(self, tools: Iterable[Any]) -> bool | None:
        """None if there is too much to read."""
        self._add(tools, 0)
        for _ in range(_MOST_STEPS):
            if not self._queue:
                return False
            use = self._queue.popleft()
            with suppress(AttributeError, TypeError, RuntimeError):  # an odd class, or a dict that a thread is changing
                if not use.attributes:
                    self._pass_on(use)
                elif use.attributes[0] in _starting_methods(use.thing) or (self._or_asks_model and _asks_model(use)):
                    return True
                elif not (use.is_guess and _is(use.thing, LibraryName)):  # which has every attribute
                    self._take_attribute(use)
        return None

    def _add(self, things: Iterable[Any], depth: int, attributes: tuple[str, ...] = ()) -> None:
        self._queue += (_Use(each, attributes, depth) for each in things if type(each) not in _DATA)

    def _take_attribute(self, use: _Use) -> None:
        thing, name, rest = use.thing, use.attributes[0], use.attributes[1:]
        if _is(thing, Statement):  # its value is not known, only what it is made of
            self._add([thing], use.depth)
            self._add_loose(use.attributes)
            return
        values = _attribute(thing, name)
        self._add(values, use.depth, rest)
        if any(_is(each, MethodType) for each in values) and rest:  # a property, whose value is not known
            self._add(values, use.depth)
            self._add_loose(rest)
        if use.is_guess:
            return
        if not values or any(each is None for each in values):  # it is set later
            self._add_loose(rest)
        # A library's method may hand back its object, or a part of it, as `graph.with_config` and `dict.get` do.
        if not _is(thing, ModuleType) and any(map(_is_library_method, values)):
            self._add([thing], use.depth)

    def _add_loose(self, attributes: tuple[str, ...]) -> None:
        if attributes and attributes not in self._loose_attributes[attributes[0]]:
            self._loose_attributes[attributes[0]][attributes] = None
            self._add_loose(attributes[1:])
            owners = (*self._owners[attributes[0]], *self._packages)
            self._queue += (each._replace(attributes=attributes, is_guess=True) for each in owners)

    def _add_owner(self, use: _Use) -> None:
        names: Iterable[str] = self._loose_attributes
        if _is_package(use.thing):
            self._packages.append(use)
        else:
            names = _attribute_names(use.thing)
            for name in names:
                self._owners[name].append(use)
        loose = (each for name in names for each in self._loose_attributes.get(name, ()))
        self._queue += (use._replace(attributes=each, is_guess=True) for each in loose)

    def _pass_on(self, use: _Use) -> None:
        thing = use.thing
        key = (id(thing.__func__), id(thing.__self__)) if _is(thing, MethodType) else id(thing)
        if key in self._passed_on:
            return
        self._passed_on[key] = use
        self._add_owner(use)
        if _is(thing, MethodType) and _is_library_method(thing):  # as `graph.invoke`, or the `_run` of a library's tool
            self._add([thing.__self__], use.depth)
            self._queue.append(_Use(thing.__self__, (thing.__func__.__name__,), use.depth, is_guess=True))
        if _is(thing, Statement):
            self._read(thing.code, thing.module, {}, use.depth)
        elif _is(thing, FunctionType):
            self._read_function(thing, _MISSING, use.depth)
        elif _is(thing, MethodType) and _is(thing.__func__, FunctionType):
            self._read_function(thing.__func__, thing.__self__, use.depth)
        else:
            self._add(_parts(thing), use.depth)

    def _read_function(self, function: FunctionType, owner: Any, depth: int) -> None:
        known = closure_of(function)
        held: list[Any] = [vars(function).get("__wrapped__"), *known.values()]
        wrapped = [each for each in held if _is(each, FunctionType)]
        if owner is not _MISSING:  # a decorator passes `self` on
            self._add(
                (MethodType(each, owner) for each in wrapped if each.__code__.co_varnames[:1] == ("self",)), depth
            )
        if not is_own_code(function.__code__, function.__globals__):
            self._add((each for each in wrapped if is_own_code(each.__code__, each.__globals__)), depth)
            return
        code = without_hook(function.__code__)
        parameters = code.co_varnames[: code.co_argcount]
        known |= dict(zip(parameters[::-1], (function.__defaults__ or ())[::-1], strict=False))
        known |= function.__kwdefaults__ or {}
        if parameters and owner is not _MISSING:
            known[parameters[0]] = owner
        self._read(code, function.__globals__, known, depth)

    def _read(self, code: CodeType, space: dict[str, Any] | SourceModule, known: dict[str, Any], depth: int) -> None:
        if depth > _DEEPEST_CALL:
            return
        names = names_in(code)
        for origin, name, attributes in names.references:
            if name in names.imports:
                values = _imported(names.imports[name], space)
            elif origin != "global":
                values = [known.get(name)]
            else:
                values = _attribute(space, name) if isinstance(space, SourceModule) else _global(space, name)
            if all(each is None for each in values):
                self._add_loose(attributes)
            self._add(values, depth + 1, attributes)


def _is(thing: Any, kind: Any) -> bool:
    """`isinstance` would ask a proxy for its `__class__`."""
    return issubclass(type(thing), kind)


def _is_library_method(thing: Any) -> bool:
    function = thing.__func__ if _is(thing, MethodType) else thing
    if _is(function, FunctionType):
        return not is_own_code(function.__code__, function.__globals__)
    return _is(function, type(dict.get)) or type(function).__module__.startswith("rolecall.")  # a patch of ours


def _qualified_names(thing: Any) -> list[tuple[str, str]]:
    """The module and the name of a function, or of each class that a thing is or belongs to."""
    thing = thing.__func__ if _is(thing, MethodType) else thing
    if _is(thing, LibraryName):
        return [(thing.dotted, thing.dotted.rpartition(".")[2])]
    if _is(thing, FunctionType):
        return [(str(thing.__module__), thing.__name__)]
    return [(str(kind.__module__), kind.__name__) for kind in (thing if _is(thing, type) else type(thing)).__mro__]


def _asks_model(use: _Use) -> bool:
    modules = [use.thing.__name__] if _is(use.thing, ModuleType) else [name for name, _ in _qualified_names(use.thing)]
    return any(each.startswith(MODEL_LIBRARIES) for each in modules) and not _ASKING.isdisjoint(use.attributes)


def _starting_methods(thing: Any) -> list[str]:
    """None unless it is a team or an agent, or makes one."""
    return _starting_methods_of(tuple(_qualified_names(thing)))


@lru_cache(maxsize=4096)
def _starting_methods_of(names: tuple[tuple[str, str], ...]) -> list[str]:
    return [
        method
        for adapter in _adapters()
        if any(name in adapter.team_makers and module.startswith(adapter.modules) for module, name in names)
        for method in adapter.starting_methods
    ]


def _parts(thing: Any) -> Iterator[Any]:
    """What may run when the thing is called, or may be taken out of it."""
    if _is(thing, partial):
        yield from (thing.func, *thing.args, *thing.keywords.values())
    elif _is(thing, MethodType):  # of a wrapper that is no function
        yield from (_bound(each, thing.__self__) for each in _attribute(thing.__func__, "__wrapped__"))
    elif _is(thing, dict):
        yield from list(islice(dict.values(thing), _MOST_ITEMS))
    elif _is(thing, _FROZEN_DICT):
        yield from list(islice(_FROZEN_DICT.values(thing), _MOST_ITEMS))
    elif type(thing) in (list, tuple, set, frozenset):
        yield from list(islice(thing, _MOST_ITEMS))
    elif _is(thing, SourceClass):
        yield from (thing.bases, *thing.members.get("__init__", ()))
    elif not _is(thing, ModuleType | SourceModule | LibraryName):
        names = ["__init__", "__post_init__", "model_post_init"] if _is(thing, type) else []
        kinds = _qualified_names(thing)
        for adapter in _adapters():
            name = adapter.tool_class.partition(":")[2]
            if any(each == name and module.startswith(adapter.modules) for module, each in kinds):
                names += adapter.tool_functions
        yield from (value for name in (*names, "__call__", "__wrapped__") for value in _attribute(thing, name))


def _is_package(thing: Any) -> bool:
    return _is(thing, SourceModule) or (_is(thing, ModuleType) and "__path__" in _own_attributes(thing))


def _own_attributes(thing: Any) -> Mapping[str, Any]:
    with suppress(AttributeError):
        if type(inspect.getattr_static(thing, "__dict__", None)) in (GetSetDescriptorType, MemberDescriptorType):
            return object.__getattribute__(thing, "__dict__")  # type: ignore[no-any-return]
    return {}


def _attribute_names(thing: Any) -> Iterable[str]:
    """Those that may lead somewhere."""
    if _is(thing, SourceClass):
        return thing.members  # type: ignore[no-any-return]
    names = dict.fromkeys(_starting_methods(thing))
    if _is(thing, FunctionType):
        names.update(vars(thing))
    elif not (_is(thing, LibraryName | Statement | MethodType) or type(thing) in _CONTAINERS):
        kinds = (thing if _is(thing, type) else type(thing)).__mro__
        private = [table for table in _attribute(thing, "__pydantic_private__") if type(table) is dict]
        for table in (_own_attributes(thing), *private, *map(vars, kinds[:-1])):
            names.update(table)
    return names


def _attribute(thing: Any, name: str) -> list[Any]:
    """Its possible values. A class stands in for its instances, and a property's getter for its value."""
    if _is(thing, LibraryName):
        return [LibraryName(f"{thing.dotted}.{name}")]
    if _is(thing, SourceClass):
        return list(thing.members.get(name, ()))
    if _is(thing, SourceModule):
        return _member(thing, name)
    if _is(thing, ModuleType):
        space = object.__getattribute__(thing, "__dict__")
        return _global(space, name) if name in space else [find_module(f"{space.get('__name__')}.{name}")]
    value = inspect.getattr_static(thing, name, _MISSING)
    if _is(value, MemberDescriptorType) and not _is(thing, type):  # a slot
        try:
            return [value.__get__(thing)]
        except (AttributeError, TypeError):
            return []
    if value is _MISSING:
        tables = [] if name.startswith("__") else _attribute(thing, "__pydantic_private__")
        return [table[name] for table in tables if type(table) is dict and name in table]
    kinds = (thing if _is(thing, type) else type(thing)).__mro__
    return [_bound(value, thing) if any(vars(kind).get(name) is value for kind in kinds) else value]


def _global(space: dict[str, Any], name: str, depth: int = 0) -> list[Any]:
    """Its possible values. A `lazy import` that is still pending is followed, and not carried out."""
    value = space.get(name)
    if not _is(value, _LAZY_IMPORT):
        return [value]
    if depth > _DEEPEST_CALL:  # as with `lazy from . import x` in a package
        return [find_module(_lazy_target(value))]
    module, _, last = _lazy_target(value).rpartition(".")
    found = [find_module(name)] if name == module.partition(".")[0] else []  # `lazy import a.b` binds `a`
    if not module:
        return [find_module(last)]
    return found + _imported(Import(module, (last,)), space, depth + 1)


def _lazy_target(pending: Any) -> str:
    """The dotted name, which only its `repr` tells."""
    return repr(pending).split("'")[1]


def _bound(value: Any, owner: Any) -> Any:
    if _is(value, staticmethod):
        return value.__func__
    for kind, function in ((classmethod, "__func__"), (property, "fget"), (cached_property, "func")):
        if _is(value, kind):
            value = getattr(value, function)
            if kind is not classmethod and _is_library_method(value):
                return None  # its value is not known
    is_method = _is(value, FunctionType) or _is_wrapper(value)
    return MethodType(value, owner) if is_method and owner is not None else value


def _is_wrapper(value: Any) -> bool:
    return callable(value) and not _is(value, type) and inspect.getattr_static(value, "__wrapped__", None) is not None


def _member(module: SourceModule, name: str, depth: int = 0) -> list[Any]:
    found: list[Any] = []
    for value in module.members.get(name, ()):
        imported = names_in(value.code).imports.get(name) if isinstance(value, Statement) else None
        found += _imported(imported, module, depth + 1) if imported else [value]
    return found or [find_module(f"{module.name}.{name}")]


def _imported(what: Import, space: dict[str, Any] | SourceModule, depth: int = 0) -> list[Any]:
    try:
        name = resolve_name(what.module, space.package if isinstance(space, SourceModule) else space.get("__package__"))
    except ImportError:
        return []
    module = find_module(name)
    if not what.attributes:
        return [module]
    if _is(module, ModuleType) and what.attributes[0] in _own_attributes(module):
        return _global(object.__getattribute__(module, "__dict__"), what.attributes[0], depth)
    if not _is(module, SourceModule):
        return _attribute(module, what.attributes[0])
    if depth > _DEEPEST_CALL:  # as with `from . import x` in a package, which would else look for `x` for ever
        return [find_module(f"{name}.{what.attributes[0]}")]
    return _member(module, what.attributes[0], depth)


def closure_of(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is not set yet
            found[name] = cell.cell_contents
    return found
