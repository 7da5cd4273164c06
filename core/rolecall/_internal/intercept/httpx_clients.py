"""Takes model requests out of httpx, inside the process, with a respx mocker.

It sits where a client picks its transport. respx's default sits lower, in httpcore, where it misses other
transports (aiohttp's, in LiteLLM) and would compete with the user's own routes, which this way see all that we
pass on. openai 3 uses httpx2, which respx does not know, so each package gets a mocker.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Iterator
from functools import cache
from types import ModuleType
from typing import Any

from respx.mocks import Mocker

from rolecall._internal.providers.exchange import Response


class Exchange:
    """One model request. If it has no answer, it goes to the provider, and `observe` gets what came back."""

    buffers = False  # whether the app may see nothing of a live answer before `observe` has

    def waits(self) -> Iterator[float]:
        """Pauses to sleep for before it is answered."""
        yield from ()

    def answer(self) -> Response | None:
        raise NotImplementedError

    def observe(self, status: int, body: bytes) -> None:
        pass


# (method, path, JSON body or None, headers) -> the exchange, or None for traffic that is none of ours
Intercept = Callable[[str, str, Any, Any], Exchange | None]


@cache
def mocker(httpx: ModuleType, intercept: Intercept) -> type[Mocker]:
    package = httpx.__name__

    class Tap(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[name-defined,misc]
        """Lets a live stream through as it comes, and reports it when it ends."""

        def __init__(self, response: Any, exchange: Exchange) -> None:
            self.response, self.stream, self.exchange = response, response.stream, exchange
            self.parts: list[bytes] | None = []

        def __iter__(self) -> Iterator[bytes]:
            for part in self.stream:
                self.keep(part)
                yield part

        async def __aiter__(self) -> AsyncIterator[bytes]:
            async for part in self.stream:
                self.keep(part)
                yield part

        def keep(self, part: bytes) -> None:
            if self.parts is not None:
                self.parts.append(part)

        def close(self) -> None:
            self.stream.close()
            self.report()

        async def aclose(self) -> None:
            await self.stream.aclose()
            self.report()

        def report(self) -> None:
            parts, self.parts = self.parts, None
            if parts is not None:
                status = self.response.status_code
                try:
                    body = httpx.Response(status, headers=self.response.headers, content=b"".join(parts)).read()
                except httpx.DecodingError:
                    body = b""
                self.exchange.observe(status, body)

    class Transport:
        def __init__(self, real: Any) -> None:
            self.real = real

        def handle_request(self, request: Any) -> Any:
            exchange = find(request)
            if exchange is None:
                return self.real.handle_request(request)
            for pause in exchange.waits():
                time.sleep(pause)
            if answer := exchange.answer():
                return deliver(answer, request)
            response = self.real.handle_request(request)
            if exchange.buffers:
                response.read()
            return tapped(response, exchange)

        async def handle_async_request(self, request: Any) -> Any:
            exchange = find(request)
            if exchange is None:
                return await self.real.handle_async_request(request)
            for pause in exchange.waits():
                await asyncio.sleep(pause)
            if answer := exchange.answer():
                return deliver(answer, request)
            response = await self.real.handle_async_request(request)
            if exchange.buffers:
                await response.aread()
            return tapped(response, exchange)

    def find(request: Any) -> Exchange | None:
        try:
            body = json.loads(request.content) if request.content[:64].lstrip()[:1] == b"{" else None
        except (httpx.RequestNotRead, ValueError, RecursionError):
            body = None
        return intercept(request.method, request.url.path.rstrip("/"), body, request.headers)

    def deliver(answer: Response, request: Any) -> Any:
        if answer.drop == "timeout":
            raise httpx.ReadTimeout("scripted timeout", request=request)
        if answer.drop:
            raise httpx.RemoteProtocolError("scripted disconnect", request=request)
        return httpx.Response(answer.status, headers=answer.headers, stream=httpx.ByteStream(answer.body))

    def tapped(response: Any, exchange: Exchange) -> Any:
        if not response.is_closed:
            response.stream = Tap(response, exchange)
            return response
        exchange.observe(response.status_code, response.content)
        headers = [
            pair for pair in response.headers.multi_items() if pair[0] not in ("content-encoding", "content-length")
        ]
        return httpx.Response(response.status_code, headers=headers, stream=httpx.ByteStream(response.content))

    class ModelMocker(Mocker):
        name = f"rolecall-{package}-{id(httpx)}"
        targets = [f"{package}.Client", f"{package}.AsyncClient"]  # noqa: RUF012
        target_methods = ["_transport_for_url"]  # noqa: RUF012

        @classmethod
        def mock(cls, spec: Any) -> Any:
            return lambda client, url: Transport(spec(client, url))

    return ModelMocker
