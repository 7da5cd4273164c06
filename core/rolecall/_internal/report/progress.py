"""A progress bar that appears only on a terminal, and only once the work has turned out to be long."""

import sys
import time
from collections.abc import Callable
from typing import Any

import click

PATIENCE = 1.0  # seconds before the bar appears
_SHOW_CURSOR = "\x1b[?25h"


class Progress:
    def __init__(self, label: str, total: Callable[[], int]) -> None:
        self._label, self._total = label, total
        self._due = time.monotonic() + PATIENCE if sys.stderr.isatty() else float("inf")
        self._done = 0
        self._bar: Any = None

    def advance(self, amount: int) -> None:
        self._done += amount
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + 0.1
            if self._bar is None:
                self._bar = click.progressbar(length=max(self._total(), 1), label=self._label, file=sys.stderr)
            self._bar.update(self._done - self._bar.pos)

    def clear(self) -> None:
        """Before anything else is printed."""
        if self._bar is not None:
            _rewrite_line(_SHOW_CURSOR)


class StatusLine:
    """For work of unknown length. It is there at once, since a first try may take seconds."""

    def __init__(self, text: str) -> None:
        self.show(text)

    def show(self, text: str) -> None:
        if sys.stderr.isatty():
            _rewrite_line(text)

    def clear(self) -> None:
        self.show(_SHOW_CURSOR)


def _rewrite_line(text: str) -> None:
    sys.stderr.write(f"\r\x1b[2K{text}")
    sys.stderr.flush()
