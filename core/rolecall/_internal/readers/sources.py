"""From paths to Runs: files, folders, globs and standard input."""

import glob
import itertools
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext

from rolecall._internal.errors import RolecallError
from rolecall._internal.readers import stream, twin
from rolecall._internal.readers.stream import Advance, Damage, Item
from rolecall.run import Run

Found = tuple[str, Run | RolecallError]  # where it is, as `file` or `file:line`

# What lies beside runs in a folder and never is one. All else is read, so that no damaged run is passed over.
_NEVER_RUNS = (
    ".yaml",
    ".yml",
    ".toml",
    ".md",
    ".py",
    ".pyc",
    ".html",
    ".xml",
    ".png",
    ".jpg",
    ".pdf",
    ".csv",
    "-wal",
    "-shm",
    ".schema.json",
)


def expand(paths: Iterable[str]) -> Iterator[str | RolecallError]:
    for path in paths:
        is_glob = not os.path.lexists(path) and any(char in path for char in "*?[")
        matches = sorted(glob.glob(path, recursive=True)) if is_glob else [path]
        files = list(dict.fromkeys(file for match in matches for file in _files(match)))
        yield from files
        if not files:
            yield RolecallError(f"{path}: {'matches no file' if is_glob else 'holds no runs'}")


def _files(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
        return
    unreadable: list[OSError] = []
    for folder, folders, names in os.walk(path, onerror=unreadable.append):
        folders[:] = sorted(
            name for name in folders if not name.startswith((".", "__")) and not name.endswith("-locks")
        )
        for name in sorted(names):
            if not name.startswith(".") and not name.lower().endswith(_NEVER_RUNS):
                yield os.path.join(folder, name)
    yield from (str(error.filename) for error in unreadable)  # opening it says why


def size_of(paths: Iterable[str]) -> int:
    return sum(os.path.getsize(file) for file in expand(paths) if isinstance(file, str) and os.path.isfile(file))


def read_file(
    path: str, advance: Advance = lambda count: None, folder: str = "", twins: bool = False
) -> Iterator[Found]:
    """With `twins`, a Run may come as its twin."""

    def lines() -> Iterator[bytes]:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(os.path.join(folder, path), "rb") as file:
            yield from stream.lines(file, advance)

    return _guarded(lines(), "<stdin>" if path == "-" else path, 1, twins)


def stretches(path: str, size: int) -> Iterator[tuple[int, int, int]]:
    """(start, end, first line) of parts that can be read apart: each starts with a Run of ours on a line of its own.

    Nothing for a file that does not start that way.
    """
    if not os.path.isfile(path):
        return
    try:
        with open(path, "rb") as file:
            start, line = 0, 1
            held = file.readline(stream.MAX_BYTES)
            if not _is_run(held):
                return
            while held:  # the first line of the next stretch
                first, last, left = line, held, size
                line += 1
                # The workers wait for this, so it only counts lines, in pieces that stay in cache.
                while left > 0 and (last := file.read(min(left, 1 << 16))):
                    left -= len(last)
                    line += len(last) - len(last.replace(b"\n", b""))
                last += file.readline(stream.MAX_BYTES)
                line += 1
                while (held := file.readline(stream.MAX_BYTES)) and not _is_start(last, held):
                    line, last = line + 1, held
                end = file.tell() - len(held)
                yield start, end, first
                start = end
    except OSError as error:
        raise RolecallError(f"{path}: {_cause(error)}") from None


def _is_start(before: bytes, line: bytes) -> bool:
    return before.endswith((b"}\n", b"}\r\n")) and line.startswith(b"{") and _is_run(line)


def _is_run(line: bytes) -> bool:
    return bool(twin.parse(line) or stream.as_run(line))


def read_stretch(path: str, folder: str, start: int, end: int, line: int, twins: bool) -> Iterator[Found]:
    def lines() -> Iterator[bytes]:
        with open(os.path.join(folder, path), "rb", buffering=1 << 16) as file:
            file.seek(start)
            left = end - start
            while left > 0 and (each := file.readline(stream.MAX_BYTES)):
                left -= len(each)
                yield each

    return _guarded(lines(), path, line, twins)


def _guarded(lines: Iterator[bytes], name: str, first_line: int, twins: bool) -> Iterator[Found]:
    try:
        yield from _read(_runs(lines, first_line, twins), name)
    except (OSError, EOFError, zlib.error, UnicodeError, RolecallError) as error:
        yield name, RolecallError(f"{name}: {_cause(error)}")


def _cause(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return "its text is damaged, or changes its encoding half way; save it as UTF-8"
    if isinstance(error, OSError) and error.strerror:
        return f"cannot read it: {error.strerror}"
    return str(error) if isinstance(error, RolecallError) else f"the gzip data is damaged: {error}"


def _read(items: Iterator[Item], name: str) -> Iterator[Found]:
    last, count = None, 0
    for line, item in items:
        count = count + 1 if line == last else 1  # of the Runs in one document
        source = name if line == 1 and (last or 1) == 1 else f"{name}:{line}"
        if count > 1:
            source += f"#{count}"
        last = line
        yield source, RolecallError(f"{name}:{line}: {item.cause}") if isinstance(item, Damage) else item
    if last is None:
        raise RolecallError("holds no runs: it is empty, or in no format that Rolecall reads")


def _runs(lines: Iterator[bytes], first_line: int, twins: bool) -> Iterator[Item]:
    """A file that starts with Runs of our own needs no other reader, and does not wait for them to load."""
    head: list[bytes] = []
    for number, line in enumerate(lines, first_line):
        if not (run := (twins and twin.parse(line)) or stream.as_run(line)):
            head.append(line)
            break
        yield number, run
    if head:
        from rolecall._internal.readers import formats

        yield from formats.runs(itertools.chain(head, lines), number)
