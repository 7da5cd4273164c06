"""Reading and writing users' files. An output replaces only a file of its own kind."""

import os
import re
import stat
import sys
from collections.abc import Callable, Hashable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from rolecall._internal.encoding import decode, open_text, undecoded_line
from rolecall._internal.errors import RolecallError
from rolecall._internal.values import clean

StrPath = str | os.PathLike[str]

_HEAD = 1 << 16  # characters, in which a file shows its kind
_SQLITE_SIDE_FILE = re.compile(r"-(wal|shm|journal)$")


class Kind(NamedTuple):
    """What an output option writes. `fits` says whether a file is one, also as an earlier release wrote it."""

    name: str
    fits: Callable[[StrPath], bool]


def _starts_like(pattern: str) -> Callable[[StrPath], bool]:
    return lambda path: bool(re.match(pattern, _head(path)))


def _head(path: StrPath) -> str:
    """The start of a file. One that is not text gives a NUL, which is neither blank nor of any kind."""
    try:
        with open(path, "rb") as file:
            return open_text(file).read(_HEAD)
    except UnicodeError:
        return "\0"


PAGE = Kind(
    "a report of Rolecall's",
    _starts_like(
        r"<!doctype html>\s*<html [^>]*>(\s*<meta [^>]*>){2}\s*"
        r"<meta [^>]*default-src 'none'; style-src 'unsafe-inline'[^>]*>\s*<title>[^<]*([Rr]olecall|\[redacted)"
    ),
)
JUNIT = Kind(
    "a JUnit report of Rolecall's",
    _starts_like(
        r'<\?xml version="1.0" encoding="utf-8"\?>\r?\n'
        r'<testsuites( tests="\d+" failures="\d+" errors="\d+"( skipped="\d+")?)>\r?\n<testsuite name="[^"]*"\1>'
    ),
)
SARIF = Kind("a SARIF report of Rolecall's", _starts_like(r'(?s)\{\s*"version": "2.1.0",.{,300}"name": "Rolecall"'))
BASELINE = Kind("a baseline", _starts_like(r'(?s)(?=.*"format"\s*:)(?=.*"findings"\s*:)'))
RECORDING = Kind("a recording", _starts_like(r"(?ms)(?=.*^format: +\d+\s)(?=.*^exchanges:)"))
SNAPSHOT = Kind("a snapshot", _starts_like(r"(?ms)(?=.*^snapshot: +\d+\s)(?=.*^roles:)"))


def read_text(path: StrPath, limit: int) -> str:
    """A whole file, in whichever Unicode encoding it was saved."""
    try:
        with open(path, "rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise RolecallError(f"{path}: cannot read it: {error.strerror}") from None
    if len(raw) > limit:
        raise RolecallError(f"{path}: larger than the limit of {limit >> 20} MB")
    try:
        text = decode(raw)
    except UnicodeDecodeError as error:
        raise RolecallError(f"{path}:1: not {error.encoding.upper()} text; save the file as UTF-8") from None
    if line := undecoded_line(text):
        raise RolecallError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8")
    return text


def text_or_nothing(path: StrPath, limit: int | None = None) -> str:
    """For a file of the app's that is only looked through, and that may be missing or no text."""
    try:
        with open(path, "rb") as file:
            return clean(open_text(file).read(limit))
    except (OSError, ValueError):
        return ""


def identity(path: StrPath) -> Hashable:
    """The same for two names of one file, be it there yet or not."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def is_stream(path: StrPath) -> bool:
    """A pipe, a terminal or the like, which is written to and never replaced."""
    try:
        mode = os.stat(path).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISCHR(mode) or _descriptor(path) is not None


def _descriptor(path: StrPath) -> int | None:
    """The open descriptor that a path such as /dev/stdout names. It may be a log that the shell has opened."""
    named = re.fullmatch(r"/dev/fd/(\d+)", os.fspath(path))
    for descriptor in [int(named[1])] if named else [1, 2]:
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


def check_writable(path: StrPath, inputs: Iterable[StrPath | None] = (), kind: Kind | None = None) -> None:
    """Fails before the work is done, not after it."""
    try:
        if is_stream(path):
            return
        target = Path(os.path.realpath(path))
        if identity(target) in map(identity, filter(None, inputs)):
            raise RolecallError(f"{path}: is one of this command's inputs, and would be overwritten")
        database = _SQLITE_SIDE_FILE.sub("", str(target))
        if database != str(target) and os.path.isfile(database):
            raise RolecallError(f"{path}: belongs to the database beside it, and would be overwritten")
        folder = next((parent for parent in target.parents if parent.exists()), target)
        is_open = not target.exists() or (target.is_file() and os.access(target, os.W_OK))
        if not (is_open and folder.is_dir() and os.access(folder, os.W_OK)):
            raise RolecallError(f"{path}: cannot write there")
        if kind and target.exists() and not (kind.fits(target) or _is_blank(target)):
            raise RolecallError(
                f"{path}: is not {kind.name}, and would be overwritten; name another file, or delete this one"
            )
    except OSError as error:
        raise RolecallError(f"{path}: cannot write there: {error.strerror}") from None


def _is_blank(file: Path) -> bool:
    """As from mktemp. An empty module, such as __init__.py, is still a part of an app."""
    return file.suffix != ".py" and file.stat().st_size < _HEAD and not _head(file).strip()


def check_store_file(path: StrPath) -> None:
    """Refuses to make a store of a file that holds anything else, such as the app's own database."""
    import sqlite3

    if not os.path.isfile(path) or not os.path.getsize(path):
        return
    try:
        # Through SQLite, since closing the file in any other way would drop this process's locks on it.
        with closing(sqlite3.connect(os.path.abspath(path), timeout=0)) as database:
            names = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    except sqlite3.DatabaseError:  # it is busy, damaged or no database, and opening the store says which
        return
    # SQLite takes a file of one byte for an empty database.
    if "rolecall_meta" not in names and (names or os.path.getsize(path) == 1):
        raise RolecallError(f"{path}: holds other data and no store; give the store a file of its own")


def write_output(path: StrPath, kind: Kind, text: str | Iterable[str]) -> None:
    """Looks at what is there once more, since the app may have written it in the meantime."""
    check_writable(path, kind=kind)
    write_text(path, text)


def write_text(path: StrPath, text: str | Iterable[str]) -> None:
    """Replaces a file in one step, so that an interrupted write leaves the old one."""
    parts = [text] if isinstance(text, str) else text
    try:
        if is_stream(path):
            sys.stdout.flush()
            descriptor = _descriptor(path)
            with open(path if descriptor is None else os.dup(descriptor), "w", encoding="utf-8") as file:
                file.writelines(parts)
            return
        target = Path(path).resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
        try:
            with open(draft, "w", encoding="utf-8", newline="\n") as file:
                file.writelines(parts)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise RolecallError(f"{path}: cannot write it: {error.strerror}") from None


def check_absent(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        if os.path.lexists(folder / name):
            raise RolecallError(f"{folder / name} exists, and nothing is ever overwritten")


def create_files(folder: Path, files: dict[str, str]) -> None:
    """Writes all of them or, if one exists, none."""
    check_absent(folder, files)
    for name, text in files.items():
        write_text(folder / name, text)
