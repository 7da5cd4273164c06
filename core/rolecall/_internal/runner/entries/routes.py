"""A web app's routes, each with a JSON Schema for all that a request to it holds."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from rolecall._internal.runner.entries.fields import SIGNS_IN, SIGNS_UP, UNDOES, id_key, place_for_input, purpose_of
from rolecall._internal.samples import resolved

_OPENS_SESSION = re.compile(r"(session|thread|conversation|chat|user)s?([/_-](new|create|start|init))?/?$", re.I)
_TALKS = re.compile(r"chat|ask|run|query|invoke|message|agent|generat|research|analy|task|crew|stream|process", re.I)
_SETS_COOKIE = re.compile(r"set_cookie\(|\bsession(\[[^]]+\] = |\.setdefault\()")
_OWN_IDS = {"user", "session", "thread", "conversation", "chat", "client"}  # a visitor has these from the start
KINDS_OF_MESSAGE = ("type", "action", "event", "command")
_NO_MESSAGES = ("ping", "pong", "heartbeat", "close", "disconnect")


@dataclass
class Route:
    method: str  # GET, POST or WEBSOCKET
    path: str
    schema: dict[str, Any]  # of an object with the keys path, query, header, cookie and body
    media_type: str
    source: str  # of its handler
    keys: list[tuple[str, str]]  # where an API key goes: the place and the name
    values: dict[str, Any] = field(default_factory=dict)  # for the fields whose values are known, by name

    def __str__(self) -> str:
        return f"the route {self.method} {self.path}"

    @cached_property
    def takes(self) -> str | None:
        return place_for_input(self.schema) if self.schema["properties"] else None

    @property
    def is_stream(self) -> bool:
        return self.method == "WEBSOCKET" or "stream" in self.path or "yield " in self.source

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
        is_home_page = (self.method, self.path) == ("GET", "/") and not self.takes
        sets_cookie = is_home_page and _SETS_COOKIE.search(self.source)
        return self.signs_up or self.signs_in or bool(opens_session or sets_cookie)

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


def to_try(routes: Iterable[Route]) -> list[Route]:
    """The likeliest come first. None that replaces, deletes or resets is among them."""

    def rank(route: Route) -> tuple[bool, ...]:
        early = route.signs_up, route.signs_in, route.prepares, route.takes is not None, not route.ids - _OWN_IDS
        late = route.method != "GET", bool(_TALKS.search(route.path)), route.takes == "task", route.method == "POST"
        return tuple(not each for each in (*early, *late))

    return sorted((route for route in routes if not UNDOES.search(route.path)), key=rank)


def request_schema(parameters: Any, body: dict[str, Any] | None) -> dict[str, Any]:
    """`parameters` are as OpenAPI lists them."""
    places: dict[str, Any] = {} if body is None else {"body": body}
    for each in parameters:
        place = places.setdefault(each["in"], {"type": "object", "properties": {}, "required": []})
        place["properties"][each["name"]] = each.get("schema", {})
        if each.get("required"):
            place["required"].append(each["name"])
    return {"type": "object", "properties": places, "required": list(places)}


def kind_of_message(kinds: Iterable[str]) -> str:
    """Of those that a handler tells apart, the first that may hold a task."""
    return next((each for each in kinds if each and each not in _NO_MESSAGES and not UNDOES.search(each)), "message")
