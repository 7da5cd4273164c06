"""One capture's state: its backend, its Runs, and what went wrong."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rolecall._internal.backends.backend import Backend
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.errors import RolecallError
from rolecall._internal.runtime.live_run import LiveRun
from rolecall._internal.waiting import Waiting
from rolecall.run import _CUT_SHORT, Run, _AnyEvent, _Reason

if TYPE_CHECKING:
    from rolecall._internal.journal.checkpoint import Checkpoint
    from rolecall._internal.store.writer import RunWriter


@dataclass(eq=False)
class Session:
    backend: Backend
    role_names: RoleNames
    contract: Contract | None = None
    whole: bool = False
    guard: bool = False
    allow_network: bool = False
    owners: dict[str, Any] = field(default_factory=dict)  # each Run's task_id, tenant, actor and trace_id
    keeps_only_teams: bool = False  # bare model calls make no Run
    writer: RunWriter | None = None
    checkpoint: Checkpoint | None = None
    # Of each event, and with None of each start and stop.
    listener: Callable[[Run, _AnyEvent | None], None] | None = None
    # Shared with the captures around this one, so that a decision and its record are one step for all of them.
    lock: threading.RLock = field(default_factory=threading.RLock)

    drafts: list[LiveRun] = field(default_factory=list)
    loose: LiveRun | None = None  # the Run that plain Python is writing
    stray: list[_AnyEvent] = field(default_factory=list)  # model calls that are part of no Run yet
    errors: list[RolecallError] = field(default_factory=list)
    raised: list[RolecallError] = field(default_factory=list)  # those that the app has been told of
    halted: tuple[_Reason, RolecallError] | None = None
    closed: bool = False
    _warnings: dict[str, None] = field(default_factory=dict)
    _waiting: dict[Hashable, LiveRun] = field(default_factory=dict)

    def draft(self, framework: str | None, key: Hashable = None) -> LiveRun:
        """The Run that a team which starts now writes to. `key` tells a team that goes on after `needs_human`."""
        with self.lock:
            draft = self._waiting.pop(key, None)
            if draft and draft.run.stop.reason == "needs_human":
                draft.resume()
            elif self.whole and self.drafts:
                draft = self.drafts[0]
            else:
                self.drafts.append(draft := LiveRun(self, self._new_run()))
            if self.halted:
                draft.halt(*self.halted)
            self.loose = draft if framework is None else self.loose
            draft.run.framework = draft.run.framework or framework
            draft.teams += 1
            self.changed(draft, None)
            while self.stray and (self.whole or framework is None):
                draft.add(self.stray.pop(0))
        return draft

    def _new_run(self) -> Run:
        run = Run(events=[], backend=self.backend.name).model_copy(update=self.owners)
        run.trace_id = run.trace_id or os.urandom(16).hex()
        if self.checkpoint:  # a resumed app's Runs get their ids again
            run.id = self.checkpoint.journal.job + (f"-{len(self.drafts) + 1}" if self.drafts else "")
        return run

    def release(self, draft: LiveRun, key: Hashable, ended_well: bool) -> None:
        with self.lock:
            draft.teams -= 1
            self.loose = None if draft is self.loose else self.loose
            if key is not None and draft.run.stop.reason == "needs_human":
                self._waiting[key] = draft
            elif ended_well and not self.whole:
                draft.settle()
            self.changed(draft, None)

    def halt(self, reason: _Reason, error: RolecallError) -> None:
        """Stops every Run that is under way, and any that starts later."""
        with self.lock:
            self.halted = self.halted or (reason, error)
            for draft in self.drafts:
                if draft.teams or self.whole:
                    draft.halt(*self.halted)

    def changed(self, draft: LiveRun, event: _AnyEvent | None) -> None:
        if self.listener:
            self.listener(draft.run, event)
        try:
            if self.writer:
                self.writer.changed(draft.run, event, "running" if event else self._status(draft))
        except RolecallError as error:  # nothing may happen unrecorded
            self.writer = None
            self.errors.append(error)
            self.halt("error", error)

    def _status(self, draft: LiveRun) -> str:
        if isinstance(draft.halted, Waiting):
            return "waiting"
        if not self.closed and (draft.teams or self.whole):
            return "running"
        if draft.run.stop.reason in _CUT_SHORT:
            return "error"
        return self.contract._verdict(draft.run).status if self.contract else "unjudged"

    def commit(self) -> None:
        """A run that went wrong must not replace a good recording."""
        if not (self.errors or self.halted or any(draft.run.stop.reason in _CUT_SHORT for draft in self.drafts)):
            self.backend.commit()
        elif self.backend.records:
            self.warn("the recording was not written, since the run did not end well")

    def outside(self, event: _AnyEvent) -> None:
        """Takes a model call that was made outside any team."""
        with self.lock:
            if draft := self.drafts[0] if self.whole and self.drafts else self.loose:
                draft.add(event)
            else:
                self.stray.append(event)

    def alias(self, key: Hashable, other: Hashable) -> None:
        if draft := self._waiting.get(key):
            self._waiting[other] = draft

    def forget(self, key: Hashable) -> None:
        self._waiting.pop(key, None)

    def warn(self, warning: str) -> None:
        if len(self._warnings) < 20:
            self._warnings[warning] = None

    @property
    def warnings(self) -> list[str]:
        stray = [f"model calls outside any team, which no budget counts: {len(self.stray)}"] if self.stray else []
        cut_short = self.errors or self.halted or any(draft.run.stop.reason == "error" for draft in self.drafts)
        return [*self._warnings, *stray, *(() if cut_short else self.backend.warnings())]
