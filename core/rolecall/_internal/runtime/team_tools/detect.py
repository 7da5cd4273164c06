"""Tells from a tool's code whether it starts a team or an agent. Nothing of the app's is called or imported.

A reference such as `self.desk.team.run` is followed through the objects that are there now, and into the app's own
functions. Where that ends early, the two halves are kept apart: the objects that the code passes on, calls or indexes,
and the attributes that it takes from values that we cannot know. Each such attribute is then tried on each such object.
A team is started if one of its starting methods is taken from it, or from its class, in either way.
"""

import builtins
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from rolecall._internal.intercept.functions import without_hook
from rolecall._internal.runtime.adapters import adapters, is_of_model_library
from rolecall._internal.runtime.own_code import is_own_code
from rolecall._internal.runtime.team_tools.attributes import (
    MISSING,
    attribute_values,
    bound,
    global_values,
    imported_values,
    is_a,
    is_library_method,
    own_attributes,
)
from rolecall._internal.runtime.team_tools.references import names_in
from rolecall._internal.runtime.team_tools.unloaded import (
    LibraryName,
    SourceClass,
    SourceModule,
    Statement,
)

_DEEPEST_CALL = 6  # of the app's functions, below the tool's own
_MOST_ITEMS = 100  # that are looked at in one list or dict
_MOST_STEPS = 20_000
_DATA = (str, bytes, int, float, bool, type(None))
_FROZEN_DICT: Any = getattr(builtins, "frozendict", dict)  # Python 3.15's
_CONTAINERS = (dict, _FROZEN_DICT, list, tuple, set, frozenset)
# The names by which the providers' SDKs are asked for a reply.
_ASKING = {"chat", "responses", "messages", "generate_content", "generate", "completion", "acompletion", "converse"}
_ASKING |= {"invoke", "ainvoke"}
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
                elif not (use.is_guess and is_a(use.thing, LibraryName)):  # which has every attribute
                    self._take_attribute(use)
        return None

    def _add(self, things: Iterable[Any], depth: int, attributes: tuple[str, ...] = ()) -> None:
        self._queue += (_Use(each, attributes, depth) for each in things if type(each) not in _DATA)

    def _take_attribute(self, use: _Use) -> None:
        thing, name, rest = use.thing, use.attributes[0], use.attributes[1:]
        if is_a(thing, Statement):  # its value is not known, only what it is made of
            self._add([thing], use.depth)
            self._add_loose(use.attributes)
            return
        values = attribute_values(thing, name)
        self._add(values, use.depth, rest)
        if any(is_a(each, MethodType) for each in values) and rest:  # a property, whose value is not known
            self._add(values, use.depth)
            self._add_loose(rest)
        if use.is_guess:
            return
        if not values or any(each is None for each in values):  # it is set later
            self._add_loose(rest)
        # A library's method may hand back its object, or a part of it, as `graph.with_config` and `dict.get` do.
        if not is_a(thing, ModuleType) and any(map(is_library_method, values)):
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
        key = (id(thing.__func__), id(thing.__self__)) if is_a(thing, MethodType) else id(thing)
        if key in self._passed_on:
            return
        self._passed_on[key] = use
        self._add_owner(use)
        if is_a(thing, MethodType) and is_library_method(thing):  # as `graph.invoke`, or the `_run` of a library's tool
            self._add([thing.__self__], use.depth)
            self._queue.append(_Use(thing.__self__, (thing.__func__.__name__,), use.depth, is_guess=True))
        if is_a(thing, Statement):
            self._read(thing.code, thing.module, {}, use.depth)
        elif is_a(thing, FunctionType):
            self._read_function(thing, MISSING, use.depth)
        elif is_a(thing, MethodType) and is_a(thing.__func__, FunctionType):
            self._read_function(thing.__func__, thing.__self__, use.depth)
        else:
            self._add(_parts(thing), use.depth)

    def _read_function(self, function: FunctionType, owner: Any, depth: int) -> None:
        known = closure_of(function)
        held: list[Any] = [vars(function).get("__wrapped__"), *known.values()]
        wrapped = [each for each in held if is_a(each, FunctionType)]
        if owner is not MISSING:  # a decorator passes `self` on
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
        if parameters and owner is not MISSING:
            known[parameters[0]] = owner
        self._read(code, function.__globals__, known, depth)

    def _read(self, code: CodeType, space: dict[str, Any] | SourceModule, known: dict[str, Any], depth: int) -> None:
        if depth > _DEEPEST_CALL:
            return
        names = names_in(code)
        for origin, name, attributes in names.references:
            if name in names.imports:
                values = imported_values(names.imports[name], space)
            elif origin != "global":
                values = [known.get(name)]
            else:
                values = (
                    attribute_values(space, name) if isinstance(space, SourceModule) else global_values(space, name)
                )
            if all(each is None for each in values):
                self._add_loose(attributes)
            self._add(values, depth + 1, attributes)


