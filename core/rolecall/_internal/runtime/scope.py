"""Where code is running: in which capture, Run and role. This is all that an adapter reports to."""

from __future__ import annotations

import threading
from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar

from rolecall._internal.backends.backend import Backend
from rolecall._internal.errors import RolecallError
from rolecall._internal.providers.exchange import Caller
from rolecall._internal.runtime.live_run import LiveRun, Work
from rolecall._internal.runtime.session import Session
from rolecall._internal.values import clean
from rolecall._internal.waiting import Waiting
from rolecall.run import ModelCall, Step, _AnyEvent
from rolecall.verdict import Finding

if TYPE_CHECKING:
    from rolecall._internal.journal.checkpoint import Checkpoint

_T = TypeVar("_T")

SCOPE: ContextVar[Scope | None] = ContextVar("rolecall_scope", default=None)
# Under `rolecall run` the whole process is the app's, even code that no context reaches.
everywhere: list[Scope] = []


def current() -> Scope | None:
    scope = SCOPE.get()
    if scope is None or scope.sessions[-1].closed:
        return scope.without_closed() if scope else everywhere[0] if everywhere else None
    return scope


@dataclass(frozen=True)
class Scope:
    sessions: tuple[Session, ...]  # the outermost first
    drafts: tuple[LiveRun, ...] = ()  # at most one for each session
    caller: Caller = field(default_factory=lambda: Caller("system"))
    parent: str | None = None
    notes: dict[str, Any] = field(default_factory=dict)  # the adapters' own; inherited, never changed

    def but(self, caller: Caller | None = None, under: str | None = None, **notes: Any) -> Scope:
        """The scope of something nested in this one."""
        parent = self.parent if under is None else clean(f"{self.parent}/{under}" if self.parent else under)
        return Scope(self.sessions, self.drafts, caller or self.caller, parent, self.notes | notes)

    def without_closed(self) -> Scope | None:
        """For a thread or task that outlives its capture. A team that was halted with it stays halted."""
        drafts = tuple(draft for draft in self.drafts if not draft.session.closed or draft.outlived)
        held = {draft.session for draft in drafts}
        sessions = tuple(session for session in self.sessions if not session.closed or session in held)
        return replace(self, sessions=sessions, drafts=drafts) if sessions else None

    @contextmanager
    def entered(self) -> Iterator[Scope]:
        token = SCOPE.set(self)
        try:
            yield self
        finally:
            SCOPE.reset(token)

    def iterate(self, items: Generator[_T, None, None]) -> Generator[_T, None, None]:
        """`stream`, for a generator that is not async."""
        try:
            while True:
                with self.entered():
                    try:
                        item = next(items)
                    except StopIteration:
                        return
                yield item
        finally:
            with self.entered():
                items.close()

    async def stream(self, items: AsyncGenerator[_T, None]) -> AsyncGenerator[_T, None]:
        """Runs a generator in this scope, and its consumer outside of it."""
        try:
            while True:
                with self.entered():
                    try:
                        item = await anext(items)
                    except StopAsyncIteration:
                        return
                yield item
        finally:
            with self.entered():
                await items.aclose()

    @property
    def backend(self) -> Backend:
        return self.sessions[-1].backend

    @property
    def role(self) -> str:
        return self.caller.role

    def record(self, event: _AnyEvent, drafts: tuple[LiveRun, ...] | None = None) -> None:
        event.at, event.parent = event.at or self.now(), event.parent or self.parent
        for log in self.notes.get("logs", ()):  # of the journalled tools that this is inside
            log.append(event)
        for draft in self.drafts if drafts is None else drafts:
            draft.add(event)

    def begin(self, step: str) -> None:
        """Records a step before its code runs, which it must not if the guard objects."""
        __tracebackhide__ = True
        self.record(Step(name=step))
        self.raise_if_halted()

    def start_work(self) -> Work:
        work = Work()
        with self.lock:
            for draft in self.drafts:
                draft.work.add(work)
        return work

    def now(self) -> datetime:
        return self.checkpoint.clock.now() if self.checkpoint else datetime.now(UTC)

    def objections(self, event: _AnyEvent) -> list[Finding]:
        return [finding for draft in self.drafts for finding in draft.objections(event)]

    @property
    def lock(self) -> threading.RLock:
        return self.sessions[0].lock

    @property
    def checkpoint(self) -> Checkpoint | None:
        return self.sessions[0].checkpoint

    @property
    def within(self) -> tuple[str, ...]:
        """The journalled tool calls that this is inside."""
        return self.notes.get("within", ())  # type: ignore[no-any-return]

    @property
    def stored_run(self) -> str | None:
        return next((draft.run.id for draft in self.drafts if draft.session.checkpoint), None)

    def pause(self, waiting: Waiting) -> None:
        for session in self.sessions:
            session.halt("needs_human", waiting)

    def count_model_call(self, input_tokens: int | None = None, output_tokens: int | None = None) -> None:
        """At the end of a turn that needed a model. If none was heard on the wire, budgets must still know."""
        if not self.caller.answered:
            self.record(ModelCall(role=self.role, input_tokens=input_tokens, output_tokens=output_tokens))

    @property
    def halted(self) -> RolecallError | None:
        error = next((draft.halted for draft in self.drafts if draft.halted), None)
        return error or next((session.halted[1] for session in self.sessions if session.halted), None)

    def raise_if_halted(self) -> None:
        __tracebackhide__ = True
        if error := self.halted:
            raise error from error.__cause__

    def fail(self, error: RolecallError) -> None:
        """We cannot go on, as when the script is dry. It is remembered, because the app may swallow it."""
        for session in self.sessions:
            if session.backend is self.backend:
                session.errors.append(error)
        for draft in self.drafts:
            draft.halt("error", error)
        if self.checkpoint:  # nothing else may go on past a journal that has diverged, or cannot be written
            self.sessions[0].errors.append(error)
            self.sessions[0].halt("error", error)
