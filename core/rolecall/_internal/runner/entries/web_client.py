"""One visitor's requests to a web app, with the cookies, the token and the ids that it has been given."""

import asyncio
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from html import unescape
from typing import Any
from urllib.parse import quote

import httpx

from rolecall._internal.kit.task import Task
from rolecall._internal.providers.detect import DUMMY_KEY
from rolecall._internal.runner.entries.asgi import Connection, Server
from rolecall._internal.runner.entries.background import Background, until
from rolecall._internal.runner.entries.fields import UNDOES, Visitor, id_key, purpose_of, words_of
from rolecall._internal.runner.entries.routes import Route
from rolecall._internal.runner.entries.uploads import Upload, upload
from rolecall._internal.samples import leaves
from rolecall._internal.values import as_text, parse_json

_QUEUED = re.compile(r'"(status|state)": ?"(queued|pending|accepted|submitted|started|processing|running)"', re.I)
# A sign-in that fails often answers 200, with its form again.
_REFUSES = re.compile(r"""type=["']?password|"(success|ok|authenticated)": ?false""", re.I)
_MOST_REDIRECTS = 3
_LONGEST_READ = 3.0  # seconds
_NOT_NOUNS = ("new", "create", "start", "init")


@dataclass
class Answer:
    status: int
    text: str
    ids: set[str] = field(default_factory=set)  # those that it hands out, by `id_key`
    came_early: bool = False  # a team went on working afterwards
    error: Exception | None = None  # what the handler raised
    leads_to: httpx.URL | None = None  # the page of the app's own that it redirects to


class Client:
    def __init__(self, server: Server, background: Background, visitor: Visitor) -> None:
        self.visitor = visitor
        self._server, self._background = server, background
        self._cookies, self._token = httpx.Cookies(), DUMMY_KEY
        self._sockets: dict[str, Connection] = {}
        self._omits_owners = False

    async def call(self, route: Route, task: Task | None) -> Answer:
        """Returns when the app has done all that the request has started. With no task, a WebSocket only listens."""
        self._background.begin()
        if route.method == "WEBSOCKET":
            return await self._talk(route, task)
        answer = await self._ask(route, task)
        if answer.status in (400, 403, 404, 422) and not (self._omits_owners or self._background.has_run_team):
            # An optional id may have to be one that the app has handed out.
            self._omits_owners = True
            again = await self._ask(route, task)
            self._omits_owners = again.status < 400
            return again if self._omits_owners else answer
        return answer

    async def read(self, route: Route, quiet_seconds: float) -> Answer | None:
        """None if the route waits for news that do not come. A stream is left after `quiet_seconds` without any."""
        self._background.begin(quiet_seconds)
        try:
            return await asyncio.wait_for(self._ask(route, None), _LONGEST_READ)
        except TimeoutError:
            return None

    async def close(self) -> None:
        for socket in self._sockets.values():
            await socket.close()

    async def _ask(self, route: Route, task: Task | None) -> Answer:
        answer = await self._send(route, self._request(route, self._values(route, task)))
        for _ in range(_MOST_REDIRECTS):  # a form's result is often on the page that it leads to
            if route.method != "POST" or answer.leads_to is None or answer.error:
                break
            page = await self._send(route, httpx.Request("GET", answer.leads_to, cookies=self._cookies))
            if page.status in (404, 405) or (route.prepares and page.status >= 500):
                break
            answer = replace(page, ids=answer.ids | page.ids, came_early=answer.came_early or page.came_early)
        if route.signs_in and answer.status < 400 and _REFUSES.search(answer.text):
            answer.status = 401
        return answer

    async def _send(self, route: Route, request: httpx.Request) -> Answer:
        connection = self._server.connect(request, self.visitor.number, is_socket=False)
        try:
            response = await connection.response(request)
            self._cookies.extract_cookies(response)
            answer = Answer(response.status_code, response.text, leads_to=_redirect_in(response))
            answer.ids = self._learn(
                route, [*_data_in(answer.text), _hidden_fields(answer.text), dict(response.headers)]
            )
            at_answer = self._background.progress()
            self._background.add(connection.task.done)
            is_promised = route.method == "POST" and (answer.status == 202 or bool(_QUEUED.search(answer.text)))
            await until(lambda: self._background.is_over(is_promised and not route.prepares), connection.changed)
            answer.came_early = self._background.progress() != at_answer or is_promised
            answer.error = connection.error
            return answer
        finally:
            await connection.close()

    async def _talk(self, route: Route, task: Task | None) -> Answer:
        values, texts = self._values(route, task), []
        socket = self._sockets.get(route.path)
        if socket is None or socket.task.done() or task is None:
            if socket:
                await socket.close()
            socket = self._server.connect(self._request(route, values), self.visitor.number, is_socket=True)
            self._sockets[route.path] = socket
            texts += await socket.answer()
            if self._learn(route, [data for text in texts for data in _data_in(text)]):
                values = self._values(route, task)
        if task and not socket.task.done():
            socket.put({"type": "websocket.receive", "text": as_text(values.get("body"))})
            texts += await socket.answer()
        ids = self._learn(route, [data for text in texts for data in _data_in(text)])
        return Answer(200 if socket.is_accepted else 403, "\n".join(texts), ids, error=socket.error)

    def _values(self, route: Route, task: Task | None) -> dict[str, Any]:
        if not route.schema["properties"]:
            return {}
        values: dict[str, Any] = self.visitor.fill(route.schema, task, not self._omits_owners)
        named = route.values or (task.fields if task else {})
        for place, part in route.schema["properties"].items():
            if isinstance(values[place], dict):
                known = named if place == "body" else part["properties"]
                values[place] |= {name: value for name, value in named.items() if name in known}
            elif named and route.method == "WEBSOCKET":
                values[place] = named
        self.visitor.ids |= {id_key(name): value for name, value in named.items() if purpose_of(name) == "owner"}
        return values

    def _request(self, route: Route, values: dict[str, Any]) -> httpx.Request:
        places = {place: dict(values.get(place, {})) for place in ("path", "query", "header", "cookie")}
        for place, name in route.keys:
            if place != "cookie":
                places[place].setdefault(name, self._token)
        if route.method == "WEBSOCKET" and "token" in route.source:
            places["query"]["token"] = self._token
        path = re.sub(r"\{(\w+)\}", lambda name: quote(as_text(places["path"].get(name[1], 1)), safe=""), route.path)
        headers = {name.lower(): quote(as_text(value), safe="@") for name, value in places["header"].items()}
        if headers.get("authorization", DUMMY_KEY) == DUMMY_KEY:
            headers["authorization"] = f"Bearer {self._token}"
        cookies = httpx.Cookies(self._cookies)
        for name in places["cookie"].keys() - set(cookies):
            cookies.set(name, as_text(places["cookie"][name]))
        method, body = ("POST", _body(route, values)) if route.method == "POST" else ("GET", {})
        url = f"https://localhost{path}"
        return httpx.Request(method, url, params=places["query"], headers=headers, cookies=cookies, **body)

    def _learn(self, route: Route, data: list[Any]) -> set[str]:
        """Keeps the ids and the token that an answer has near its top, and returns the ids' keys."""
        learned: dict[str, Any] = {}
        for path, value in (leaf for each in data for leaf in leaves(each)):
            if (
                len(path) not in (1, 2)
                or not all(isinstance(key, str) for key in path)
                or type(value) not in (str, int)
            ):
                continue
            name, holder = str(path[-1]), str(path[0]) if len(path) == 2 and path[0] != "data" else None
            if words_of(name) in ("access token", "token", "jwt", "api key", "session token") and route.prepares:
                self._token = str(value)
            if not value or purpose_of(name) not in ("id", "owner") or re.search(r"\s", str(value)):
                continue
            if id_key(name):
                learned[id_key(name)] = value
            else:  # just `id`, so what holds it says whose it is
                learned[id_key(holder or _noun_of(route))] = value
                if holder is None:
                    learned[""] = value
        if route.method == "GET":  # it may list what belongs to others
            return set()
        self.visitor.ids |= learned
        return set(learned)


