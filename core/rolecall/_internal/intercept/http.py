"""What the patches on all HTTP clients share."""

import asyncio
import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from rolecall._internal.providers.exchange import Response

_SENDING: ContextVar[bool] = ContextVar("rolecall_sending", default=False)
# Many clients stop reading at these events, and neither ask for more nor close the response.
_LAST_EVENT = re.compile(rb"\n(data: ?\[DONE\]|event: ?message_stop)\r?\n")
_FORM_FIELD = re.compile(
    rb'\ncontent-disposition: form-data; name="([^"]*)".*\n(?:.+\r\n)*\r\n([^\r]{0,200})', re.IGNORECASE
)


class Exchange:
    """One model request. If it has no answer, it goes to the provider, and `Tap` collects what comes back."""

    hold_from: re.Pattern[bytes] | None = None  # from here on, a live reply is kept from the app until it is observed
    withheld: Exception | None = None  # once it is observed, why the app must not get the rest

    def reply(self) -> Response | None:
        """Its answer, when the app may have that."""
        for pause in self.waits():
            time.sleep(pause)
        if (answer := self.answer()) is None:
            return None
        self.commit()
        return self.unless_withheld(answer)

    async def areply(self) -> Response | None:
        for pause in self.waits():
            await asyncio.sleep(pause)
        if (answer := self.answer()) is None:
            return None
        await self.acommit()
        return self.unless_withheld(answer)

    def waits(self) -> Iterator[float]:
        """Pauses to sleep for before it is answered."""
        yield from ()

    def answer(self) -> Response | None:
        raise NotImplementedError

    def receiving(self, tap: "Tap") -> None:
        """The provider's response has begun. The app may never read it to its end, nor close it."""

    def observe(self, status: int, body: bytes, was_left: bool) -> None:
        """With `was_left`, the app did not read to the end, though it may have read all that matters."""

    def commit(self) -> None:
        """Waits until the reply is in the store. If that fails, it is withheld."""

    async def acommit(self) -> None:
        pass

    def unless_withheld(self, answer: Response) -> Response:
        return answer


# (method, URL, the body as `request_body` gives it, headers) -> the exchange, or None for traffic that is none of ours
Intercept = Callable[[str, str, Any, Mapping[str, Any]], Exchange | None]


class Tap:
    """Collects a live response while the app reads it, so that a stream reaches the app as it comes.

    Once it `is_holding`, the part that was just kept is not for the app yet. Keep all the rest, and call `release`.
    Call that too before you hand over the part with which it `has_ended`.
    """

    def __init__(self, exchange: Exchange, status: int) -> None:
        self._exchange, self._status = exchange, status
        self.is_holding = False
        self._parts: list[bytes] | None = []
        self._tail = b""
        exchange.receiving(self)

    def keep(self, part: bytes) -> bytes:
        if self._parts is not None:
            self._parts.append(part)
            latest, marker = self._tail + part, self._exchange.hold_from
            self.is_holding = self.is_holding or bool(marker and marker.search(latest))
            self._tail = latest[-256:]
            if _LAST_EVENT.search(self._tail):
                self.end()
        return part

    @property
    def has_ended(self) -> bool:
        return self._parts is None

    def end(self, was_left: bool = False) -> None:
        parts, self._parts = self._parts, None
        if parts is not None:
            self._exchange.observe(self._status, b"".join(parts), was_left)

    def release(self) -> None:
        """Raises if the app must not get what was held."""
        self.end()
        self._exchange.commit()
        self._stop_holding()

    async def arelease(self) -> None:
        self.end()
        await self._exchange.acommit()
        self._stop_holding()

    def _stop_holding(self) -> None:
        if self._exchange.withheld:
            raise self._exchange.withheld
        self.is_holding = False

    def passing(self, parts: Iterator[bytes]) -> Iterator[bytes]:
        """The parts, each when the app may have it."""
        with self.reading():
            for part in map(self.keep, parts):
                if self.is_holding:
                    part += b"".join(map(self.keep, parts))
                if self.is_holding or self.has_ended:
                    self.release()
                yield part
        self.release()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Ends the response if its connection breaks, so that it does not count as abandoned by the app."""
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


def request_body(body: Any) -> Any:
    """Its JSON, or the start of each field of a multipart form. None if it is neither, or is not at hand."""
    if isinstance(body, bytes) and body.startswith(b"--"):
        return Form((name.decode("latin-1"), value.decode("latin-1")) for name, value in _FORM_FIELD.findall(body))
    return json_body(body)


class Form(dict[str, Any]):
    """The fields of a multipart body. No API that we answer takes one."""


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
