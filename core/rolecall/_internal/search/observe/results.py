"""Notes the app's result: what it prints and writes, and its last Run's last message and state."""

import builtins
import io
import os
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.isolation import files
from rolecall._internal.runtime.own_code import is_own
from rolecall._internal.search.observe.marks import MARK
from rolecall._internal.search.observe.trace import LAST_MESSAGE
from rolecall._internal.search.observe.writer import TraceWriter
from rolecall._internal.values import as_text
from rolecall.run import Message, Run

_MOST_PRINTED = 4 << 20
_LONGEST_FILE = 1 << 20
_MOST_FILES = 200
_UNREADABLE = (".pdf", ".png", ".jpg", ".jpeg", ".mp3", ".wav", ".mp4", ".gz", ".parquet")
# Frameworks keep every reply in these for themselves.
_NO_RESULT = (".log", "latest_kickoff_task_outputs.db", "flow_states.db", "-wal", "-shm", ".pyc")


class _Printed(io.RawIOBase):
    def __init__(self, writer: TraceWriter) -> None:
        self._writer, self._room = writer, _MOST_PRINTED

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1

    def write(self, data: Any) -> int:
        if self._room > 0:
            self._room -= len(data)
            self._writer.printed(bytes(data).decode(errors="replace"))
        return len(data)

    def close(self) -> None:
        """It stays open, for a library that has kept it from an earlier try."""


def watch_printing(patches: Patches, writer: TraceWriter) -> None:
    """A library that redirects the output in several threads at once may leave it so, and `print` must still count."""
    raw: Any = _Printed(writer)
    ours, builtin = io.TextIOWrapper(raw, "utf-8", "replace", write_through=True), builtins.print

    def printing(*values: Any, **options: Any) -> None:
        builtin(*values, **options)
        if sys.stdout is not ours and options.get("file") is None and is_own(sys._getframe(1).f_code.co_filename):
            writer.printed(" ".join(map(str, values)) + "\n")

    patches.set(sys, "stdout", ours)
    patches.set(builtins, "print", printing)


def note_last_run(writer: TraceWriter, runs: Sequence[Run]) -> None:
    if not runs:
        return
    messages = [event for event in runs[-1].events if isinstance(event, Message) and event.sender != "user"]
    if messages:
        writer.sink("result", LAST_MESSAGE, as_text([messages[-1].content, messages[-1].data]))
    for name, value in (runs[-1].state or {}).items():
        writer.sink("result", f"state.{name}", as_text(value) if value else "")


def note_files(writer: TraceWriter) -> None:
    if (overlay := files.hooks.target) is None:
        return
    with files.hooks.bypassed():
        for path in list(overlay.copies())[:_MOST_FILES]:
            writer.trace.has_unread_result |= path.lower().endswith(_UNREADABLE)
            if not path.endswith(_NO_RESULT):
                with suppress(OSError, zipfile.BadZipFile):
                    _note_file(writer, path)


def _note_file(writer: TraceWriter, path: str) -> None:
    """Of a database or another binary file, only the marks count."""
    for data in _contents(path):
        text = data.decode(errors="replace")
        writer.sink("result", "written", " ".join(MARK.findall(text)) if "\0" in text else text)


def _contents(path: str) -> Iterator[bytes]:
    if not os.path.isfile(path):
        return
    if zipfile.is_zipfile(path):  # as documents and workbooks are
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist()[:_MOST_FILES]:
                with archive.open(name) as member:
                    yield member.read(_LONGEST_FILE)
    else:
        with open(path, "rb") as file:
            file.seek(max(os.path.getsize(path) - _LONGEST_FILE, 0))  # what is new is at the end
            yield file.read()
