"""One request's way through a gate, whether it is plain, streamed or resumed."""

from __future__ import annotations

import asyncio
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import RolecallError, StoreDown, describe
from rolecall._internal.intercept.patches import patched
from rolecall._internal.runtime.capture import Capture, capture, capturing
from rolecall._internal.runtime.gate.arguments import fingerprints
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.session import Session
from rolecall._internal.runtime.spans import Span
from rolecall._internal.waiting import Waiting
from rolecall.run import Run
from rolecall.verdict import Blocked, Finding, Verdict

if TYPE_CHECKING:
    from rolecall._internal.runtime.gate.resumable import Resumable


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
    """Call `open`, then the work inside `watching` if it is to run, and then `decide`."""

    def __init__(
        self, settings: Settings, run_id: str | None, work: Callable[..., Any], args: Any, kwargs: dict[str, Any]
    ) -> None:
        self._settings, self._run_id, self._work, self._args, self._kwargs = settings, run_id, work, args, kwargs
        self._resumable: Resumable | None = None
        self.outcome = Outcome()
        self.is_stream = self.is_over = False

    def call(self) -> Any:
        return patched(self._work)(*self._args, **self._kwargs)

    def open(self) -> bool:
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
            if waits and not is_journalled:
                self._keep_journal(options.get("mask", ()))
        except StoreDown as error:
            if self._run_id is not None:  # it still waits, so a fallback could do its work a second time
                raise
            self.outcome.verdict = Verdict(status="error", error=str(error))
            return False
        if self._resumable and not _delegating():
            self._resumable.roll_back(is_answered=self._settings.fallback is not None)
            return False
        return True

    async def open_async(self) -> bool:
        """A store may take seconds to turn out to be down, and other requests must not wait for that."""
        if not self._settings.options.get("store"):
            return self.open()
        opening = asyncio.ensure_future(asyncio.to_thread(self.open))
        try:
            return await asyncio.shield(opening)
        except asyncio.CancelledError:
            opening.add_done_callback(self._give_up)
            raise

    def _give_up(self, opening: asyncio.Future[bool]) -> None:
        if not (opening.cancelled() or opening.exception()) and self._resumable:
            self._resumable.release()

    def _keep_journal(self, mask: Any) -> None:
        from rolecall._internal.runtime.gate.resumable import Resumable

        given, masks = fingerprints(self._work, self._args, self._kwargs), [mask] if isinstance(mask, str) else mask
        if self._run_id is None:
            self._resumable = Resumable.begin(self._session, given, self.is_stream, masks)
        else:
            self._resumable = Resumable.take_up(self._session, self._run_id, given, masks)
            self.is_stream = self._resumable.is_stream

    @contextmanager
    def watching(self) -> Iterator[Scope]:
        session, is_answered = self._session, False
        try:
            try:
                # The gate answers for a team that fails, so that is no error which the code around it has caught.
                with capturing(session, self._outer) as recorder, Span(recorder._scope) as span, span.scope.entered():
                    has_crashed = True
                    try:
                        yield span.scope
                        has_crashed = False
                    finally:
                        session.end_replay(has_crashed)
            except Exception as error:
                if not self._answers_for(error):
                    raise
                self._judge(error)
            except BaseException as error:  # the client has gone
                self._judge(error)
                self.is_over = True
                raise
            else:
                self._judge(None)
            verdict = self.outcome.verdict
            was_turned_down = session.halted is not None and not session.errors
            is_answered = (
                (verdict is not None and verdict.passed) or was_turned_down or self._settings.fallback is not None
            )
        finally:
            if self._resumable:
                self._resumable.end(is_answered and not self.outcome.waiting)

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
            verdict = Verdict(status="fail", findings=[Finding(code="incomplete", message=message)])
        outcome.verdict, outcome.waiting = verdict, verdict.status == "waiting"
        outcome.value = outcome.value if verdict.passed else None

    def decide(self) -> Outcome:
        outcome, fallback = self.outcome, self._settings.fallback
        verdict, self.is_over = outcome.verdict, True
        if outcome.waiting or (verdict is not None and verdict.passed):
            return outcome
        if fallback is None:
            why = "delegation is off" if verdict is None else verdict.error or "; ".join(verdict.reasons)
            raise Blocked(f"{why}, and the gate has no fallback", verdict)
        args, kwargs = self._args, self._kwargs
        try:
            inspect.signature(fallback).bind(*args, **kwargs)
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
