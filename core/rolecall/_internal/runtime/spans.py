"""A team's start and end, which are those of a Run if it is the outermost."""

from __future__ import annotations

import asyncio
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from rolecall._internal.errors import describe
from rolecall._internal.runtime.live_run import Work
from rolecall._internal.runtime.scope import Scope
from rolecall._internal.values import clean
from rolecall.run import Stop, _AnyEvent
from rolecall.verdict import Blocked


class Team:
    """One `run` or `kickoff`. It starts a Run for each capture in which it is the outermost.

    As a context manager it records how an exception ended it, and raises ours in place of the framework's.
    """

    def __init__(self, outer: Scope, framework: str | None, key: Hashable = None) -> None:
        joined = {draft.session for draft in outer.drafts}
        self.own = tuple(session.draft(framework, key) for session in outer.sessions if session not in joined)
        self.scope = replace(outer, drafts=outer.drafts + self.own)
        self.nested = bool(outer.drafts)
        self._key = key
        self._work: Work | None = self.scope.start_work()

    def record_if_outermost(self, event: _AnyEvent) -> None:
        """For the task and the result, which a nested team has only in a capture that starts with it."""
        self.scope.record(event, self.own)

    def finish(self, stop: Stop, state: dict[str, Any] | None = None) -> None:
        __tracebackhide__ = True
        self.end(stop, state, well=True)
        self._raise_if_halted()

    def end(self, stop: Stop, state: dict[str, Any] | None = None, well: bool = False) -> None:
        if self._work:
            self._work = None
            for draft in self.own:
                draft.stop(stop, state)
                draft.session.release(draft, self._key, well)

    def _raise_if_halted(self) -> None:
        __tracebackhide__ = True
        for draft in self.own:
            if draft.halted:
                draft.session.raised.append(draft.halted)
        self.scope.raise_if_halted()

    def __enter__(self) -> Team:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        __tracebackhide__ = True
        self.end(stop_for(error))
        if isinstance(error, Exception):
            self._raise_if_halted()


def stop_for(error: BaseException | None) -> Stop:
    if error is None:
        return Stop()
    detail = clean(describe(error))
    if isinstance(error, KeyboardInterrupt | GeneratorExit | asyncio.CancelledError):
        return Stop(reason="cancelled", detail=detail)
    if isinstance(error, Blocked):
        return Stop(reason="blocked", detail=detail)
    return Stop(reason="timeout" if isinstance(error, TimeoutError) else "error", detail=detail)
