"""One request's way through a gate, whether it is plain, streamed or resumed."""

from __future__ import annotations

import asyncio
import inspect
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import RolecallError, StoreDown, describe
from rolecall._internal.intercept.declarations import signature_of
from rolecall._internal.intercept.patches import patched
from rolecall._internal.runtime.capture import Capture, capture, capturing
from rolecall._internal.runtime.plain.turns import note_result
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.session import Session
from rolecall._internal.runtime.shared_run import end_shared_run
from rolecall._internal.runtime.spans import Span
from rolecall._internal.store.background import in_thread
from rolecall._internal.waiting import Waiting
from rolecall.run import Run, Stop
from rolecall.verdict import Blocked, Finding, Verdict

if TYPE_CHECKING:
    from rolecall._internal.runtime.gate.resumable import Resumable

_LAST_WRITES_TIMEOUT = 1  # seconds that a cancelled request waits; the writes then go on without it


@dataclass
class Outcome:
    """`verdict` and `run` are the team's, and None if it was never started.

    If the store was down, the verdict's `error` says so. While it is `waiting` for a person, there is no value.
    """

    value: Any = None
    verdict: Verdict | None = None
    run: Run | None = None
    fell_back: bool = False
    waiting: bool = False


class Settings(NamedTuple):
    contract: Contract
    fallback: Callable[..., Any] | None
    waits: bool
    options: dict[str, Any]  # of `capture`


