"""A FastAPI app's routes, each with a JSON Schema for all that a request to it holds."""

import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from rolecall._internal.runner.entries.fields import SIGNS_IN, SIGNS_UP, UNDOES, id_key, place_for_input, purpose_of
from rolecall._internal.samples import resolved, schema_of

_OPENS_SESSION = re.compile(r"(session|thread|conversation|chat|user)s?([/_-](new|create|start|init))?/?$", re.I)
_TALKS = re.compile(r"chat|ask|run|query|invoke|message|agent|generat|research|analy|task|crew|stream|process", re.I)
_KEY_READ = re.compile(r"""(\w+)(?:\.get\(\s*|\[)["'](\w+)["']([^\n]{0,12}?[=!]= ?["'](\w+)["'])?""")
_OWN_IDS = {"user", "session", "thread", "conversation", "chat", "client"}  # a visitor has these from the start
_KINDS_OF_MESSAGE = ("type", "action", "event", "command")
_NO_MESSAGES = ("ping", "pong", "heartbeat", "close", "disconnect")


@dataclass
class Route:
    method: str  # GET, POST or WEBSOCKET
    path: str
    schema: dict[str, Any]  # of an object with the keys path, query, header, cookie and body
    media_type: str
    source: str  # of its handler
    keys: list[tuple[str, str]]  # where an API key goes: the place and the name

    def __str__(self) -> str:
        return f"the route {self.method} {self.path}"

    @cached_property
    def takes(self) -> str | None:
        return place_for_input(self.schema) if self.schema["properties"] else None

    @property
    def signs_up(self) -> bool:
        is_for_users = re.search(r"users?/?$", self.path) and "password" in str(self._body)
        return self.method == "POST" and bool(SIGNS_UP.search(self.path) or is_for_users)

    @property
    def signs_in(self) -> bool:
        return self.method == "POST" and bool(SIGNS_IN.search(self.path)) and not self.signs_up

    @property
    def prepares(self) -> bool:
        """Whether it is for making an account or a session, and so gets no input."""
        needs_text = self.takes and (self.takes == "task" or self.path.rstrip("/").endswith("chat"))
        opens_session = self.method == "POST" and _OPENS_SESSION.search(self.path) and not needs_text
        return self.signs_up or self.signs_in or bool(opens_session)

    @property
    def _body(self) -> dict[str, Any]:
        return resolved(self.schema["properties"].get("body"), self.schema)

    @property
    def ids(self) -> set[str]:
        """Those that it asks for, by `id_key`."""
        parts = [self.schema["properties"].get(place, {}) for place in ("path", "query")]
        names = [name for part in (*parts, self._body) for name in part.get("required", ())]
        return {id_key(name) for name in names if purpose_of(name) in ("id", "owner")}

    @property
    def suffixes(self) -> list[str]:
        """The kinds of file that its handler mentions."""
        return re.findall(r"""["'](?:\.|application/)(pdf|csv|docx|json|txt|md|png)["']""", self.source)


def routes_of(app: Any) -> list[Route]:
    """In the order in which to try them. None that replaces, deletes or resets is among them."""

    def rank(route: Route) -> tuple[bool, ...]:
        early = route.signs_up, route.signs_in, route.prepares, route.takes is not None, not route.ids - _OWN_IDS
        late = route.method != "GET", bool(_TALKS.search(route.path)), route.takes == "task", route.method == "POST"
        return tuple(not each for each in (*early, *late))

    return sorted((route for route in _routes(app, "") if not UNDOES.search(route.path)), key=rank)


def _routes(app: Any, prefix: str) -> Iterator[Route]:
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
            yield from _routes(inner, prefix + route.path)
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
            schema = _schema(parameters, body) | {"components": components}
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


def _schema(parameters: Any, body: dict[str, Any] | None) -> dict[str, Any]:
    places: dict[str, Any] = {} if body is None else {"body": body}
    for each in parameters:
        place = places.setdefault(each["in"], {"type": "object", "properties": {}, "required": []})
        place["properties"][each["name"]] = each.get("schema", {})
        if each.get("required"):
            place["required"].append(each["name"])
    return {"type": "object", "properties": places, "required": list(places)}


def _source(handler: Any) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(handler)
    return ""


def _undeclared_body(route: Any, source: str, method: str) -> tuple[str, dict[str, Any] | None]:
    """Its media type and its schema, going by what the handler's code reads."""
    for each in route.dependant.body_params[:1]:
        return "application/json", schema_of(each.field_info.annotation)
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
        if holder in received and key in _KINDS_OF_MESSAGE:
            kinds = [compared_with, *re.findall(rf"""{key}\w* [=!]= ["'](\w+)["']""", source), "message"]
            kind = next(each for each in kinds if each and each not in _NO_MESSAGES and not UNDOES.search(each))
            if fields.get(key, {}).get("const", "message") == "message":
                fields[key] = {"const": kind}
        elif holder in received:
            fields.setdefault(key, {"type": "array" if key.endswith("history") else "string"})
    has_default = re.findall(r"""\.get\(\s*["'](\w+)["'],(?! ?(?:""|''|None))""", source)
    required = [key for key in fields if key not in has_default or key in _KINDS_OF_MESSAGE]
    media_type = "application/x-www-form-urlencoded" if is_form else "application/json"
    return media_type, {"type": "object", "properties": fields, "required": required}
