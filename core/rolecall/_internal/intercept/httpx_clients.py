"""Takes model requests out of httpx, inside the process, with a respx mocker.

It sits where a client picks its transport. respx's default sits lower, in httpcore, where it misses other
transports (aiohttp's, in LiteLLM) and would compete with the user's own routes, which this way see all that we
pass on. openai 3 uses httpx2, which respx does not know, so each package gets a mocker.
"""

import gc
from collections.abc import AsyncIterator, Iterator
from functools import cache
from types import ModuleType
from typing import Any

from respx.mocks import Mocker

from rolecall._internal.errors import RolecallError
from rolecall._internal.intercept.http import Exchange, Form, Intercept, Tap, is_sending, request_body, sending
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.providers.exchange import Response

_MAX_UNCOLLECTED = 2 << 20  # bytes of requests
_uncollected = 0


def install(intercept: Intercept, patches: Patches, httpx: ModuleType) -> None:
    if not hasattr(httpx.Client, "_transport_for_url"):
        raise RolecallError(f"{httpx.__name__} {httpx.__version__} is not supported: its requests cannot be answered")
    mocked = _mocker(httpx, intercept)
    mocked.start()
    patches.callback(mocked.stop)


def _free_earlier_requests(size: int) -> None:
    """httpx keeps each request in a cycle. Python's collector counts objects, and so would let large ones pile up."""
    global _uncollected
    _uncollected += size
    if _uncollected > max(_MAX_UNCOLLECTED, 20 * size) and gc.isenabled():  # one that is under way outlives this
        _uncollected = 0
        gc.collect(1)


@cache
def _mocker(httpx: ModuleType, intercept: Intercept) -> type[Mocker]:
    package = httpx.__name__

    class TappedStream(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[name-defined,misc]
        """A response's body, decompressed."""

        def __init__(self, response: Any, tap: Tap) -> None:
            self.response, self.tap = response, tap

        def __iter__(self) -> Iterator[bytes]:
            return self.tap.passing(self.response.iter_bytes())

        async def __aiter__(self) -> AsyncIterator[bytes]:
            tap, parts = self.tap, self.response.aiter_bytes()
            with tap.reading():
                async for part in parts:
                    tap.keep(part)
                    if tap.is_holding:
                        part += b"".join([tap.keep(each) async for each in parts])
                    if tap.is_holding or tap.has_ended:
                        await tap.arelease()
                    yield part
            await tap.arelease()

        def close(self) -> None:
            self.response.close()
            self.tap.end(was_left=True)

        async def aclose(self) -> None:
            await self.response.aclose()
            self.tap.end(was_left=True)

    class Transport:
        def __init__(self, real: Any) -> None:
            self.real = real

        def handle_request(self, request: Any) -> Any:
            exchange = find(request)
            if exchange is None:
                return self.real.handle_request(request)
            if answer := exchange.reply():
                return deliver(answer, request)
            with sending():
                return tapped(self.real.handle_request(request), exchange)

        async def handle_async_request(self, request: Any) -> Any:
            exchange = find(request)
            if exchange is None:
                return await self.real.handle_async_request(request)
            if answer := await exchange.areply():
                return deliver(answer, request)
            with sending():
                return tapped(await self.real.handle_async_request(request), exchange)

    def find(request: Any) -> Exchange | None:
        try:
            body = request_body(request.content)
        except httpx.RequestNotRead:
            fields = getattr(request.stream, "fields", ())
            body = Form((each.name, getattr(each, "value", "")) for each in fields) or None
        return None if is_sending() else intercept(request.method, str(request.url), body, request.headers)

    def deliver(answer: Response, request: Any) -> Any:
        _free_earlier_requests(int(request.headers.get("content-length", 0)))
        if answer.drop == "timeout":
            raise httpx.ReadTimeout("scripted timeout", request=request)
        if answer.drop:
            raise httpx.RemoteProtocolError("scripted disconnect", request=request)
        return httpx.Response(answer.status, headers=answer.headers, stream=httpx.ByteStream(answer.body))

    def tapped(response: Any, exchange: Exchange) -> Any:
        status = response.status_code
        stream = TappedStream(response, Tap(exchange, status))
        encoding_headers = (b"content-encoding", b"content-length") if "content-encoding" in response.headers else ()
        headers = [pair for pair in response.headers.raw if pair[0].lower() not in encoding_headers]
        return httpx.Response(status, headers=headers, stream=stream, extensions=response.extensions)

    class ModelMocker(Mocker):
        name = f"rolecall-{package}-{id(httpx)}"
        targets = [f"{package}.Client", f"{package}.AsyncClient"]  # noqa: RUF012
        target_methods = ["_transport_for_url"]  # noqa: RUF012

        @classmethod
        def mock(cls, spec: Any) -> Any:
            return lambda client, url: Transport(spec(client, url))

    return ModelMocker
