"""A Flask app's routes. They declare no schema, so each gets one from what its view reads."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from rolecall._internal.runner.entries.fields import purpose_of
from rolecall._internal.runner.entries.flask_reads import Place, Read, Reads
from rolecall._internal.runner.entries.routes import KINDS_OF_MESSAGE, Route, kind_of_message, request_schema
from rolecall._internal.samples import schema_of

_VARIABLE = re.compile(r"<(?:(\w+)(?:\((.*?)\))?:)?(\w+)>")  # in a rule: its converter, that one's arguments, its name
_CONVERTERS = {"int": {"type": "integer"}, "float": {"const": "1.0"}, "uuid": {"type": "string", "format": "uuid"}}
_TYPES = {bool: "boolean", int: "integer", float: "number"}
_FORM = "application/x-www-form-urlencoded"
_MESSAGE = {"properties": {"role": {"const": "user"}, "content": {"type": "string"}}, "required": ["role", "content"]}


def routes_of(app: Any) -> Iterator[Route]:
    for rule in app.url_map.iter_rules():
        view = app.view_functions.get(rule.endpoint)
        if view is None or str(rule.endpoint).rpartition(".")[2] == "static" or getattr(rule, "websocket", False):
            continue
        for method in ("POST", "GET"):
            if rule.methods is None or method in rule.methods:
                yield _route(app, rule, view, method)


def _route(app: Any, rule: Any, view: Any, method: str) -> Route:
    reads = Reads()
    if kind := getattr(view, "view_class", None):
        view = getattr(kind, method.lower(), kind.dispatch_request)
    reads.follow(view)
    for blueprint, hooks in app.before_request_funcs.items():
        for hook in hooks:
            if blueprint is None or str(rule.endpoint).startswith(f"{blueprint}."):
                reads.follow(hook)
    media_type, body = _body(reads) if method == "POST" else ("", None)
    parameters = [*_in_path(rule.rule), *_parameters(reads, method, has_body=body is not None)]
    schema = request_schema(parameters, body)
    models = (schema_of(read.model) for read in reads.places.values() if read.model)
    schema["$defs"] = {name: each for model in models for name, each in model.get("$defs", {}).items()}
    return Route(method, _VARIABLE.sub(r"{\3}", rule.rule), schema, media_type, reads.source, [])


def _in_path(rule: str) -> Iterator[dict[str, Any]]:
    for converter, arguments, name in _VARIABLE.findall(rule):
        schema = {"enum": re.findall(r"[\w.-]+", arguments)} if converter == "any" else _CONVERTERS.get(converter, {})
        yield {"name": name, "in": "path", "required": True, "schema": schema}


def _parameters(reads: Reads, method: str, has_body: bool) -> Iterator[dict[str, Any]]:
    for place, read in reads.places.items():
        if len(place) != 2:
            continue
        part, name = place
        if part == "args" or (part == "values" and method == "GET"):
            is_required = read.is_indexed or not (has_body or _has_default(read))
            yield {"name": name, "in": "query", "required": is_required, "schema": _schema(reads, place)}
        elif part == "headers" and purpose_of(name) in ("owner", "key"):
            is_required = read.is_indexed or purpose_of(name) == "key"
            yield {"name": name, "in": "header", "required": is_required, "schema": {}}


def _body(reads: Reads) -> tuple[str, dict[str, Any] | None]:
    """Its media type and its schema. A view that takes either JSON or a form gets JSON."""
    parts = {place[0] for place in reads.places}
    if "json" in parts:
        return "application/json", _schema(reads, ("json",))
    if not parts & {"form", "values", "files"}:
        return "text/plain", {"type": "string"} if "data" in parts else None
    form = _schema(reads, ("form" if "form" in parts else "values",))
    form = {"type": "object", "properties": {}, "required": []} | form
    has_text = any(purpose_of(name) == "task" for name in form["properties"])
    for name in _keys(reads, ("files",)):
        form["properties"][name] = {"type": "string", "format": "binary"}
        if reads.at(("files", name)).is_indexed or not has_text:
            form["required"].append(name)
    return _FORM, form


def _schema(reads: Reads, place: Place) -> dict[str, Any]:
    read, name, keys = reads.places.get(place, Read()), place[-1], _keys(reads, place)
    if read.model:
        return schema_of(read.model)
    is_json = place[0] == "json"
    if is_json and name == "messages" and not _keys(reads, (*place, "*")):
        return {"type": "array", "items": _MESSAGE}
    if "*" in keys or isinstance(read.default, ast.List) or (is_json and name.endswith("history")):
        return {"type": "array", "items": _schema(reads, (*place, "*"))}
    if keys or len(place) == 1 or isinstance(read.default, ast.Dict):
        properties = {key: _schema(reads, (*place, key)) for key in keys}
        required = [key for key in keys if _is_required(reads, (*place, key))]
        return {"type": "object", "properties": properties, "required": required}
    if name in KINDS_OF_MESSAGE and read.compared_with:
        return {"const": kind_of_message(read.compared_with)}
    default = read.default.value if isinstance(read.default, ast.Constant) else None
    return {"type": read.kind or _TYPES.get(type(default), "string"), "default": default}


def _keys(reads: Reads, holder: Place) -> list[str]:
    inner = (place[len(holder) :] for place in reads.places if place[: len(holder)] == holder)
    return list(dict.fromkeys(rest[0] for rest in inner if rest))


def _is_required(reads: Reads, place: Place) -> bool:
    """Code that gives a key no default usually refuses to go on without it. A session's id it may make up itself."""
    read = reads.at(place)
    if read.is_indexed or place[-1] == "messages":
        return True
    if isinstance(read.default, ast.Dict):
        return any(_is_required(reads, (*place, key)) for key in _keys(reads, place))
    return not _has_default(read) and purpose_of(place[-1]) != "owner"


def _has_default(read: Read) -> bool:
    is_empty = isinstance(read.default, ast.Constant) and read.default.value in (None, "")
    return read.default is not None and not is_empty
