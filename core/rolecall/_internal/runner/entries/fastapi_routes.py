"""A FastAPI app's routes, with the schemas that it declares."""

import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from rolecall._internal.runner.entries.routes import KINDS_OF_MESSAGE, Route, kind_of_message, request_schema
from rolecall._internal.samples import schema_of

_KEY_READ = re.compile(r"""(\w+)(?:\.get\(\s*|\[)["'](\w+)["']([^\n]{0,12}?[=!]= ?["'](\w+)["'])?""")


def _object(**fields: Any) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields)}


# A ChatKit server is handed the raw body, so its handler's code does not show what that holds.
_CHATKIT_MESSAGE = _object(
    content={"type": "array", "items": _object(type={"const": "input_text"}, text={"type": "string"})},
    attachments={"const": []},
    inference_options={"const": {}},
)
_NEW_CHATKIT_THREAD = _object(type={"const": "threads.create"}, params=_object(input=_CHATKIT_MESSAGE))


def routes_of(app: Any, prefix: str = "") -> Iterator[Route]:
    from fastapi import FastAPI, routing

    try:
        document = app.openapi()
    except Exception:  # a type that has no schema; the routes' own parameters then have to do
        document = {}
    components = document.get("components", {})
    schemes = components.get("securitySchemes", {}).values()
    keys = [(each["in"], each["name"]) for each in schemes if each.get("type") == "apiKey"]
    # Newer versions keep an included router's routes inside it.
    for route in getattr(routing, "iter_route_contexts", iter)(app.routes):
        if isinstance(inner := getattr(route, "app", None), FastAPI) and "gradio" not in type(inner).__module__:
            yield from routes_of(inner, prefix + route.path)
        if getattr(route, "dependant", None) is None:
            continue
        methods = getattr(route, "methods", None) or ["WEBSOCKET"]
        for method in (each for each in ("POST", "GET", "WEBSOCKET") if each in methods):
            operation = document.get("paths", {}).get(route.path_format, {}).get(method.lower())
            parameters = operation.get("parameters", ()) if operation else _parameters(route.dependant)
            bodies = (operation or {}).get("requestBody", {}).get("content", {})
            media_type, body = next(((key, each.get("schema", {})) for key, each in bodies.items()), ("", None))
            source = _source(route.endpoint)
            if body is None and method != "GET":
                media_type, body = _undeclared_body(route, source, method)
            schema = request_schema(parameters, body) | {"components": components}
            schema["$defs"] = (body or {}).get("$defs", {})
            yield Route(method, prefix + route.path_format, schema, media_type, source, keys)


def _parameters(dependant: Any) -> Iterator[dict[str, Any]]:
    """As OpenAPI would list them, for a route that it leaves out."""
    for place in ("path", "query", "header", "cookie"):
        for each in getattr(dependant, f"{place}_params"):
            schema, is_required = schema_of(each.field_info.annotation), each.field_info.is_required()
            yield {"name": each.alias, "in": place, "required": is_required, "schema": schema}
    for inner in dependant.dependencies:
        yield from _parameters(inner)


def _source(handler: Any) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(handler)
    return ""


def _undeclared_body(route: Any, source: str, method: str) -> tuple[str, dict[str, Any] | None]:
    """Its media type and its schema, going by what the handler's code reads."""
    if declared := route.dependant.body_params:
        return "application/json", schema_of(declared[0].field_info.annotation)
    if ".process(" in source and "chatkit.server" in sys.modules:
        return "application/json", _NEW_CHATKIT_THREAD
    is_form = ".form()" in source
    if not (is_form or re.search(r"receive_json|iter_json|\.json\(\)|loads\(|validate_json|parse_raw", source)):
        return "text/plain", {"type": "string"} if method == "WEBSOCKET" or ".body()" in source else None
    names = getattr(inspect.unwrap(route.endpoint), "__globals__", {})
    for name in re.findall(r"(\w+)(?:\(\*\*|\.model_validate|\.parse_)", source):
        if isinstance(model := names.get(name), type) and issubclass(model, BaseModel):
            return "application/json", schema_of(model)
    received = re.findall(r"(\w+)(?:: [\w\[\], ]+)? (?:=|in) .*(?:json|loads|form)\(", source)
    fields: dict[str, Any] = {}
    for holder, key, _, compared_with in _KEY_READ.findall(source):
        if holder in received and key in KINDS_OF_MESSAGE:
            kinds = [compared_with, *re.findall(rf"""{key}\w* [=!]= ["'](\w+)["']""", source)]
            if fields.get(key, {}).get("const", "message") == "message":
                fields[key] = {"const": kind_of_message(kinds)}
        elif holder in received:
            fields.setdefault(key, {"type": "array" if key.endswith("history") else "string"})
    has_default = re.findall(r"""\.get\(\s*["'](\w+)["'],(?! ?(?:""|''|None))""", source)
    required = [key for key in fields if key not in has_default or key in KINDS_OF_MESSAGE]
    media_type = "application/x-www-form-urlencoded" if is_form else "application/json"
    return media_type, {"type": "object", "properties": fields, "required": required}
