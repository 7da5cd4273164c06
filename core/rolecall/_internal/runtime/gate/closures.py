"""The plain values that a gate's work holds in its closure, and in those of the functions that it holds.

They say whose request it is as much as arguments do. All else that a closure holds, such as a client, an agent or the
service itself, has state that changes from one request to the next, and is only searched for functions. So are the
closures of libraries.
"""

import builtins
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any
from uuid import UUID

from pydantic import RootModel

from rolecall._internal.runtime.gate.arguments import digest, record_fields
from rolecall._internal.runtime.own_code import library_folders
from rolecall._internal.runtime.team_tools.detect import closure_of
from rolecall._internal.values import plain

_SCALARS = (type(None), str, bytes, Number, Enum, UUID, PurePath, date, time, timedelta)
_MAPPINGS: tuple[type[Any], ...] = (dict, MappingProxyType, getattr(builtins, "frozendict", dict))  # Python 3.15's
_DECLARED_FIELDS = ("__dataclass_fields__", "__pydantic_fields__")
_MAX_DEPTH = 40


def closure_fingerprints(work: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, str]:
    """For each variable, by a path such as `issue_refund.account`: two digests, as for an argument."""
    while isinstance(work, partial):  # what it adds is among the arguments
        work = work.func
    whole, given = (_Variables(work, whole).of(arguments) for whole in (True, False))
    return {path: f"{digest(data)} {digest(given.get(path))}" for path, data in whole.items()}


def changed_variables(before: list[dict[str, str]], now: dict[str, str]) -> list[str]:
    """The work may change a value itself, so it may be as at first, or as an earlier attempt left it."""
    if not before:
        return []
    return [
        path
        for path in before[0]
        if path in now and not any(set(each.get(path, "").split()) & set(now[path].split()) for each in before)
    ]


class _Variables:
    def __init__(self, work: Callable[..., Any], whole: bool) -> None:
        self._work, self._whole = work, whole
        # The app may be installed among its libraries.
        self._package = (work.__module__ or "").partition(".")[0] if type(work) is FunctionType else None
        self._found: dict[str, Any] = {}
        self._searched: dict[int, Any] = {}  # they are kept, so that no id is used again

    def of(self, arguments: dict[str, Any]) -> dict[str, Any]:
        self._data(self._work, (), ())
        for name, value in arguments.items():
            self._data(value, (name,), ())
        return self._found

    def _data(self, value: Any, path: tuple[str, ...], within: tuple[int, ...]) -> Any:
        """The value as JSON, with a mark in place of all that is not plain."""
        kind = type(value)  # `isinstance` would wake a lazy proxy
        if issubclass(kind, _SCALARS):
            return plain(value)
        if id(value) in within or len(within) >= _MAX_DEPTH:
            return "(not plain)"
        within = (*within, id(value))
        if issubclass(kind, set | frozenset):
            return plain({each for each in list(value) if issubclass(type(each), _SCALARS)})
        if (items := self._items(value)) is not None:
            return {name: self._data(item, (*path, name), within) for name, item in items}
        if id(value) not in self._searched:
            self._searched[id(value)] = value
            is_compared = self._is_own_function(value)
            for name, held in _held_by(value):
                data = self._data(held, (*path, name), within)
                if is_compared:
                    self._found[".".join((*path, name))] = data
        return "(not plain)"

    def _items(self, value: Any) -> list[tuple[str, Any]] | None:
        """Of a container, or of a record of the app's own. Each is copied first, since other requests may share it."""
        kind = type(value)
        if issubclass(kind, list | tuple):
            return [(str(index), item) for index, item in enumerate(list(value))]
        if issubclass(kind, _MAPPINGS):
            return [(str(key), item) for key, item in list(value.items()) if issubclass(type(key), (*_SCALARS, tuple))]
        if kind.__module__ == "string.templatelib" and kind.__name__ == "Template":  # a t-string
            return [("strings", value.strings), ("values", value.values)]
        if kind is SimpleNamespace:
            return list(vars(value).items())
        fields = record_fields(value, self._whole) if self._is_own_record(kind) else None
        return None if fields is None else list(fields.items())

    def _is_own_record(self, kind: type) -> bool:
        """A dataclass or a pydantic model. A framework's agents and tools are such too, and so are their subclasses."""
        if hasattr(kind, "__mapper__"):  # a row of SQLAlchemy's, whose fields come and go with its session
            return False
        records = [each for each in kind.__mro__ if any(map(vars(each).get, _DECLARED_FIELDS))]
        return bool(records) and all(
            self._is_own(each.__module__) or each.__module__ == RootModel.__module__ for each in records
        )

    def _is_own_function(self, value: Any) -> bool:
        if issubclass(type(value), partial):
            return self._is_own_function(value.func)
        if type(value) is MethodType:
            return self._is_own_function(value.__func__)
        return type(value) is FunctionType and self._is_own(value.__globals__.get("__name__", ""))

    def _is_own(self, module: str) -> bool:
        file = getattr(sys.modules.get(module), "__file__", None) or ""
        return module.partition(".")[0] == self._package or not file.startswith(library_folders())


def _held_by(value: Any) -> Iterator[tuple[str, Any]]:
    kind = type(value)
    if kind is FunctionType:
        code = value.__code__
        yield from closure_of(value).items()
        if "<" in code.co_qualname:  # a lambda or a nested function, as in `lambda account=account: ...`
            yield from zip(
                reversed(code.co_varnames[: code.co_argcount]), reversed(value.__defaults__ or ()), strict=False
            )
            yield from (value.__kwdefaults__ or {}).items()
        if wrapped := vars(value).get("__wrapped__"):  # a library may hold it where nothing else shows it
            yield "wrapped", wrapped
    elif kind is MethodType:
        yield from (("self", value.__self__), ("function", value.__func__))
    elif issubclass(kind, partial):
        yield from (("function", value.func), ("arguments", value.args), *value.keywords.items())
    elif not issubclass(kind, type | ModuleType):  # such as a framework's tool, around a function
        with suppress(AttributeError):
            attributes = list(object.__getattribute__(value, "__dict__").items())
            yield from ((name, each) for name, each in attributes if callable(each))
