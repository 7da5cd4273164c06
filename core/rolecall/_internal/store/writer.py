"""Writes a capture's Runs to a store as they grow, redacted."""

import threading
from collections.abc import Sequence

from rolecall._internal.store.store import Store
from rolecall.redact import _Redactor
from rolecall.run import Run, _AnyEvent


class RunWriter:
    def __init__(self, address: str, patterns: Sequence[str], job: str | None = None) -> None:
        self.store, self.job = Store(address, create=True), job
        self.held = False  # while a resumed app only repeats itself, what is stored stays as it is
        self._redactor = _Redactor(patterns)
        self._current: set[str] = set()
        self._lock = threading.RLock()

    def changed(self, run: Run, event: _AnyEvent | None, status: str) -> None:
        with self._lock:
            if self.held:
                self._current.discard(run.id)
            elif event and run.id in self._current:
                self.store.append(run.id, self._redactor.event(event))
            else:
                self.store.save(run, self._redactor.run(run), status, self.job)
                self._current.add(run.id)
