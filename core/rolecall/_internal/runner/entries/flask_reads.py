"""What a Flask view reads from its request, going by its code and by that of the app's functions which it calls."""

import ast
import inspect
from contextlib import suppress
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import Any

from pydantic import BaseModel

from rolecall._internal.intercept.declarations import signature_of
from rolecall._internal.runtime.own_code import is_own
from rolecall._internal.runtime.team_tools.detect import closure_of

# A part of the request, such as `json` or `args`, and then the keys into it. `*` is any item of a list.
Place = tuple[str, ...]

_REQUEST: Place = ()
_PARTS = {name: name for name in ("json", "form", "values", "args", "files", "headers", "data")}
_PARTS |= {"get_json": "json", "get_data": "data"}
_SAME_VALUE = ("to_dict", "copy", "strip", "lower", "decode")
_TYPES = {"int": "integer", "float": "number", "bool": "boolean"}
_MOST_DEPTH = 4  # of calls


@dataclass
class Read:
    is_indexed: bool = False  # with `[]`, which fails if the key is missing
    default: ast.expr | None = None
    kind: str | None = None  # its type, as JSON Schema names it
    compared_with: tuple[str, ...] = ()
    model: type[BaseModel] | None = None


class Reads:
    def __init__(self) -> None:
        self.places: dict[Place, Read] = {}
        self.source = ""
        self._results: dict[Any, Place | None] = {}

    def follow(self, function: Any, given: dict[str, Place] | None = None, depth: int = 0) -> Place | None:
        """Notes what the function reads, also behind decorators, and returns the place that its result comes from."""
        known = {}
        if inspect.ismethod(function):
            known["self"], function = function.__self__, function.__func__
        if type(function) is not FunctionType or depth > _MOST_DEPTH:
            return None
        key = function, frozenset((given or {}).items())
        if key in self._results:
            return self._results[key]
        self._results[key] = None
        walk = _Walk(self, function.__globals__ | closure_of(function) | known, dict(given or {}), depth)
        if is_own(function.__code__.co_filename) and (source := _source(function)):
            self.source += source
            with suppress(SyntaxError):  # a lambda comes with a part of the statement around it
                walk.place_of(ast.parse(f"if True:\n{source}" if source[0].isspace() else source))
        self._results[key] = self.follow(getattr(function, "__wrapped__", None), given, depth) or walk.result
        return self._results[key]

    def at(self, place: Place) -> Read:
        return self.places.setdefault(place, Read())


