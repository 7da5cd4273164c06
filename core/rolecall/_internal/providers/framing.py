"""How a stream's chunks go over HTTP: as server-sent events, as lines of JSON, or in Amazon's event stream."""

import json
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

Chunk = tuple[str | None, Any]  # the event's name, if it has one, and its JSON or, as `[DONE]` is, its text


class Framing(Protocol):
    content_type: str

    def write(self, chunks: Iterable[Chunk]) -> bytes: ...
    def read(self, body: bytes) -> Iterator[Chunk]:
        """A last chunk that was cut short is left out."""


def _serialized(data: Any) -> str:
    return data if isinstance(data, str) else json.dumps(data)


def _whole_lines(body: bytes) -> list[bytes]:
    lines = body.splitlines()
    return lines if body.endswith((b"\n", b"}")) else lines[:-1]


class ServerSentEvents:
    content_type = "text/event-stream"

    def write(self, chunks: Iterable[Chunk]) -> bytes:
        lines = []
        for name, data in chunks:
            if name:
                lines.append(f"event: {name}\n")
            lines.append(f"data: {_serialized(data)}\n\n")
        return "".join(lines).encode()

    def read(self, body: bytes) -> Iterator[Chunk]:
        data = (line[5:].strip() for line in _whole_lines(body) if line.startswith(b"data:"))
        return ((None, json.loads(each)) for each in data if each.startswith(b"{"))


class JsonLines:
    content_type = "application/x-ndjson"

    def write(self, chunks: Iterable[Chunk]) -> bytes:
        return "".join(f"{_serialized(data)}\n" for _, data in chunks).encode()

    def read(self, body: bytes) -> Iterator[Chunk]:
        return ((None, json.loads(line)) for line in _whole_lines(body) if line.strip())


class JsonArray:
    content_type = "application/json"

    def write(self, chunks: Iterable[Chunk]) -> bytes:
        return ("[" + ",\r\n".join(_serialized(data) for _, data in chunks) + "]").encode()

    def read(self, body: bytes) -> Iterator[Chunk]:
        return ((None, each) for each in json.loads(body))


class EventStream:
    """Each message is its length, its headers' length, a checksum, the headers, the payload, and another checksum."""

    content_type = "application/vnd.amazon.eventstream"
    _STRING = 7  # the type of a header's value; Bedrock uses no other

    def write(self, chunks: Iterable[Chunk]) -> bytes:
        return b"".join(self._message(name or "chunk", _serialized(data).encode()) for name, data in chunks)

    def _message(self, name: str, payload: bytes) -> bytes:
        fields = {b":event-type": name.encode(), b":content-type": b"application/json", b":message-type": b"event"}
        headers = b"".join(
            bytes([len(key)]) + key + struct.pack(">BH", self._STRING, len(value)) + value
            for key, value in fields.items()
        )
        lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        message = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
        return message + struct.pack(">I", zlib.crc32(message))

    def read(self, body: bytes) -> Iterator[Chunk]:
        """An exception is named `error`."""
        start = 0
        while len(body) - start >= 16:
            size, header_size = struct.unpack_from(">II", body, start)
            if not 16 <= size <= len(body) - start:
                return
            headers, at, end = {}, start + 12, start + 12 + header_size
            while at < end:
                # A header is its name's length (1 byte), the name, a type (1), its value's length (2) and the value.
                value_at = at + body[at] + 4
                value_end = value_at + int.from_bytes(body[value_at - 2 : value_at])
                headers[body[at + 1 : value_at - 3]] = body[value_at:value_end]
                at = value_end
            yield headers.get(b":event-type", b"error").decode(), json.loads(body[end : start + size - 4] or b"{}")
            start += size
