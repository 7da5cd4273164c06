"""Bytes to lines, and lines to JSON documents, in constant memory. One damaged document hides no other."""

import gzip
import io
import itertools
import json
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from dataclasses import dataclass
from typing import IO, Any

from pydantic import ValidationError

from rolecall._internal.encoding import decode, open_text, undecoded_line
from rolecall._internal.errors import RolecallError
from rolecall._internal.values import clean, shorten
from rolecall.run import Run

MAX_BYTES = 64 << 20  # of one document or line; a file may hold any number of them
MAX_VALUES = 4_000_000
MAX_EVENTS = 300_000
MAX_DEPTH = 200

COLOUR = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_STARTS_JSON = re.compile(rb"""\s*(?:\{|\[\s*(?:[\[{\]"']|$))""")
_BOM = b"\xef\xbb\xbf"
_SPACE = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder()


@dataclass
class Damage:
    cause: str


Advance = Callable[[int], None]  # told how many bytes of a file were read
Item = tuple[int, Any]  # a line number, and a Run, parsed JSON or Damage


class _Rejoined(io.RawIOBase):
    """A stream with the bytes put back that were read to recognise it. A pipe cannot seek."""

    def __init__(self, head: bytes, rest: Any, advance: Advance) -> None:
        self.head, self.rest, self.advance = head, rest, advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, self.head = self.head[: len(buffer)] or self.rest.read1(len(buffer)), self.head[len(buffer) :]
        buffer[: len(data)] = data
        self.advance(len(data))
        return len(data)


def check_length(pieces: Sized) -> None:
    """For a Run that is gathered from many lines."""
    if len(pieces) > MAX_EVENTS:
        raise RolecallError(f"a run in it holds more than the limit of {MAX_EVENTS:,} events")


def _peek(file: Any, advance: Advance) -> tuple[bytes, Any]:
    head = file.read(4)
    return head, io.BufferedReader(_Rejoined(head, file, advance), 1 << 16)


def lines(file: IO[bytes], advance: Advance) -> Iterator[bytes]:
    """The lines as UTF-8, from any Unicode encoding, compressed or not."""
    head, stream = _peek(file, advance)
    if head.startswith(b"\x1f\x8b"):
        head, stream = _peek(gzip.GzipFile(fileobj=stream), lambda count: None)
    text = open_text(stream)
    is_utf8 = text.encoding.startswith("utf-8")  # the parsers take its bytes as they are, which is faster
    while line := (stream.readline(MAX_BYTES + 1) if is_utf8 else text.readline(MAX_BYTES + 1).encode()):
        if len(line) > MAX_BYTES:
            raise RolecallError(f"a line is longer than the limit of {MAX_BYTES >> 20} MB")
        line = line.removeprefix(_BOM)
        if line[-1:] == b"\n":
            yield line
        else:  # the last line, or a whole file whose lines end in CR alone
            yield from line.splitlines(keepends=True)


def text_of(raw: bytes) -> str:
    """Of what `lines` gave. The mark says that it is UTF-8, whatever its first bytes look like."""
    return decode(_BOM + raw)


def documents(source: Iterable[bytes], first_line: int = 1) -> Iterator[Item]:
    """Each JSON document, whether it takes a line or many. Lines of plain text before the first are a preamble."""
    held: list[bytes] = []
    start = size = 0
    begun = first_line > 1
    for number, line in enumerate(source, first_line):
        if b"\x1b" in line:  # never part of valid JSON
            line = COLOUR.sub(b"", line)
        opens = line[:1] in (b"{", b"[")
        if held and opens and not _is_open(held):
            yield from _parse(held, start)
            held = []
        if held:
            held.append(line)
            if (size := size + len(line)) > MAX_BYTES:
                raise RolecallError(f"the document on line {start} is larger than the limit of {MAX_BYTES >> 20} MB")
        elif opens and (run := as_run(line)):
            begun = True
            yield number, run
        elif not line.isspace() and line and (begun or _STARTS_JSON.match(line) or b'":' in line):
            held, start, size, begun = [line], number, len(line), True
    if held:
        yield from _parse(held, start)


def _is_open(held: list[bytes]) -> bool:
    last = next((line for line in reversed(held[-50:]) if not line.isspace()), b"")
    return last.rstrip().endswith((b",", b"[", b":"))


def _too_much(raw: bytes) -> str | None:
    if len(raw) > MAX_VALUES:
        if sum(map(raw.count, (b",", b"{", b"["))) > MAX_VALUES:
            return f"holds more than the limit of {MAX_VALUES:,} values"
        if max(map(raw.count, (b'"kind"', b'"role"', b'"source"', b'"sender"', b'"from"'))) > MAX_EVENTS:
            return f"holds more than the limit of {MAX_EVENTS:,} events"
    return None


def as_run(raw: bytes) -> Run | None:
    """The fast way, for what is plainly our own format. All else, and every error, goes the slow way."""
    if b'"events"' not in raw or _too_much(raw):
        return None
    try:
        return Run.model_validate_json(raw)
    except ValidationError:
        return None


def _parse(held: list[bytes], start: int) -> Iterator[Item]:
    raw = b"".join(held)
    if cause := _too_much(raw):
        yield start, Damage(cause)
        return
    if len(held) > 1 and (run := as_run(raw)):
        yield start, run
        return
    text = text_of(raw)
    if undecoded := undecoded_line(text):
        yield start + undecoded - 1, Damage("not UTF-8 text; save the file as UTF-8")
        damaged: int | None = start
    else:
        damaged = yield from _values(text, start)
    if damaged is not None:  # a line that was cut off after a comma has taken the next one with it
        for number, each in itertools.islice(enumerate(held, start), damaged - start + 1, None):
            if each.lstrip().startswith(b"{") and (run := as_run(each)):
                yield number, run


def _values(text: str, start: int) -> Generator[Item, None, int | None]:
    """Ends at the first value that is damaged, and returns the line on which that starts."""
    line, position, counted = start, 0, 0
    try:
        while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            line, counted = line + text.count("\n", counted, position), position
            value, position = _DECODER.raw_decode(text, position)
            yield line, _cleaned(value, 1)
        return None
    except json.JSONDecodeError as error:
        yield _explain(error, text, counted, line, start)
    except RecursionError:
        yield line, Damage(f"nested deeper than the limit of {MAX_DEPTH} levels")
    except ValueError:
        yield line, Damage("holds a number with too many digits")
    return line


def _explain(error: json.JSONDecodeError, text: str, position: int, line: int, start: int) -> Item:
    if re.match(r"[\[{\s]*'", text[position : position + 200]):
        return line, Damage("not JSON: it has single quotes, as Python prints a dict; save it with json.dump")
    if error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated"):
        return line, Damage("the JSON that starts here is cut short")
    near = shorten(text[error.pos : error.pos + 200].partition("\n")[0], 30)
    return start + error.lineno - 1, Damage(f"not valid JSON: {error.msg} (column {error.colno}, at {near!r})")


def _cleaned(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return clean(value)
    if not isinstance(value, dict | list):
        return value
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, list):
        return [_cleaned(item, depth + 1) for item in value]
    return {clean(key): _cleaned(item, depth + 1) for key, item in value.items()}
