"""`rolecall.Gate`. The guard cannot undo an app's own code, so a result is handed over only once it has passed."""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rolecall._internal.contract.contract import Contract, ContractLike
from rolecall._internal.errors import RolecallError, describe
from rolecall._internal.intercept.patches import patched
from rolecall._internal.runtime.capture import capture
from rolecall._internal.runtime.scope import current
from rolecall._internal.runtime.spans import Span
from rolecall._internal.waiting import Waiting
from rolecall.run import Run
from rolecall.verdict import Blocked, Finding, Verdict


@dataclass
class Outcome:
    """`verdict` and `run` are the team's, and None if it was never started."""

    value: Any = None
    verdict: Verdict | None = None
    run: Run | None = None
    fell_back: bool = False


class Gate:
    """Runs a team under the guard, as one Run. Unless that passes, the `fallback` runs, or `Blocked` is raised.

    Other options go to `capture`. Inside a capture the gate uses its backend, and otherwise the real provider.
    """

    def __init__(self, contract: ContractLike, fallback: Callable[..., Any] | None = None, **options: Any) -> None:
        self._contract, self._fallback = Contract.load(contract), fallback
        self._options = options

    def run(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Outcome:
        """Calls `work` with the arguments. The fallback gets them too, if it takes them."""
        if inspect.iscoroutinefunction(work) or inspect.iscoroutinefunction(self._fallback):
            raise RolecallError("Gate.run was given an async function; use `await gate.arun(...)`")
        outcome = Outcome()
        if _delegating():
            with self._watching(outcome):
                outcome.value = patched(work)(*args, **kwargs)
        return self._decide(outcome, args, kwargs)

    async def arun(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Outcome:
        """`run`, for work or a fallback that is async."""
        outcome = Outcome()
        if _delegating():
            with self._watching(outcome):
                outcome.value = await _settled(patched(work)(*args, **kwargs))
        outcome = self._decide(outcome, args, kwargs)
        outcome.value = await _settled(outcome.value)
        return outcome

    @contextmanager
    def _watching(self, outcome: Outcome) -> Iterator[None]:
        offline = self._options.get("script") is not None or self._options.get("replay") or current()
        context = capture(contract=self._contract, guard=True, whole=True, **{"live": not offline, **self._options})
        failure: Exception | None = None
        recorder = None
        try:
            # The gate answers for a team that fails, so that is no error which the code around it has caught.
            with context as recorder, Span(recorder._scope) as span, span.scope.entered():
                yield
        except Exception as error:
            # A wait for a person, a dry script and a stop from outside are not this team's failures.
            outer = current()
            if recorder is None or isinstance(error, Waiting) or recorder._session.errors or (outer and outer.halted):
                raise
            if error is recorder._session.suspension:
                raise
            failure = error
        outcome.run = next(iter(recorder.runs), None)
        outcome.verdict = self._contract._verdict(outcome.run) if outcome.run else Verdict(status="pass")
        if outcome.verdict.passed and (failure or outcome.run is None):
            message = describe(failure) if failure else "no team ran inside the gate"
            outcome.verdict = Verdict(status="fail", findings=[Finding(code="incomplete", message=message)])

    def _decide(self, outcome: Outcome, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Outcome:
        verdict, fallback = outcome.verdict, self._fallback
        if verdict is not None and verdict.passed:
            return outcome
        if fallback is None:
            why = "delegation is off" if verdict is None else verdict.error or "; ".join(verdict.reasons)
            raise Blocked(f"{why}, and the gate has no fallback", verdict)
        try:
            inspect.signature(fallback).bind(*args, **kwargs)
        except (TypeError, ValueError):
            args, kwargs = (), {}
        return Outcome(fallback(*args, **kwargs), verdict, outcome.run, fell_back=True)


def _delegating() -> bool:
    """The rollback switch. Whatever is not plainly on is off."""
    return os.environ.get("ROLECALL_DELEGATION", "").strip().lower() in ("", "on", "1", "true", "yes")


async def _settled(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
