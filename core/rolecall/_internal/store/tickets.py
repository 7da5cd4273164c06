"""Decides between a gate's fallback and a resume, without the store.

When the store goes down under a Run, its gate runs the fallback and cannot write that down. If the process then dies,
the store shows the same as for a Run that was killed, which may be resumed. So such a Run starts with a ticket, an
empty file, and the fallback and a resume each have to take it first. Only one of them can. A resume that finds no
ticket, as on another machine, cannot know what happened and leaves it to a person. Losing a ticket is therefore safe.
"""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from rolecall._internal.store.database import Database


class Ticket:
    def __init__(self, database: Database, job: str) -> None:
        """It lies beside an SQLite file, where all who can resume the Run see it."""
        stem = database.file.resolve() if database.file else Path(tempfile.gettempdir(), "rolecall")
        self._unused, self._answered = (Path(f"{stem}-{job}.{state}") for state in ("ticket", "answered"))
        self._was_issued = False

    def issue(self) -> None:
        with suppress(OSError):
            self._unused.touch(0o600, exist_ok=False)
            self._was_issued = True

    @property
    def is_here(self) -> bool:
        return os.path.exists(self._unused) or self.went_to_fallback

    @property
    def went_to_fallback(self) -> bool:
        return os.path.exists(self._answered)

    def take_for_fallback(self) -> bool:
        """False if a resume may have it."""
        if not self._was_issued:
            return True
        try:
            self._unused.rename(self._answered)
            if os.name == "posix":  # it must not come back after a power cut
                folder = os.open(self._answered.parent, os.O_RDONLY)
                try:
                    os.fsync(folder)
                finally:
                    os.close(folder)
        except OSError:
            return False
        return True

    def take_for_resume(self) -> bool:
        try:
            self._unused.unlink()
        except OSError:
            return False
        return True

    def remove(self) -> None:
        """Once the store says how the Run went on."""
        for file in (self._unused, self._answered):
            with suppress(OSError):
                file.unlink()