def _redirect_in(response: httpx.Response) -> httpx.URL | None:
    if response.status_code not in (301, 302, 303) or "location" not in response.headers:
        return None
    try:
        url = response.url.join(response.headers["location"])
    except httpx.InvalidURL:
        return None
    return url if url.netloc == response.url.netloc and not UNDOES.search(url.path) else None


def _noun_of(route: Route) -> str:
    words = [word for word in words_of(re.sub(r"\{\w+\}", "", route.path)).split() if word not in _NOT_NOUNS]
    return "user" if route.signs_up or route.signs_in else "".join(words[-1:]).removesuffix("s")


def _data_in(text: str) -> Iterator[Any]:
    """The JSON in a body, or in each of its lines or server-sent events."""
    if (whole := parse_json(text)) is not None:
        yield whole
        return
    for line in text.splitlines():
        if (line := line.removeprefix("data:").strip()).startswith("{"):
            yield parse_json(line)


def _hidden_fields(page: str) -> dict[str, str]:
    """A page hands out ids in its forms."""
    tags = re.findall(r"<input\b[^<>]*>", page, re.I)
    inputs = [{key: value for key, _, value in re.findall(r"""\s([\w-]+)=(["'])(.*?)\2""", tag)} for tag in tags]
    return {each.get("name", ""): unescape(each.get("value", "")) for each in inputs if each.get("type") == "hidden"}


def _body(route: Route, values: dict[str, Any]) -> dict[str, Any]:
    """As arguments for httpx."""
    if "body" not in values:
        return {}
    body = values["body"]
    if "json" in route.media_type:
        return {"json": body}
    if not isinstance(body, dict):
        return {"content": body.content if isinstance(body, Upload) else as_text(body)}
    files = {}
    for name, value in body.items():
        if isinstance(file := value[0] if type(value) is list and value else value, Upload):
            files[name] = upload(file.content.decode(), route.suffixes)
    data = {name: json.dumps(value) if isinstance(value, dict) else value for name, value in body.items()}
    return {"data": {name: value for name, value in data.items() if name not in files}, "files": files}
