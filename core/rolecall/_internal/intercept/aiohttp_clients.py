"""Takes model requests out of aiohttp.

Its responses cannot be made without its private parts, which change with each version. So an answer is served to the
client's own machinery, from a port on loopback that is open for this one request.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cache
from types import ModuleType
from typing import Any
from urllib.parse import urljoin

import wrapt

from rolecall._internal.intercept.http import Form, Intercept, Tap, is_sending, request_body, sending
from rolecall._internal.intercept.patches import Patches, Wrapper
from rolecall._internal.providers.exchange import Response


def install(intercept: Intercept, patches: Patches, aiohttp: ModuleType) -> None:
    patches.wrap(aiohttp.ClientSession, "_request", _wrapper(aiohttp, intercept))


@cache
def _wrapper(aiohttp: ModuleType, intercept: Intercept) -> Wrapper:
    async def request(
        session: Any, send: Callable[..., Awaitable[Any]], method: str, str_or_url: Any, **options: Any
    ) -> Any:
        url, body = str(str_or_url), options.get("json") or _body(options.get("data"))
        if base := getattr(session, "_base_url", None):
            url = urljoin(str(base), url)
        headers = {**session.headers, **dict(options.get("headers") or {})}
        if query := options.get("params"):
            url = str(aiohttp.client.URL(url).update_query(query))
        if is_sending() or (exchange := intercept(method.upper(), url, body, headers)) is None:
            return await send(method, str_or_url, **options)
        answer = await exchange.areply()
        with sending():
            if answer:
                return await deliver(answer, send, options.get("raise_for_status"))
            response = await send(method, str_or_url, **options)
        _tap(aiohttp, response, Tap(exchange, response.status))
        return response

    async def deliver(answer: Response, send: Callable[..., Awaitable[Any]], raise_for_status: Any) -> Any:
        if answer.drop == "timeout":
            raise aiohttp.ServerTimeoutError("scripted timeout")
        if answer.drop:
            raise aiohttp.ServerDisconnectedError("scripted disconnect")
        server = await asyncio.get_running_loop().create_server(lambda: _Answering(answer), "127.0.0.1", 0)
        try:
            address = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
            return await send("GET", address, raise_for_status=raise_for_status)
        finally:
            server.close()

    return lambda wrapped, session, args, kwargs: request(session, wrapped, *args, **kwargs)


def _body(data: Any) -> Any:
    if fields := getattr(data, "_fields", None):  # of a FormData
        return Form((each[0]["name"], each[-1] if isinstance(each[-1], str) else "") for each in fields)
    return request_body(data)


class _Answering(asyncio.Protocol):
    def __init__(self, answer: Response) -> None:
        self._answer, self._received = answer, b""

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._received, answer = self._received + data, self._answer
        if self._received.endswith(b"\r\n\r\n"):
            headers = answer.headers | {"content-length": str(len(answer.body)), "connection": "close"}
            head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
            self._transport.write(f"HTTP/1.1 {answer.status} Scripted\r\n{head}\r\n".encode() + answer.body)
            self._transport.close()


class _Held(asyncio.StreamReader):
    """The rest of a response that was read ahead."""

    def __init__(self, rest: bytes) -> None:
        super().__init__(limit=len(rest) + 1)
        self.feed_data(rest)
        self.feed_eof()

    async def readany(self) -> bytes:
        return await self.read()

    async def readchunk(self) -> tuple[bytes, bool]:
        return await self.read(), False


def _tap(aiohttp: ModuleType, response: Any, tap: Tap) -> None:
    content = response.content

    def reader(name: str) -> Callable[..., Awaitable[Any]]:
        async def read(self: Any, *args: Any, **kwargs: Any) -> Any:
            nonlocal content
            if isinstance(content, _Held):
                return await getattr(content, name)(*(() if name == "readline" else args))
            with tap.reading():
                part = await getattr(content, name)(*args, **kwargs)
                tap.keep(part[0] if isinstance(part, tuple) else part)
                if tap.is_holding:
                    content = _Held(tap.keep(await content.read()))
            if tap.is_holding or tap.has_ended or content.at_eof():
                await tap.arelease()
            return part

        return read

    def leaving(leave: Callable[[], Any]) -> Callable[[], Any]:
        def left() -> Any:
            tap.end(was_left=True)
            return leave()

        return left

    reads = {name: reader(name) for name in ("read", "readany", "readline", "readuntil", "readexactly", "readchunk")}
    # These only call the methods above.
    loops = {
        name: getattr(aiohttp.StreamReader, name) for name in ("__aiter__", "iter_any", "iter_chunked", "iter_chunks")
    }
    methods = reads | loops | {"at_eof": lambda self: content.at_eof()}
    response.content = type("TappedReader", (wrapt.ObjectProxy,), methods)(content)
    response.release, response.close = leaving(response.release), leaving(response.close)