class Passage:
    """Call `open`, then the work inside `with passage, passage.watching()` if it is to run, and then `decide`.

    `open_async` and `async with` leave all that waits for the store to other threads.
    """

    def __init__(
        self, settings: Settings, run_id: str | None, work: Callable[..., Any], args: Any, kwargs: dict[str, Any]
    ) -> None:
        self._settings, self._run_id, self._work, self._args, self._kwargs = settings, run_id, work, args, kwargs
        self._resumable: Resumable | None = None
        self.outcome = Outcome()
        self.is_stream = self.is_over = False

    def call(self) -> Any:
        return patched(self._work)(*self._args, **self._kwargs)

    def open(self, defers_writes: bool = False) -> bool:
        """Whether the team may start. Raises, and changes nothing, for a Run that cannot be resumed."""
        if not (_delegating() or self._run_id is not None):
            return False
        contract, _, waits, options = self._settings
        self._outer = outer = current()
        offline = options.get("script") is not None or options.get("replay") or outer
        is_journalled = outer is not None and outer.checkpoint is not None  # then that journal has this work too
        if self._run_id is not None and (is_journalled or not waits):
            raise RolecallError("resume needs a Gate with wait=True, outside any run that keeps a journal of its own")
        try:
            opened = capture(contract=contract, guard=True, whole=True, **{"live": not offline, **options})
            assert isinstance(opened, Capture)
            self._session: Session = opened._session
            self._session.is_of_gate, self._writes = True, self._session.writes
            self._open_store(waits and not is_journalled, defers_writes)
        except StoreDown as error:
            if self._run_id is not None:  # it still waits, so a fallback could do its work a second time
                raise
            self.outcome.verdict = Verdict(status="error", error=str(error))
            return False
        if self._resumable and not _delegating():
            self._session.close_thread()
            self._resumable.roll_back(is_answered=self._settings.fallback is not None)
            return False
        if defers_writes:
            self._session.defer_writes()
        return True

    def _open_store(self, keeps_journal: bool, defers_writes: bool) -> None:
        """A new Run begins only once it has its turn in the thread. Only its journal tells a resumed Run's thread."""
        session, mask = self._session, self._settings.options.get("mask", ())
        try:
            if self._run_id is not None:
                self._keep_journal(mask)
            session.open_thread(self._outer.sessions if self._outer else ())
            if keeps_journal and self._run_id is None:
                self._keep_journal(mask)
            elif defers_writes and self._writes and not keeps_journal:  # so that no team starts if the store is down
                self._writes.put(lambda connection: None)
        except BaseException as error:
            session.close_thread(isinstance(error, StoreDown))
            if self._resumable:
                self._resumable.roll_back(is_answered=False)
            raise

    async def open_async(self) -> bool:
        if not self._settings.options.get("store"):
            return self.open()
        outer = current()  # a generator's capture is found only from its own stack
        with outer.entered() if outer else nullcontext():
            opening = in_thread(lambda: self.open(defers_writes=True))
        try:
            return await asyncio.wrap_future(opening)
        except asyncio.CancelledError:
            in_thread(lambda: self._give_up(opening))
            raise

    def _give_up(self, opening: Future[bool]) -> None:
        if not opening.result():
            return
        self._session.close_thread()
        if self._resumable:
            self._resumable.end(is_answered=self._run_id is None, falls_back=False)

    def _keep_journal(self, mask: Any) -> None:
        from rolecall._internal.runtime.gate.resumable import Resumable, Work

        work, masks = Work(self._work, self._args, self._kwargs), [mask] if isinstance(mask, str) else mask
        if self._run_id is None:
            has_fallback = self._settings.fallback is not None
            self._resumable = Resumable.begin(self._session, work, masks, self.is_stream, has_fallback)
        else:
            self._resumable = Resumable.take_up(self._session, self._run_id, work, masks)
            self.is_stream = self._resumable.is_stream

    @contextmanager
    def watching(self) -> Iterator[Scope]:
        # The gate answers for a team that fails, so that is no error which the code around it has caught.
        with capturing(self._session, self._outer) as recorder, Span(recorder._scope) as span, span.scope.entered():
            has_crashed = True
            try:
                yield span.scope
                has_crashed = False
                note_result(self._session, self.outcome.value)
            finally:
                self._session.end_replay(has_crashed)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if error is None or isinstance(error, Exception):
            return self._close(error)
        self._abandon(error)
        self._end(is_answered=False)
        return False

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if self._writes is None:
            return self.__exit__(kind, error, traceback)
        if error is None or isinstance(error, Exception):
            return await asyncio.wrap_future(in_thread(lambda: self._close(error)))
        self._abandon(error)
        ending = in_thread(lambda: self._end(is_answered=False))
        if isinstance(error, asyncio.CancelledError) or (self.is_stream and isinstance(error, GeneratorExit)):
            with suppress(TimeoutError, RolecallError):
                await asyncio.wait_for(asyncio.wrap_future(ending), _LAST_WRITES_TIMEOUT)
        return False

    def _abandon(self, error: BaseException) -> None:
        """The client has gone."""
        self._judge(error)
        self.is_over = True

    def _close(self, error: Exception | None) -> bool:
        """Whether the gate answers for the error."""
        session, is_answered, failure = self._session, False, error
        try:
            if self._writes:
                self._writes.wait()
                failure = error or self._writes.error
            if failure and not self._answers_for(failure):
                if failure is error:
                    return False
                raise failure
            self._judge(failure)
            if self._outer and self.outcome.waiting:
                for around in self._outer.sessions:
                    end_shared_run(around, Stop(reason="needs_human"))
            was_turned_down = session.halted is not None and not session.errors
            is_answered = self._has_passed or was_turned_down or self._settings.fallback is not None
        finally:
            self._end(is_answered and not self.outcome.waiting)
        return True

    def _end(self, is_answered: bool) -> None:
        if self._writes:
            self._writes.wait()
        self._session.close_thread()
        if self._resumable:
            falls_back = is_answered and not self._has_passed and self._settings.fallback is not None
            self._resumable.end(is_answered, falls_back)

    @property
    def _has_passed(self) -> bool:
        return self.outcome.verdict is not None and self.outcome.verdict.passed

    def _answers_for(self, error: Exception) -> bool:
        """A dry script, a stop from outside and a wait in another's journal are not this team's failures."""
        session, outer = self._session, self._outer
        if not session.has_begun or error is session.suspension or (outer and outer.halted):
            return False
        if session.errors:
            return isinstance(session.errors[0], StoreDown) and self._run_id is None
        return not isinstance(error, Waiting) or self._resumable is not None

    def _judge(self, failure: BaseException | None) -> None:
        session, outcome = self._session, self.outcome
        live = next(iter(session.runs), None)
        outcome.run, verdict = (live.run, live.verdict()) if live else (None, Verdict(status="pass"))
        if session.errors:
            verdict = Verdict(source=verdict.source, status="error", error=str(session.errors[0]))
        elif session.halted and isinstance(session.halted[1], Waiting):
            verdict = Verdict(source=verdict.source, status="waiting", warnings=[str(session.halted[1])])
        elif verdict.passed and (failure or live is None):
            message = describe(failure) if failure else f"no team ran inside the gate{_hint(outcome.value)}"
            rule = f"the team raised {type(failure).__name__}" if failure else "no team ran inside the gate"
            verdict = Verdict(status="fail", findings=[Finding(code="incomplete", message=message, rule=rule)])
        outcome.verdict, outcome.waiting = verdict, verdict.status == "waiting"
        outcome.value = outcome.value if verdict.passed else None

    def decide(self) -> Outcome:
        outcome, fallback = self.outcome, self._settings.fallback
        verdict, self.is_over = outcome.verdict, True
        if outcome.waiting or self._has_passed:
            return outcome
        if fallback is None:
            why = "delegation is off" if verdict is None else verdict.error or "; ".join(verdict.reasons)
            raise Blocked(f"{why}, and the gate has no fallback", verdict)
        args, kwargs = self._args, self._kwargs
        try:
            signature_of(fallback).bind(*args, **kwargs)
        except (TypeError, ValueError):
            args, kwargs = (), {}
        outcome.value, outcome.fell_back = fallback(*args, **kwargs), True
        return outcome


def _hint(value: Any) -> str:
    """For work that has only returned what would run its team."""
    kinds = {
        "stream": inspect.isgenerator(value),
        "astream": inspect.isasyncgen(value),
        "arun": inspect.isawaitable(value),
    }
    return next((f"; this work needs gate.{method}(...)" for method, fits in kinds.items() if fits), "")


def _delegating() -> bool:
    """The rollback switch. Whatever is not plainly on is off."""
    return os.environ.get("ROLECALL_DELEGATION", "").strip().lower() in ("", "on", "1", "true", "yes")
