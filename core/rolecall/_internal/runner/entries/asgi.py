"""Serves an ASGI app in this process, with no port.

Test clients will not do: they wait for ever on a stream that never ends, and cannot tell when a WebSocket's handler has
finished its answer.
"""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx

from rolecall._internal.runner.entries.background import Background, until


class StartupFailed(Exception):
    """The app's lifespan has refused to start."""


class Connection:
    """One call of the app: its lifespan, a request or a WebSocket."""

    def __init__(self, app: Any, scope: dict[str, Any], first: dict[str, Any], background: Background) -> None:
        self.sent: list[dict[str, Any]] = []  # by the app
        self.is_accepted = False
        self._background, self.changed = background, asyncio.Event()
        self._inbox: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._inbox.put_nowait(first)
        self._listeners: list[asyncio.Task[Any] | None] = []
        self._handler: asyncio.Task[Any] | None = None
        self._shapes: set[str] = set()
        self.task: asyncio.Future[Any] = asyncio.ensure_future(app(scope, self._receive, self._send))
        self.task.add_done_callback(lambda task: self.changed.set())

    async def _receive(self) -> dict[str, Any]:
        listener = asyncio.current_task()
        self._handler = self._handler or listener
        self._listeners.append(listener)
        self.changed.set()
        try:
            return await self._inbox.get()
        finally:
            self._listeners.remove(listener)

    async def _send(self, message: dict[str, Any]) -> None:
        self.sent.append(message)
        self.is_accepted |= message["type"] == "websocket.accept"
        self.changed.set()
        if (shape := re.sub(r"\d+", "", str(message))) not in self._shapes:  # a heartbeat differs only in its time
            self._shapes.add(shape)
            self._background.note_activity()

    def put(self, message: dict[str, Any]) -> None:
        self._inbox.put_nowait(message)

    @property
    def error(self) -> Exception | None:
        """What the app has raised. An exit or an interrupt is raised here too."""
        try:
            if self.task.done() and not self.task.cancelled():
                self.task.result()
        except Exception as error:
            return error
        return None

    async def next_message(self) -> dict[str, Any]:
        await until(lambda: bool(self.sent) or self.task.done(), self.changed)
        return self.sent.pop(0) if self.sent else {}

    async def response(self, request: httpx.Request) -> httpx.Response:
        """A stream is read to its end, or until it has nothing new. The app may still be at work afterwards."""

        def is_over() -> bool:
            if self.task.done() or not self.sent:
                return self.task.done()
            last = self.sent[-1]
            if last["type"] == "http.response.body" and not last.get("more_body"):
                return True
            return self._background.has_gone_quiet()

        await until(is_over, self.changed)
        start = next(iter(self.sent), {})
        body = b"".join(bytes(each.get("body", b"")) for each in self.sent)
        return httpx.Response(start.get("status", 500), headers=start.get("headers"), content=body, request=request)

    async def answer(self) -> list[str]:
        """What a WebSocket's handler sends until it waits for the next message, and has nothing else under way."""

        def is_over() -> bool:
            if self.task.done():
                return self._background.is_over()
            if not (self._listeners and self._inbox.empty()):
                return self._background.has_gone_quiet()
            is_asked_by_team = self._handler not in self._listeners and self._background.has_run_team
            return is_asked_by_team or self._background.is_over()

        await until(is_over, self.changed)
        messages = [each for each in self.sent if each["type"] == "websocket.send"]
        self.sent.clear()
        return [each.get("text") or (each.get("bytes") or b"").decode(errors="replace") for each in messages]

    async def close(self) -> None:
        """What the app raises when its client has gone is no fault of a turn."""
        if not self.task.done():
            self.task.cancel()
            await asyncio.wait([self.task], timeout=1)
        if self.task.done() and not self.task.cancelled():
            self.task.exception()


class Server:
    def __init__(self, app: Any, background: Background) -> None:
        self._app, self._background = app, background
        self._state: dict[str, Any] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        scope = {"type": "lifespan", "asgi": {"version": "3.0"}, "state": self._state}
        lifespan = Connection(self._app, scope, {"type": "lifespan.startup"}, self._background)
        if (message := await lifespan.next_message()).get("type") == "lifespan.startup.failed":
            await lifespan.task
            raise StartupFailed(message.get("message"))
        try:
            yield
        finally:
            lifespan.put({"type": "lifespan.shutdown"})
            await lifespan.next_message()
            await lifespan.close()

    def connect(self, request: httpx.Request, visitor: int, is_socket: bool) -> Connection:
        url = request.url
        scope = {
            "type": "websocket" if is_socket else "http",
            "asgi": {"version": "3.0"},
            "http_version": "1.1",
            "scheme": "wss" if is_socket else url.scheme,
            "path": url.path,
            "raw_path": url.raw_path.partition(b"?")[0],
            "root_path": "",
            "query_string": url.query,
            "headers": [(name.lower(), value) for name, value in request.headers.raw],
            "client": (f"127.0.0.{visitor}", 50000 + visitor),
            "server": (url.host, 443),
            "state": dict(self._state),
        }
        if is_socket:
            return Connection(self._app, scope | {"subprotocols": []}, {"type": "websocket.connect"}, self._background)
        first = {"type": "http.request", "body": request.read()}
        return Connection(self._app, scope | {"method": request.method}, first, self._background)
