"""One capture's state: its backend, its Runs, and what went wrong."""

import os
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from rolecall._errors import RolecallError
from rolecall.backends._backend import Backend
from rolecall.capture._draft import Draft
from rolecall.contract._cast import Cast
from rolecall.contract._contract import Contract
from rolecall.run import Run, _AnyEvent


@dataclass(eq=False)
class Session:
    backend: Backend
    cast: Cast
    contract: Contract | None = None
    whole: bool = False
    allow_network: bool = False
    task_id: str | None = None
    tenant: str | None = None
    actor: str | None = None
    keeps_only_teams: bool = False  # bare model calls make no Run
    # Told of each event, and with None of each start and stop.
    changed: Callable[[Run, _AnyEvent | None], None] = lambda run, event: None

    drafts: list[Draft] = field(default_factory=list)
    loose: Draft | None = None  # the Run that plain Python is writing
    stray: list[_AnyEvent] = field(default_factory=list)  # model calls that are part of no Run yet
    errors: list[RolecallError] = field(default_factory=list)
    raised: list[RolecallError] = field(default_factory=list)  # those that the app has been told of
    closed: bool = False
    _warnings: dict[str, None] = field(default_factory=dict)
    _waiting: dict[Hashable, Draft] = field(default_factory=dict)
    _lock: threading.RLock = field(default_factory=threading.RLock)

    def draft(self, framework: str | None, key: Hashable = None) -> Draft:
        """The Run that a team which starts now writes to. `key` tells a team that goes on after `needs_human`."""
        with self._lock:
            draft = self._waiting.pop(key, None)
            if draft and draft.run.stop.reason == "needs_human":
                draft.resume()
            elif self.whole and self.drafts:
                draft = self.drafts[0]
            else:
                run = Run(events=[], backend=self.backend.name, trace_id=os.urandom(16).hex())
                run.task_id, run.tenant, run.actor = self.task_id, self.tenant, self.actor
                self.drafts.append(draft := Draft(self, run))
            self.loose = draft if framework is None else self.loose
            draft.run.framework = draft.run.framework or framework
            draft.teams += 1
            if self.whole or framework is None:
                while self.stray:
                    draft.add(self.stray.pop(0))
        self.changed(draft.run, None)
        return draft

    def release(self, draft: Draft, key: Hashable) -> None:
        with self._lock:
            draft.teams -= 1
            self.loose = None if draft is self.loose else self.loose
            if key is not None and draft.run.stop.reason == "needs_human":
                self._waiting[key] = draft

    def outside(self, event: _AnyEvent) -> None:
        """Takes a model call that was made outside any team."""
        with self._lock:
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
        cut_short = self.errors or any(draft.run.stop.reason == "error" for draft in self.drafts)
        return [*self._warnings, *stray, *(() if cut_short else self.backend.warnings())]