def _qualified_names(thing: Any) -> list[tuple[str, str]]:
    """The module and the name of a function, or of each class that a thing is or belongs to."""
    thing = thing.__func__ if is_a(thing, MethodType) else thing
    if is_a(thing, LibraryName):
        return [(thing.dotted, thing.dotted.rpartition(".")[2])]
    if is_a(thing, FunctionType):
        return [(str(thing.__module__), thing.__name__)]
    return [(str(kind.__module__), kind.__name__) for kind in (thing if is_a(thing, type) else type(thing)).__mro__]


def _asks_model(use: _Use) -> bool:
    modules = [use.thing.__name__] if is_a(use.thing, ModuleType) else [name for name, _ in _qualified_names(use.thing)]
    return any(map(is_of_model_library, modules)) and not _ASKING.isdisjoint(use.attributes)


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
    if is_a(thing, partial):
        yield from (thing.func, *thing.args, *thing.keywords.values())
    elif is_a(thing, MethodType):  # of a wrapper that is no function
        yield from (bound(each, thing.__self__) for each in attribute_values(thing.__func__, "__wrapped__"))
    elif is_a(thing, dict):
        yield from list(islice(dict.values(thing), _MOST_ITEMS))
    elif is_a(thing, _FROZEN_DICT):
        yield from list(islice(_FROZEN_DICT.values(thing), _MOST_ITEMS))
    elif type(thing) in (list, tuple, set, frozenset):
        yield from list(islice(thing, _MOST_ITEMS))
    elif is_a(thing, SourceClass):
        yield from (thing.bases, *thing.members.get("__init__", ()))
    elif not is_a(thing, ModuleType | SourceModule | LibraryName):
        names = ["__init__", "__post_init__", "model_post_init"] if is_a(thing, type) else []
        kinds = _qualified_names(thing)
        for adapter in _adapters():
            name = adapter.tool_class.partition(":")[2]
            if any(each == name and module.startswith(adapter.modules) for module, each in kinds):
                names += adapter.tool_functions
        yield from (value for name in (*names, "__call__", "__wrapped__") for value in attribute_values(thing, name))


def _is_package(thing: Any) -> bool:
    return is_a(thing, SourceModule) or (is_a(thing, ModuleType) and "__path__" in own_attributes(thing))


def _attribute_names(thing: Any) -> Iterable[str]:
    """Those that may lead somewhere."""
    if is_a(thing, SourceClass):
        return thing.members  # type: ignore[no-any-return]
    names = dict.fromkeys(_starting_methods(thing))
    if is_a(thing, FunctionType):
        names.update(vars(thing))
    elif not (is_a(thing, LibraryName | Statement | MethodType) or type(thing) in _CONTAINERS):
        kinds = (thing if is_a(thing, type) else type(thing)).__mro__
        private = [table for table in attribute_values(thing, "__pydantic_private__") if type(table) is dict]
        for table in (own_attributes(thing), *private, *map(vars, kinds[:-1])):
            names.update(table)
    return names


def closure_of(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is not set yet
            found[name] = cell.cell_contents
    return found
