"""A Run while it is being written."""

from __future__ import annotations

import os
import threading
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from rolecall._errors import RolecallError
from rolecall._values import clean
from rolecall.run import Message, Output, Run, Stop, _AnyEvent, _Reason

if TYPE_CHECKING:
    from rolecall.capture._session import Session


class Draft:
    def __init__(self, session: Session, run: Run) -> None:
        self.session = session
        self.run = run
        self.lock = threading.RLock()
        self.teams = 0  # how many are writing to it now
        # The latch. Raising inside a framework hangs it or is swallowed, so from here on every model call and
        # tool is refused, and the outermost wrapper raises this.
        self.halted: RolecallError | None = None
        self._stopped = False
        self._turns = 0
        self._files: dict[str, str] = {}

    def add(self, event: _AnyEvent) -> _AnyEvent:
        """Appends a copy, since an outer and an inner capture number their turns differently."""
        with self.lock:
            fields: dict[str, Any] = {"at": event.at or datetime.now(UTC)}
            if isinstance(event, Message):
                self._turns += 1
                self.run.task_id = self.run.task_id or event.task_id
                fields["turn"] = self._turns if event.turn is None else event.turn
                fields["task_id"] = event.task_id or self.run.task_id
            event = event.model_copy(update=fields)
            if isinstance(event, Output) and event.path:
                self._files[event.path] = os.path.abspath(event.path)  # the app may change its folder
            if self._is_real(event):
                self.run.events.append(event)
                self.session.changed(self.run, event)
        return event

    def _is_real(self, event: _AnyEvent) -> bool:
        """A document or table of a live run is a file that exists and is not empty."""
        if not isinstance(event, Output) or event.form == "answer":
            return True
        file = self._files.get(event.path or "", "")
        if os.path.isfile(file) and os.path.getsize(file):
            return True
        self.session.warn(f"the {event.form} {event.path or 'without a path'} is missing or empty, so it is no output")
        return False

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
            self.session.changed(self.run, None)

    def _set(self, stop: Stop) -> None:
        self.run.stop, self._stopped = stop, True

    def resume(self) -> None:
        """The team that waited for a person goes on."""
        with self.lock:
            if self.run.stop.reason == "needs_human" and self.halted is None:
                self.run.stop, self._stopped = Stop(), False

    def close(self) -> None:
        with self.lock:
            self.run.events[:] = filter(self._is_real, self.run.events)  # the app may have removed a file since
            if self.session.contract:
                self.session.contract._label(self.run)
            self.session.changed(self.run, None)