class _Walk:
    """Through one function, in the order of its code."""

    def __init__(self, reads: Reads, space: dict[str, Any], variables: dict[str, Place], depth: int) -> None:
        self._reads, self._space, self._variables, self._depth = reads, space, variables, depth
        self.result: Place | None = None

    def place_of(self, node: ast.AST) -> Place | None:
        """Where in the request the value comes from, if it does."""
        match node:
            case ast.Name(name) if name in self._variables:
                return self._variables[name]
            case ast.Name() | ast.Attribute() if self._is_request(node):
                return _REQUEST
            case ast.Attribute(holder, name):
                return self._part(name) if self.place_of(holder) == _REQUEST else None
            case ast.Subscript(holder, key, ast.Load()):
                self.place_of(key)
                return self._item(self.place_of(holder), key)
            case ast.Call():
                return self._call(node)
            case ast.BoolOp(values=options):
                places = [self.place_of(each) for each in options]
                if places[0] and places[0][1:] and places[-1] is None and isinstance(node.op, ast.Or):
                    self._reads.at(places[0]).default = options[-1]
                return next(filter(None, places), None)
            case ast.IfExp(test, body, otherwise):
                self.place_of(test)
                places = [self.place_of(body), self.place_of(otherwise)]
                return next(filter(None, places), None)
            case ast.Assign([target, *_], value) | ast.AnnAssign(target, value=value) if value:
                return self._assign(target, value)
            case ast.NamedExpr(target, value):
                return self._assign(target, value)
            case ast.For(ast.Name(name), items) | ast.comprehension(ast.Name(name), items):
                if (place := self.place_of(items)) and place[0] == "json" and place[1:]:
                    self._variables[name] = (*place, "*")
            case ast.ListComp(generators=loops) | ast.GeneratorExp(generators=loops):
                self.place_of(loops[0])
            case ast.Compare(ast.Constant(str(key)), [ast.In() | ast.NotIn()], [holder]):
                if (place := self.place_of(holder)) and not place[1:] and place != ("data",):
                    self._reads.at((*place, key))
            case ast.Compare(left, [ast.Eq() | ast.NotEq()], [ast.Constant(str(text))]):
                if place := self.place_of(left):
                    self._reads.at(place).compared_with += (text,)
            case ast.Return(ast.expr() as value):
                self.result = self.place_of(value) or self.result
                return None
        for child in ast.iter_child_nodes(node):
            self.place_of(child)
        return None

    def _assign(self, target: ast.expr, value: ast.expr) -> Place | None:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for pair in zip(target.elts, value.elts, strict=False):
                self._assign(*pair)
            return None
        if (place := self.place_of(value)) is not None and isinstance(target, ast.Name):
            self._variables.setdefault(target.id, place)
        return place

    def _part(self, name: str) -> Place | None:
        if name not in _PARTS:
            return None
        self._reads.at(place := (_PARTS[name],))
        return place

    def _item(self, holder: Place | None, key: ast.expr, is_indexed: bool = True) -> Place | None:
        name = key.value if isinstance(key, ast.Constant) else self._value_of(key)
        if not holder or (holder[1:] and holder[0] != "json"):
            return None
        if isinstance(name, str):
            self._reads.at((*holder, name)).is_indexed |= is_indexed
            return (*holder, name)
        return (*holder, "*") if type(name) is int or isinstance(key, ast.UnaryOp) else None

    def _call(self, call: ast.Call) -> Place | None:
        method = call.func.attr if isinstance(call.func, ast.Attribute) else None
        holder = self.place_of(call.func.value if isinstance(call.func, ast.Attribute) else call.func)
        arguments = [self.place_of(each) for each in call.args]
        named = {each.arg: self.place_of(each.value) for each in call.keywords}
        if method and holder is not None:
            return self._method(holder, method, call)
        first, name = next(iter([*arguments, *named.values()]), None), method or getattr(call.func, "id", "")
        if first == ("data",) and name == "loads":
            return self._part("json")
        if first and name in _TYPES:
            self._reads.at(first).kind = _TYPES[name]
        if first and name in ("dict", "str"):
            return first
        called = self._value_of(call.func)
        model: Any = called.__self__ if type(called) is MethodType else called
        if issubclass(type(model), type) and issubclass(model, BaseModel):
            if whole := (named.get(None) or (first if method else None)):
                self._reads.at(("json",) if whole == ("data",) else whole).model = model
            return None
        if type(called) not in (FunctionType, MethodType):
            return None
        given = dict(zip(signature_of(called).parameters, arguments, strict=False)) | named
        places = {key: place for key, place in given.items() if key and place is not None}
        return self._reads.follow(called, places, self._depth + 1)

    def _method(self, holder: Place, name: str, call: ast.Call) -> Place | None:
        if holder == _REQUEST:
            return self._part(name)
        if name not in ("get", "pop", "getlist") or not call.args:
            return holder if name in _SAME_VALUE else None
        if place := self._item(holder, call.args[0], is_indexed=False):
            read, options = self._reads.at(place), {each.arg: each.value for each in call.keywords}
            read.default = next(iter(call.args[1:]), options.get("default", read.default))
            read.kind = _TYPES.get(getattr(options.get("type"), "id", ""), read.kind)
        return place

    def _is_request(self, node: ast.expr) -> bool:
        from flask import request

        return self._value_of(node) is request or (isinstance(node, ast.Name) and node.id == "request")

    def _value_of(self, node: ast.expr) -> Any:
        """What a name stands for. Looking it up runs none of the app's code."""
        if isinstance(node, ast.Name):
            return self._space.get(node.id)
        if not isinstance(node, ast.Attribute) or (holder := self._value_of(node.value)) is None:
            return None
        found = inspect.getattr_static(holder, node.attr, None)
        is_on_class = issubclass(type(holder), type)
        if type(found) in (classmethod, staticmethod):
            return found.__get__(None, holder if is_on_class else type(holder))
        is_method = type(found) is FunctionType and not is_on_class and hasattr(type(holder), node.attr)
        return found.__get__(holder) if is_method else found


def _source(function: FunctionType) -> str:
    with suppress(OSError):
        return inspect.getsource(function.__code__)
    return ""
