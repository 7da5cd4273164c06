"""Writes a capture's Runs to a store as they grow, redacted."""

import json
import threading
from collections.abc import Mapping, Sequence

from rolecall._internal.contract.model import PriceSpec
from rolecall._internal.store.leases import Lease
from rolecall._internal.store.store import RunStore
from rolecall.redact import _Redactor
from rolecall.run import Run, _AnyEvent
from rolecall.verdict import Verdict


class RunWriter:
    def __init__(self, store: RunStore, patterns: Sequence[str], prices: Mapping[str, PriceSpec]) -> None:
        self.store = store
        self.lease: Lease | None = None  # of the job, if the Runs have a journal
        self.held = False  # while a resumed app only repeats itself, what is stored stays as it is
        self._redactor = _Redactor(patterns)
        self._prices = json.dumps({glob: dict(price) for glob, price in prices.items()}) if prices else None
        self._saved: dict[str, object] = {}  # for each Run that is stored up to its last event, all else of it
        self._lock = threading.RLock()

    def changed(self, run: Run, event: _AnyEvent | None, status: str, verdict: Verdict | None = None) -> None:
        with self._lock:
            if self.held:
                self._saved.pop(run.id, None)
                return
            header = status, run.stop, run.framework, run.task_id, run.state
            if event and run.id in self._saved:
                redacted = self._redactor.event(event)
                with (self.lease or self.store).writing() as connection:
                    self.store.append(connection, run.id, redacted)
            elif status != "running" or self._saved.get(run.id) != header:
                self._save(run, status, verdict)
                self._saved[run.id] = header

    def _save(self, run: Run, status: str, verdict: Verdict | None) -> None:
        redacted = self._redactor.run(run)
        found = self._redactor.verdict(verdict).findings if verdict is not None and verdict.findings else None
        findings = found and json.dumps([each.model_dump() for each in found])
        job = self.lease.job if self.lease else None
        with (self.lease or self.store).writing() as connection:
            self.store.save(connection, run, redacted, job, status=status, findings=findings, prices=self._prices)
