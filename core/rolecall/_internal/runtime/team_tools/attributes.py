"""The values that an attribute, a global or an import may have, found without running any of the app's code."""

import inspect
import types
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from importlib.util import resolve_name
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from rolecall._internal.runtime.own_code import is_own_code
from rolecall._internal.runtime.team_tools.references import Import, names_in
from rolecall._internal.runtime.team_tools.unloaded import (
    LibraryName,
    SourceClass,
    SourceModule,
    Statement,
    find_module,
)

_DEEPEST_IMPORT = 6  # of names that one module imports from another
_LAZY_IMPORT = getattr(types, "LazyImportType", ())  # Python 3.15's
MISSING: Any = object()


def is_a(thing: Any, kind: Any) -> bool:
    """`isinstance` would ask a proxy for its `__class__`."""
    return issubclass(type(thing), kind)


def is_library_method(thing: Any) -> bool:
    function = thing.__func__ if is_a(thing, MethodType) else thing
    if is_a(function, FunctionType):
        return not is_own_code(function.__code__, function.__globals__)
    return is_a(function, type(dict.get)) or type(function).__module__.startswith("rolecall.")  # a patch of ours


def own_attributes(thing: Any) -> Mapping[str, Any]:
    with suppress(AttributeError):
        if type(inspect.getattr_static(thing, "__dict__", None)) in (GetSetDescriptorType, MemberDescriptorType):
            return object.__getattribute__(thing, "__dict__")  # type: ignore[no-any-return]
    return {}


def attribute_values(thing: Any, name: str) -> list[Any]:
    """Its possible values. A class stands in for its instances, and a property's getter for its value."""
    if is_a(thing, LibraryName):
        return [LibraryName(f"{thing.dotted}.{name}")]
    if is_a(thing, SourceClass):
        return list(thing.members.get(name, ()))
    if is_a(thing, SourceModule):
        return _member(thing, name)
    if is_a(thing, ModuleType):
        space = object.__getattribute__(thing, "__dict__")
        return global_values(space, name) if name in space else [find_module(f"{space.get('__name__')}.{name}")]
    value = inspect.getattr_static(thing, name, MISSING)
    if is_a(value, MemberDescriptorType) and not is_a(thing, type):  # a slot
        try:
            return [value.__get__(thing)]
        except (AttributeError, TypeError):
            return []
    if value is MISSING:
        tables = [] if name.startswith("__") else attribute_values(thing, "__pydantic_private__")
        return [table[name] for table in tables if type(table) is dict and name in table]
    kinds = (thing if is_a(thing, type) else type(thing)).__mro__
    return [bound(value, thing) if any(vars(kind).get(name) is value for kind in kinds) else value]


def global_values(space: dict[str, Any], name: str, depth: int = 0) -> list[Any]:
    """Its possible values. A `lazy import` that is still pending is followed, and not carried out."""
    value = space.get(name)
    if not is_a(value, _LAZY_IMPORT):
        return [value]
    if depth > _DEEPEST_IMPORT:  # as with `lazy from . import x` in a package
        return [find_module(_lazy_target(value))]
    module, _, last = _lazy_target(value).rpartition(".")
    found = [find_module(name)] if name == module.partition(".")[0] else []  # `lazy import a.b` binds `a`
    if not module:
        return [find_module(last)]
    return found + imported_values(Import(module, (last,)), space, depth + 1)


def _lazy_target(pending: Any) -> str:
    """The dotted name, which only its `repr` tells."""
    return repr(pending).split("'")[1]


def bound(value: Any, owner: Any) -> Any:
    if is_a(value, staticmethod):
        return value.__func__
    for kind, function in ((classmethod, "__func__"), (property, "fget"), (cached_property, "func")):
        if is_a(value, kind):
            value = getattr(value, function)
            if kind is not classmethod and is_library_method(value):
                return None  # its value is not known
    is_method = is_a(value, FunctionType) or _is_wrapper(value)
    return MethodType(value, owner) if is_method and owner is not None else value


def _is_wrapper(value: Any) -> bool:
    return callable(value) and not is_a(value, type) and inspect.getattr_static(value, "__wrapped__", None) is not None


def _member(module: SourceModule, name: str, depth: int = 0) -> list[Any]:
    found: list[Any] = []
    for value in module.members.get(name, ()):
        imported = names_in(value.code).imports.get(name) if isinstance(value, Statement) else None
        if imported:
            found += imported_values(imported, module, depth + 1)
        else:
            found.append(value)
    return found or [find_module(f"{module.name}.{name}")]


def imported_values(what: Import, space: dict[str, Any] | SourceModule, depth: int = 0) -> list[Any]:
    try:
        name = resolve_name(what.module, space.package if isinstance(space, SourceModule) else space.get("__package__"))
    except ImportError:
        return []
    module = find_module(name)
    if not what.attributes:
        return [module]
    if is_a(module, ModuleType) and what.attributes[0] in own_attributes(module):
        return global_values(object.__getattribute__(module, "__dict__"), what.attributes[0], depth)
    if not is_a(module, SourceModule):
        return attribute_values(module, what.attributes[0])
    if depth > _DEEPEST_IMPORT:  # as with `from . import x` in a package, which would else look for `x` for ever
        return [find_module(f"{name}.{what.attributes[0]}")]
    return _member(module, what.attributes[0], depth)
