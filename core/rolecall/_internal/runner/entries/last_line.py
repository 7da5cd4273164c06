"""Keeps the last line that an app has printed or logged, which often says why it exited."""

import logging
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.secrets.printing import hide
from rolecall._internal.values import shorten

_MOST_KEPT = 8192  # characters


class LastLine:
    def __init__(self) -> None:
        self._tail = ""

    def watch(self, patches: Patches) -> None:
        for stream in (sys.stdout, sys.stderr):
            if hasattr(stream, "__dict__"):
                patches.set(stream, "write", partial(self._write, stream.write))
        patches.wrap(logging.Logger, "callHandlers", self._log)

    @property
    def text(self) -> str:
        lines = [line.strip() for line in hide(self._tail).splitlines() if any(map(str.isalnum, line))]
        return shorten(lines[-1], 200) if lines else ""

    def _write(self, write: Callable[[str], int], text: str) -> int:
        count = write(text)
        self._tail = (self._tail + text)[-_MOST_KEPT:]
        return count

    def _log(self, original: Callable[..., Any], logger: logging.Logger, args: Any, kwargs: Any) -> None:
        """A record counts without its time, which differs from start to start. A library's does not count."""
        tail, record = self._tail, args[0] if args else kwargs["record"]
        original(*args, **kwargs)
        if "site-packages" not in record.pathname and hasattr(record, "message"):  # a handler has formatted it
            tail = f"{record.message}\n{record.exc_text or ''}\n"
        self._tail = tail
