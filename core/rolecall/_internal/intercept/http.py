"""What the patches on all HTTP clients share."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from rolecall._internal.providers.exchange import Response

_SENDING: ContextVar[bool] = ContextVar("rolecall_sending", default=False)
# Many clients stop reading at these events, and neither ask for more nor close the response.
_LAST_EVENT = re.compile(rb"\n(data: ?\[DONE\]|event: ?message_stop)\r?\n")


class Exchange:
    """One model request. If it has no answer, it goes to the provider, and `Tap` collects what comes back."""

    def waits(self) -> Iterator[float]:
        """Pauses to sleep for before it is answered."""
        yield from ()

    def answer(self) -> Response | None:
        raise NotImplementedError

    def receiving(self, tap: "Tap") -> None:
        """The provider's response has begun. The app may never read it to its end, nor close it."""

    def observe(self, status: int, body: bytes, was_left: bool) -> None:
        """With `was_left`, the app did not read to the end, though it may have read all that matters."""


# (method, URL, JSON body or None, headers) -> the exchange, or None for traffic that is none of ours
Intercept = Callable[[str, str, Any, Mapping[str, Any]], Exchange | None]


class Tap:
    """Collects a live response while the app reads it, so that a stream reaches the app as it comes."""

    def __init__(self, exchange: Exchange, status: int, decode: Callable[[bytes], bytes] = bytes) -> None:
        self._exchange, self._status, self._decode = exchange, status, decode
        self._parts: list[bytes] | None = []
        self._tail = b""
        exchange.receiving(self)

    def keep(self, part: bytes) -> bytes:
        if self._parts is not None:
            self._parts.append(part)
            self._tail = (self._tail + part)[-256:]
            if _LAST_EVENT.search(self._tail):
                self.end()
        return part

    def end(self, was_left: bool = False) -> None:
        parts, self._parts = self._parts, None
        if parts is not None:
            self._exchange.observe(self._status, self._decode(b"".join(parts)), was_left)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A connection that breaks was not left by the app."""
        try:
            yield
        except Exception:
            self.end()
            raise


def json_body(body: Any) -> Any:
    if not isinstance(body, bytes | bytearray | str) or body[:64].lstrip()[:1] not in (b"{", "{"):
        return None
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def is_sending() -> bool:
    """Whether a client that we have intercepted is passing its request down to another, as litellm's httpx does."""
    return _SENDING.get()


@contextmanager
def sending() -> Iterator[None]:
    token = _SENDING.set(True)
    try:
        yield
    finally:
        _SENDING.reset(token)
