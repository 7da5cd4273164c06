"""Gives the well-known libraries that open files in native code the paths of the copies."""

import os
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from rolecall._internal.isolation.files import hooks
from rolecall._internal.isolation.hooks import Function
from rolecall._internal.isolation.overlay import Overlay

# What a database keeps beside its file, by the end of the name.
_SQLITE = ("-wal", "-journal")
_DBM = (".db", ".dir", ".pag", ".dat", ".bak", *_SQLITE)

# Each function, with the position and the name of its path, and the files that belong to that.
_WRITERS: dict[str, tuple[int, str, tuple[str, ...]]] = {
    "dbm:open": (0, "file", _DBM),
    "duckdb:connect": (0, "database", (".wal",)),
    "faiss:write_index": (1, "fname", ()),
    "lancedb:connect": (0, "uri", ()),
    "lancedb:connect_async": (0, "uri", ()),
    "pyarrow.parquet:ParquetWriter.__init__": (1, "where", ()),
}
_READERS = {"faiss:read_index": (0, "fname"), "pyarrow.parquet:read_table": (0, "source")}

# The actions of SQLite's authorizer that change a database: from CREATE INDEX to INSERT, UPDATE, ALTER TABLE...
_SQLITE_CHANGES = {*range(1, 19), 23, 26, 27, 28, 29, 30}
_SQLITE_ATTACH, _SQLITE_OK, _SQLITE_DENY = 24, 0, 1


def install() -> None:
    for target in ("sqlite3:connect", "pysqlite3:connect"):
        hooks.add_on_import(target, _connect_sqlite)
        hooks.add_on_import(target.replace(":", ".dbapi2:"), _connect_sqlite)
    for target, (position, name, endings) in _WRITERS.items():
        hooks.add_on_import(target, partial(_with_path, position, name, partial(_to_change, endings=endings)))
    for target, (position, name) in _READERS.items():
        hooks.add_on_import(target, partial(_with_path, position, name, Overlay.to_read))
    hooks.add_on_import("chromadb.config:Settings.require", _chroma_setting)


def _to_change(overlay: Overlay, path: str, endings: tuple[str, ...] = ()) -> str:
    """These libraries make the folders on the way themselves."""
    with hooks.bypassed(False):
        os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
    actual = overlay.to_change(path)
    for ending in endings:
        overlay.to_change(overlay.place_of(path) + ending)
    return actual


def _is_file_name(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and not any(mark in str(value) for mark in ("://", ":memory:", "md:"))


def _with_path(
    position: int, name: str, locate: Function, overlay: Overlay, original: Function, /, *args: Any, **options: Any
) -> Any:
    given = list(args)
    if len(given) > position and _is_file_name(given[position]):
        given[position] = locate(overlay, os.fspath(given[position]))
    elif _is_file_name(options.get(name)):
        options[name] = locate(overlay, os.fspath(options[name]))
    with hooks.bypassed(False):
        return original(*given, **options)


def _chroma_setting(overlay: Overlay, original: Function, settings: Any, key: str) -> Any:
    value = original(settings, key)
    return _to_change(overlay, value) if key == "persist_directory" and value else value


def _connect_sqlite(overlay: Overlay, original: Function, database: Any, *args: Any, **options: Any) -> Any:
    """A database that the app may not change is copied too, since even reading one can write beside it."""
    name, query = os.fsdecode(database), None
    if name.startswith("file:") and options.get("uri"):
        parts = urlsplit(name)
        name, query = unquote(parts.path), parts.query
    read_only = None
    if name not in ("", ":memory:") and "mode=memory" not in (query or ""):
        place = overlay.place_of(name)
        if not overlay.may_change(name):
            if not os.path.isfile(place):
                overlay.refuse(place)
            read_only, name = place, overlay.private_copy(place, _SQLITE)
        elif os.path.isdir(overlay.to_read(os.path.dirname(place))):
            name = _to_change(overlay, name, _SQLITE)
        else:  # SQLite has an error of its own for that
            name = os.path.join(os.devnull, "missing")
        database = name if query is None else f"{Path(name).as_uri()}?{query}"
    connection = original(database, *args, **options)
    connection.set_authorizer(partial(_authorize, overlay, read_only))
    return connection


def _authorize(
    overlay: Overlay, read_only: str | None, action: int, subject: Any, detail: Any, schema: Any, trigger: Any
) -> int:
    """ATTACH and VACUUM INTO name their files in SQL, where no hook can change the path."""
    if action == _SQLITE_ATTACH and subject not in ("", ":memory:"):
        place = os.path.realpath(subject) if subject else "a database that ATTACH names"
        refused = None if overlay.is_free(place) else place
    else:
        refused = read_only if action in _SQLITE_CHANGES and schema != "temp" else None
    if refused is None:
        return _SQLITE_OK
    overlay.refusals.files[refused] = None
    return _SQLITE_DENY
