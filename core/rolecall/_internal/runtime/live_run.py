"""A Run while it is being written."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from rolecall._internal.errors import RolecallError
from rolecall._internal.runtime.guard import Guard, broken
from rolecall._internal.values import clean
from rolecall.redact import _has_placeholder
from rolecall.run import Message, Output, Run, Stop, _AnyEvent, _Reason
from rolecall.verdict import Blocked, Finding

if TYPE_CHECKING:
    from rolecall._internal.runtime.session import Session


class Work:
    """Stands for a team or a pool's job that is under way. Whoever does it drops this when it ends, or is abandoned."""


class LiveRun:
    def __init__(self, session: Session, run: Run) -> None:
        self.session, self.run, self.lock = session, run, session.lock
        self.guard = Guard(session.contract, run) if session.guard and session.contract else None
        self.teams = 0  # how many are writing to it now
        self.work = WeakSet[Work]()
        self.outlived = False  # its capture has ended before its work, which stays halted
        # The latch. Raising inside a framework hangs it or is swallowed, so from here on every model call and
        # tool is refused, and the outermost wrapper raises this.
        self.halted: RolecallError | None = None
        self._stopped = self._closed = False
        self._turns = 0
        self._files: dict[str, str] = {}

    def add(self, event: _AnyEvent) -> None:
        """Appends a copy, since an outer and an inner capture number their turns differently."""
        with self.lock:
            if self._closed:  # it has been judged
                return
            fields: dict[str, Any] = {}
            if isinstance(event, Message):
                self._turns += 1
                self.run.task_id = self.run.task_id or event.task_id
                fields["turn"] = self._turns if event.turn is None else event.turn
                fields["task_id"] = event.task_id or self.run.task_id
            # A recording cannot give back a secret that came from the model.
            if any(_has_placeholder(getattr(event, name, None)) for name in ("content", "data", "arguments")):
                fields["redacted"] = True
            event = event.model_copy(update=fields)
            if isinstance(event, Output) and event.path:
                self._files[event.path] = os.path.abspath(event.path)  # the app may change its folder
            if self._is_real(event):
                self.run.events.append(event)
                self.session.changed(self, event)
                if self.guard and not self.halted and (finding := self.guard.take(event)):
                    self.block(finding)

    def _is_real(self, event: _AnyEvent) -> bool:
        """A document or table of a live run is a file that exists and is not empty."""
        if not isinstance(event, Output) or event.form == "answer":
            return True
        file = self._files.get(event.path or "", "")
        if os.path.isfile(file) and os.path.getsize(file):
            return True
        self.session.warn(f"the {event.form} {event.path or 'without a path'} is missing or empty, so it is no output")
        return False

    def objections(self, event: _AnyEvent) -> list[Finding]:
        """Why the guard would not let this happen now. A spent budget stops the Run."""
        if self.guard is None:
            return []
        with self.lock:
            found = self.guard.objections(event)
            if fatal := next((each for each in found if each.code in ("budget", "guard")), None):
                self.block(fatal)
            return found

    def block(self, finding: Finding) -> None:
        error = Blocked(finding.message)
        self.session.halt("budget" if finding.code == "budget" else "blocked", error)
        assert self.session.contract
        error.verdict = self.session.contract._verdict(self.run)

    def halt(self, reason: _Reason, error: RolecallError) -> None:
        with self.lock:
            if self.halted is None:
                self.halted = error
                self._set(Stop(reason=reason, detail=clean(str(error))))

    def stop(self, stop: Stop, state: dict[str, Any] | None = None) -> None:
        """A team has ended. Where one Run holds several teams, the first bad stop stays."""
        with self.lock:
            self.run.state = self.run.state if state is None else state
            if self.halted is None and (not self._stopped or self.run.stop.reason == "completed"):
                self._set(stop)

    def _set(self, stop: Stop) -> None:
        self.run.stop, self._stopped = stop, True

    def settle(self) -> None:
        """Under the guard, what only the end can show turns `completed` into `blocked`."""
        contract = self.session.contract
        if self.guard is None or contract is None or self.halted:
            return
        with self.lock:
            verdict = contract._verdict(self.run)
            if not verdict.passed:
                self.halted = Blocked(
                    broken(verdict.error).message if verdict.error else "; ".join(verdict.reasons), verdict
                )
                if self.run.stop.reason == "completed":
                    self._set(Stop(reason="blocked", by=self.run.stop.by, detail=str(self.halted)))
                self.session.halt("blocked", self.halted)

    def resume(self) -> None:
        """The team that waited for a person goes on."""
        with self.lock:
            if self.run.stop.reason == "needs_human" and self.halted is None:
                self.run.stop, self._stopped = Stop(), False

    def close(self) -> None:
        with self.lock:
            self._closed = True
            self.run.events[:] = filter(self._is_real, self.run.events)  # the app may have removed a file since
            if self.session.contract:
                self.session.contract._label(self.run)
