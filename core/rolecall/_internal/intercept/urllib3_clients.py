"""Takes model requests out of urllib3, which carries those of requests and of botocore."""

import io
from collections.abc import Callable, Iterator
from functools import cache
from types import ModuleType
from typing import Any

from rolecall._internal.intercept.http import Intercept, Tap, is_sending, request_body, sending
from rolecall._internal.intercept.patches import Patches, Wrapper
from rolecall._internal.providers.exchange import Response


def install(intercept: Intercept, patches: Patches, urllib3: ModuleType) -> None:
    patches.wrap(urllib3.HTTPConnectionPool, "urlopen", _wrapper(urllib3, intercept))


@cache
def _wrapper(urllib3: ModuleType, intercept: Intercept) -> Wrapper:
    def urlopen(wrapped: Callable[..., Any], pool: Any, args: Any, kwargs: Any) -> Any:
        given = dict(zip(("method", "url", "body", "headers"), args, strict=False)) | kwargs
        url = given["url"] if "://" in given["url"] else f"{pool.scheme}://{pool.host}:{pool.port}{given['url']}"
        asked = given["method"].upper(), url, request_body(given.get("body")), given.get("headers") or {}
        if is_sending() or (exchange := intercept(*asked)) is None:
            with sending():  # or http.client, under it, would be asked about the same request
                return wrapped(*args, **kwargs)
        preloads = given.get("preload_content", True)
        if answer := exchange.reply():
            return deliver(answer, pool, url, preloads)
        with sending():
            response = wrapped(*args, **kwargs)
        tap = Tap(exchange, response.status)
        if preloads:
            tap.keep(response.data)
            tap.release()
        else:
            _tap(response, tap)
        return response

    def deliver(answer: Response, pool: Any, url: str, preloads: bool) -> Any:
        if answer.drop == "timeout":
            raise urllib3.exceptions.ReadTimeoutError(pool, url, "scripted timeout")
        if answer.drop:
            raise urllib3.exceptions.ProtocolError("scripted disconnect")
        headers = answer.headers | {"content-length": str(len(answer.body))}
        return urllib3.HTTPResponse(io.BytesIO(answer.body), headers, answer.status, preload_content=preloads)

    return urlopen


def _tap(response: Any, tap: Tap) -> None:
    """Every way to read the response goes through `read`, `read1` or `read_chunked`."""
    read_all, read_chunked, stream, close = response.read, response.read_chunked, response.stream, response.close

    def reader(read: Callable[..., bytes], reads_all: bool) -> Callable[..., bytes]:
        def tapped(amt: int | None = None, *args: Any, **kwargs: Any) -> bytes:
            with tap.reading():
                part = tap.keep(read(amt, *args, **kwargs))
                if tap.is_holding:
                    part += tap.keep(read_all(None, *args, **kwargs))
            is_last = (reads_all and (amt is None or amt < 0)) or (amt != 0 and not part and response.closed)
            if is_last or tap.is_holding or tap.has_ended:
                tap.release()
            return part

        return tapped

    def chunks(*args: Any, **kwargs: Any) -> Iterator[bytes]:
        return tap.passing(read_chunked(*args, **kwargs))

    def parts(*args: Any, **kwargs: Any) -> Iterator[bytes]:
        yield from stream(*args, **kwargs)
        tap.release()

    def closing() -> None:
        close()
        tap.end(was_left=True)

    response.read, response.read_chunked = reader(response.read, True), chunks
    response.stream, response.close = parts, closing
    if hasattr(response, "read1"):
        response.read1 = reader(response.read1, False)
