"""Gives the well-known libraries that open files in native code the paths of the copies."""

import os
from contextlib import suppress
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

# Each function that opens a database, with the position and the name of its path, and the files beside that.
_DATABASES = {
    "dbm:open": (0, "file", _DBM),
    "duckdb:connect": (0, "database", (".wal",)),
    "lancedb:connect": (0, "uri", ()),
    "lancedb:connect_async": (0, "uri", ()),
}
_WRITERS = {
    "cv2:imwrite": (0, "filename"),
    "faiss:write_index": (1, "fname"),
    "pandas:DataFrame.to_parquet": (1, "path"),
    **{f"polars:DataFrame.write_{form}": (1, "file") for form in ("csv", "ipc", "json", "ndjson", "parquet")},
    "pyarrow.csv:write_csv": (1, "output_file"),
    "pyarrow.feather:write_feather": (1, "dest"),
    "pyarrow.parquet:ParquetWriter.__init__": (1, "where"),
    "pymupdf:Document.save": (1, "filename"),
    "pymupdf:Pixmap.save": (1, "filename"),
    "readline:append_history_file": (1, "filename"),
    "readline:write_history_file": (0, "filename"),
}
_READERS = {
    "cv2:imread": (0, "filename"),
    "faiss:read_index": (0, "fname"),
    "pyarrow.parquet:read_table": (0, "source"),
    "pymupdf:Document.__init__": (1, "filename"),
}

# The actions of SQLite's authorizer that change a database: from CREATE INDEX to INSERT, UPDATE, ALTER TABLE...
_SQLITE_CHANGES = {*range(1, 19), 23, 26, 27, 28, 29, 30}
_SQLITE_ATTACH, _SQLITE_OK, _SQLITE_DENY = 24, 0, 1


def install() -> None:
    for target in ("sqlite3:connect", "pysqlite3:connect"):
        hooks.add_on_import(target, _connect_sqlite)
        hooks.add_on_import(target.replace(":", ".dbapi2:"), _connect_sqlite)
    for target, (position, name, endings) in _DATABASES.items():
        hooks.add_on_import(target, partial(_with_path, position, name, partial(_database, endings=endings)))
    for functions, locate in ((_WRITERS, Overlay.to_change), (_READERS, Overlay.to_read)):
        for target, (position, name) in functions.items():
            hooks.add_on_import(target, partial(_with_path, position, name, locate))
    hooks.add_on_import("_winapi:CopyFile2", _copy_on_windows)
    hooks.add_on_import("chromadb.config:Settings.require", _chroma_setting)


def _database(overlay: Overlay, path: str, endings: tuple[str, ...] = ()) -> str:
    """One that the app may not change is copied too, since even reading it can write beside it."""
    place = overlay.place_of(path)
    if os.path.exists(place) and not overlay.may_change(path):
        return overlay.private_copy(place, endings)
    with hooks.bypassed(False):  # these libraries make the folders on the way themselves
        os.makedirs(os.path.dirname(place), exist_ok=True)
    actual = overlay.to_change(path)
    for ending in endings:
        overlay.to_change(path + ending)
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


def _copy_on_windows(overlay: Overlay, original: Function, source: str, target: str, *args: Any) -> Any:
    """`shutil.copy2` uses it."""
    return original(overlay.to_read(source), overlay.to_change(target, needs="an empty file"), *args)


def _chroma_setting(overlay: Overlay, original: Function, settings: Any, key: str) -> Any:
    value = original(settings, key)
    return _database(overlay, value) if key == "persist_directory" and value else value


def _connect_sqlite(overlay: Overlay, original: Function, database: Any, *args: Any, **options: Any) -> Any:
    name, query = os.fsdecode(database), None
    if name.startswith("file:"):  # many builds of SQLite take it for a URI even without being told
        parts, options = urlsplit(name), options | {"uri": True}
        name, query = unquote(parts.path), parts.query
    read_only = None
    if name not in ("", ":memory:") and "mode=memory" not in (query or ""):
        place = overlay.place_of(name)
        read_only = None if overlay.may_change(name) else place
        has_folder = os.path.isdir(overlay.to_read(os.path.dirname(place)))
        name = _database(overlay, name, _SQLITE) if has_folder else os.path.join(os.devnull, "SQLite cannot open this")
        database = name if query is None else f"{Path(name).as_uri()}?{query}"
    connection = original(database, *args, **options)
    with suppress(Exception):  # the app meets what is wrong with the file at its own first statement
        connection.cursor().execute("PRAGMA synchronous = OFF").close()  # a copy need not survive a power cut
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
