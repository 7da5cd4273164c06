"""From paths to Runs: files, folders, globs and standard input."""

import glob
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import IO

from rolecall._errors import RolecallError
from rolecall.readers import _formats, _stream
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
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__")))
        for name in sorted(names):
            if not name.startswith(".") and not name.lower().endswith(_NEVER_RUNS):
                yield os.path.join(folder, name)
    yield from (str(error.filename) for error in unreadable)  # opening it says why


def read_paths(paths: Iterable[str]) -> Iterator[Found]:
    for file in expand(paths):
        if isinstance(file, RolecallError):
            yield str(file).partition(": ")[0], file
        else:
            yield from read_file(file)


def read_file(path: str) -> Iterator[Found]:
    name = "<stdin>" if path == "-" else path
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            yield from _read(file, name)
    except (OSError, EOFError, zlib.error, UnicodeError, RolecallError) as error:
        yield name, RolecallError(f"{name}: {_cause(error)}")


def _cause(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return "its text is damaged, or changes its encoding half way; save it as UTF-8"
    if isinstance(error, OSError) and error.strerror:
        return f"cannot read it: {error.strerror}"
    return str(error) if isinstance(error, RolecallError) else f"the gzip data is damaged: {error}"


def _read(file: IO[bytes], name: str) -> Iterator[Found]:
    count = 0
    for count, (line, item) in enumerate(_formats.runs(_stream.lines(file)), 1):
        source = name if count == line == 1 else f"{name}:{line}"
        yield source, RolecallError(f"{name}:{line}: {item.cause}") if isinstance(item, _stream.Damage) else item
    if not count:
        raise RolecallError("holds no runs: it is empty, or in no format that Rolecall reads")
