"""Writes a capture's Runs to a store as they grow, redacted."""

import json
import threading
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from rolecall._internal.contract.model import PriceSpec
from rolecall._internal.errors import RolecallError
from rolecall._internal.store.held_thread import HeldThread
from rolecall._internal.store.leases import Lease
from rolecall._internal.store.store import RunStore
from rolecall._internal.store.write_queue import Write, WriteQueue
from rolecall.redact import _Redactor
from rolecall.run import Run, _AnyEvent
from rolecall.verdict import Verdict, _with_repeats


class RunWriter:
    def __init__(self, store: RunStore, patterns: Sequence[str], prices: Mapping[str, PriceSpec]) -> None:
        self.store = store
        self.writes = WriteQueue(store)
        self.writes.on_failure.append(self._release_leases)
        self.held = False  # while a resumed app only repeats itself, what is stored stays as it is
        self.thread: HeldThread | None = None
        self._job: str | None = None
        self._redactor = _Redactor(patterns)
        self._prices = json.dumps({glob: dict(price) for glob, price in prices.items()}) if prices else None
        self._saved: dict[str, object] = {}  # for each Run that is stored up to its last event, all else of it
        self._running: dict[str, Lease] = {}  # the Runs' own leases, if they have no journal
        self._lock = threading.RLock()

    def use_lease(self, lease: Lease) -> None:
        """For Runs that have a journal."""
        self.writes.target, self._job = lease, lease.job

    def changed(self, run: Run, event: _AnyEvent | None, status: str, verdict: Verdict | None = None) -> None:
        with self._lock:
            if self.held:
                self._saved.pop(run.id, None)
                return
            header = status, run.stop, run.framework, run.task_id, run.state
            if event and run.id in self._saved:
                body = self._redactor.event(event).model_dump_json()
                self._put(lambda connection: self.store.append(connection, run.id, body), run, event)
            elif status != "running" or self._saved.get(run.id) != header:
                self._save(run, status, verdict)
                self._saved[run.id] = header

    def _save(self, run: Run, status: str, verdict: Verdict | None) -> None:
        body = self._redactor.run(run).model_dump_json()
        findings = self._findings_of(verdict) if verdict is not None and verdict.findings else None

        def write(connection: sa.Connection) -> None:
            self.store.save(connection, run, body, self._job, status=status, findings=findings, prices=self._prices)
            if self._job is None:
                self._show_if_running(connection, run.id, status == "running")

        self._put(write, run, None)

    def _put(self, write: Write, run: Run, event: _AnyEvent | None) -> None:
        write_turn = self.thread.write_for(run, event) if self.thread else None

        def write_both(connection: sa.Connection) -> None:
            write(connection)
            if write_turn:
                write_turn(connection)

        self.writes.put(write_both)

    def _show_if_running(self, connection: sa.Connection, run: str, is_running: bool) -> None:
        if is_running and run not in self._running:
            lease = self._running[run] = Lease(self.store, run)
            lease.add(connection)
            lease.keep_renewed()
        elif not is_running and run in self._running:
            self._running.pop(run).drop(connection)

    def _release_leases(self, error: RolecallError) -> None:
        """Nothing more will be written, so the Runs that are under way become `interrupted`."""
        for lease in self._running.values():
            lease.release_later()

    def _findings_of(self, verdict: Verdict) -> str:
        """With the repeats that `runs stats` counts: those of another rule or role."""
        counted = {(each.rule, each.role) for each in verdict.findings}
        repeats = {(each.rule, each.role): each for each in _with_repeats(verdict.findings)}
        kept = [*verdict.findings, *(each for key, each in repeats.items() if key not in counted)]
        return json.dumps([self._redactor.finding(each).model_dump(exclude={"value"}) for each in kept])
