"""Errors that the app catches. An agent or workflow that failed did no work, unless another try went well."""

from collections.abc import Iterator
from contextlib import contextmanager

from rolecall.capture._scope import Scope
from rolecall.run import Step


@contextmanager
def watched(outer: Scope) -> Iterator[Scope]:
    """Around code that may catch errors. One that it lets out shows by itself."""
    failed: set[str] = set()
    scope = outer.but(failed=failed)
    yield scope
    for name in sorted(failed):
        scope.record(Step(name=name, fault="failed"))


def note(outer: Scope, name: str, *, failed: bool) -> None:
    names = outer.notes.get("failed", set())
    (names.add if failed else names.discard)(name)


@contextmanager
def attempt(outer: Scope, name: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        note(outer, name, failed=True)
        raise
    note(outer, name, failed=False)
