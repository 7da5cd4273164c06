"""Errors that the app catches. What failed did no work, unless another try at the same work went well."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from rolecall._internal.runtime.scope import Scope
from rolecall._internal.values import clean
from rolecall.run import Step

_Signals = tuple[type[BaseException], ...]  # exceptions that a framework steers with, and that are no errors


class Attempt(NamedTuple):
    """One try by a model, a parser, an agent or a team."""

    name: str
    given: str = ""  # another try is given all of this again, perhaps with a correction
    fault: str = "failed"

    def fail(self, scope: Scope) -> None:
        with scope.lock:
            _failed(scope).append(self)

    def succeed(self, scope: Scope) -> None:
        with scope.lock:
            failed = _failed(scope)
            failed[:] = [each for each in failed if not self._repeats(each)]

    def _repeats(self, earlier: "Attempt") -> bool:
        is_alike = (self.name, self.fault) == (earlier.name, earlier.fault)
        # Every answered request clears itself, and its prompt may be long.
        return is_alike and (earlier.given == self.given or _words(earlier.given) in _words(self.given))

    @contextmanager
    def running(self, scope: Scope, signals: _Signals = ()) -> Iterator[None]:
        try:
            yield
        except signals:
            raise
        except (Exception, asyncio.CancelledError):  # the app's own timeout cancels
            self.fail(scope)
            raise
        self.succeed(scope)


def _words(text: str) -> str:
    """So that `item 1` is not found in `item 10`."""
    return " ".join(["", *re.findall(r"\w+", text), ""])


def _failed(scope: Scope) -> list[Attempt]:
    return scope.notes.get("failed", [])  # type: ignore[no-any-return]


def watch(outer: Scope) -> Scope:
    """The scope for code that may catch errors. One that it lets out shows by itself; otherwise call `settle`."""
    return outer.but(failed=[])


def settle(scope: Scope) -> None:
    """Records a step for each failure that nothing made up for."""
    with scope.lock:
        for name, fault in dict.fromkeys((each.name, each.fault) for each in _failed(scope)):
            scope.record(Step(name=clean(name), fault=fault))
        _failed(scope).clear()


@contextmanager
def watched(outer: Scope, signals: _Signals = ()) -> Iterator[Scope]:
    scope = watch(outer)
    try:
        yield scope
    except signals:
        settle(scope)
        raise
    settle(scope)
