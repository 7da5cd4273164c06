"""Where code is running: in which capture, Run and role."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import dropwhile
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from rolecall._internal.backends.backend import Backend
from rolecall._internal.errors import RolecallError
from rolecall._internal.providers.api import Caller
from rolecall._internal.providers.exchange import Offer
from rolecall._internal.runtime.failures import Attempt, Failures
from rolecall._internal.runtime.live_run import LiveRun, PendingWork
from rolecall._internal.runtime.pauses import run_blocking, wait_until
from rolecall._internal.runtime.session import Session
from rolecall._internal.values import clean
from rolecall._internal.waiting import Waiting
from rolecall.run import Step, _AnyEvent
from rolecall.verdict import Finding

if TYPE_CHECKING:
    from rolecall._internal.journal.checkpoint import Checkpoint
    from rolecall._internal.journal.entries import JournalledTool

_T = TypeVar("_T")

_SCOPE: ContextVar[Scope | None] = ContextVar("rolecall_scope", default=None)
# Under `rolecall run` the whole process is the app's, even code that no context reaches.
everywhere: list[Scope] = []
# The captures that generators have open. A web server runs each step of a generator in a new context.
_held_by_generators: dict[FrameType, Scope] = {}


def current() -> Scope | None:
    scope = _SCOPE.get()
    if _held_by_generators:
        scope = _of_generator(scope)
    if scope is not None and scope.sessions[-1].closed:
        scope = scope.without_closed()
    return scope or (everywhere[0] if everywhere else None)


@contextmanager
def held_by(generator: FrameType, scope: Scope) -> Iterator[None]:
    around = _held_by_generators.get(generator)
    _held_by_generators[generator] = scope
    try:
        yield
    finally:
        if around:
            _held_by_generators[generator] = around
        else:
            del _held_by_generators[generator]


def _of_generator(scope: Scope | None) -> Scope | None:
    """The scope of the nearest generator on the stack that has a capture open, unless this one is inside that."""
    frame: FrameType | None = sys._getframe()
    while frame and (held := _held_by_generators.get(frame)) is None:
        frame = frame.f_back
    return scope if held is None or (scope and held.sessions[-1] in scope.sessions) else held


def no_tool(tool: str, offer: Offer) -> bool:
    return False


def every_tool(tool: str, offer: Offer) -> bool:
    return True


class Signals(NamedTuple):
    """The exceptions that a framework steers with, and that are no errors."""

    ends: tuple[type[BaseException], ...] = ()  # the work is done, as with a handoff
    suspends: tuple[type[BaseException], ...] = ()  # the work will go on later, as after an interrupt


@dataclass(frozen=True)
class Scope:
    """It never changes. What is nested gets a `child`, which inherits all that it does not replace."""

    sessions: tuple[Session, ...]  # the outermost first
    runs: tuple[LiveRun, ...] = ()  # at most one for each session
    caller: Caller = field(default_factory=lambda: Caller("system"))
    parent: str | None = None
    speaker: object = None  # the framework's agent, during its own turn
    asker: str | None = None  # the role that is using an agent as a tool, or as a coworker
    in_tool: str | None = None  # the tool whose own code this is
    frameworks: frozenset[str | None] = frozenset()  # of the teams that it is inside
    # Whether the framework carries out a call of that tool that a model asks for here.
    team_runs: Callable[[str, Offer], bool] = no_tool
    framework_internal: bool = False  # the framework is working for itself, and only its model calls are recorded
    signals: Signals = field(default_factory=Signals)
    failures: Failures | None = None  # of the nearest span
    team_failures: Failures | None = None  # of the outermost team
    journalled: tuple[JournalledTool, ...] = ()  # the journalled tool calls that this is inside
    in_recorded_tool: bool = False  # it is inside one whose result goes into a recording
    tool_logs: tuple[list[_AnyEvent], ...] = ()  # each of those calls keeps what happens inside it
    contexts: Mapping[type, Any] = field(default_factory=dict)

    def child(
        self, *contexts: object, under: str | None = None, without: tuple[type, ...] = (), **fields: Any
    ) -> Scope:
        """`under` is added to `parent`. Each of `contexts` takes the place of the one of its type."""
        if under is not None:
            fields["parent"] = clean(f"{self.parent}/{under}" if self.parent else under)
        if contexts or without:
            fields["contexts"] = {**self.contexts, **dict.fromkeys(without), **{type(each): each for each in contexts}}
        child = object.__new__(Scope)  # `replace` takes ten times as long, and every hook makes a few of these
        vars(child).update(vars(self), **fields)
        return child

    def context(self, kind: type[_T]) -> _T | None:
        """What an adapter has put into this scope, or one around it."""
        return self.contexts.get(kind)

    def memory(self, kind: type[_T]) -> _T:
        """What an adapter keeps for as long as the outermost Run lasts, which may be through an interrupt."""
        with self.lock:
            return self.runs[0].memory.setdefault(kind, kind())  # type: ignore[no-any-return]

    def without_closed(self) -> Scope | None:
        """For a thread or task that outlives its capture. A team that was halted with it stays halted."""
        outlived = {live.host for live in self.runs if live.outlived}
        sessions = tuple(session for session in self.sessions if not session.closed or session in outlived)
        runs = tuple(live for live in self.runs if live.host in sessions)
        return replace(self, sessions=sessions, runs=runs) if sessions else None

    @contextmanager
    def entered(self) -> Iterator[Scope]:
        token = _SCOPE.set(self)
        try:
            yield self
        finally:
            with suppress(ValueError):  # a generator that held it has gone on in another context
                _SCOPE.reset(token)

    @property
    def backend(self) -> Backend:
        return self.sessions[-1].backend

    @property
    def role(self) -> str:
        return self.caller.role

    @property
    def lock(self) -> threading.RLock:
        return self.sessions[0].lock

    @property
    def checkpoint(self) -> Checkpoint | None:
        return next((session.checkpoint for session in self.sessions if session.checkpoint), None)

    @property
    def journalled_sessions(self) -> tuple[Session, ...]:
        """The one that keeps the journal, and those inside it. A capture around them goes on when they wait."""
        return tuple(dropwhile(lambda session: session.checkpoint is None, self.sessions))

    @property
    def is_guarded(self) -> bool:
        return any(session.guard for session in self.sessions)

    @property
    def is_in_team(self) -> bool:
        """Whether every capture around it has a Run here."""
        return len(self.runs) == len(self.sessions)

    def now(self) -> datetime:
        return self.checkpoint.clock.now() if self.checkpoint else datetime.now(UTC)

    def record(self, event: _AnyEvent, runs: tuple[LiveRun, ...] | None = None) -> None:
        event.at, event.parent = event.at or self.now(), event.parent or self.parent
        for log in self.tool_logs:
            log.append(event)
        if event.kind == "tool_result":
            self.backend.observe_result(event)
        for live in self.runs if runs is None else runs:
            live.add(event)

    async def committed(self) -> RolecallError | None:
        """Waits until all that was recorded or journalled is on disk, and gives the error if it could not be written.

        Never wait under the lock: an event loop may need it, and so does the thread that finds the error.
        """
        queues = [session.writes for session in self.sessions if session.writes]
        for queue in queues:
            if pending := queue.pending():
                await wait_until(pending)
        return next((queue.error for queue in queues if queue.error), None)

    def wait_until_committed(self) -> None:
        run_blocking(self.committed())

    def warn(self, warning: str) -> None:
        self.sessions[-1].warn(warning)

    def objections(self, event: _AnyEvent, is_repeat: bool | None = None) -> list[Finding]:
        return [finding for live in self.runs for finding in live.objections(event, is_repeat)]

    def may_hand_off_to(self, target: str) -> bool:
        """Whether a contract lists that target in this role's `hands_off_to`."""
        for contract in filter(None, (session.contract for session in self.sessions)):
            role = (contract._spec.roles or {}).get(contract._role_names.resolve(self.role))
            if role and any(contract._role_names.means(each, target) for each in role.hands_off_to or ()):
                return True
        return False

    def start_work(self) -> PendingWork:
        work = PendingWork()
        with self.lock:
            for live in self.runs:
                live.work.add(work)
        return work

    def alias_waiting_team(self, key: Hashable, other: Hashable) -> None:
        for session in self.sessions:
            session.alias_waiting_team(key, other)

    def forget_waiting_team(self, key: Hashable) -> None:
        for session in self.sessions:
            session.forget_waiting_team(key)

    def failed(self, attempt: Attempt) -> None:
        if self.failures:
            self.failures.failed(attempt)

    def succeeded(self, attempt: Attempt) -> None:
        if self.failures:
            self.failures.succeeded(attempt)

    def settle_failures(self) -> None:
        """Records a step for each failure that nothing made up for."""
        attempts = self.failures.take() if self.failures else ()
        for name, fault in dict.fromkeys((each.name, each.fault) for each in attempts):
            self.record(Step(name=clean(name), fault=fault))

    @property
    def halted(self) -> RolecallError | None:
        error = next((live.halted for live in self.runs if live.halted), None)
        return error or next((session.halted[1] for session in self.sessions if session.halted), None)

    def raise_if_halted(self) -> None:
        __tracebackhide__ = True
        if error := self.halted:
            raise error from error.__cause__

    def pause(self, waiting: Waiting) -> None:
        for session in self.journalled_sessions:
            session.halt("needs_human", waiting)

    def fail(self, error: RolecallError) -> None:
        """We cannot go on, as when the script is dry. It is remembered, because the app may swallow it."""
        for session in self.sessions:
            if session.backend is self.backend:
                session.errors.append(error)
        for live in self.runs:
            live.halt("error", error)
        for session in self.journalled_sessions[:1]:  # nothing may go on past a journal that has diverged or failed
            session.errors.append(error)
            session.halt("error", error)

    def miss_in_recording(self, why: str) -> None:
        """A recording that lacks a call must not take the place of a whole one. The run goes on, and then fails."""
        if self.backend.records:
            error = RolecallError(f"the recording was not written: an answer of {self.role}'s model {why}")
            for session in (each for each in self.sessions if each.backend is self.backend):
                session.errors.append(error)

    def refuse(self, error: RolecallError) -> None:
        """Nothing more may run in these captures, since we would not see all of it."""
        for session in self.sessions:
            session.errors.append(error)
            session.halt("error", error)
