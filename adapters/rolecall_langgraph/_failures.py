"""Errors that the app catches. A model, graph or task that failed did no work, unless another try went well."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from langgraph.errors import GraphBubbleUp

from rolecall.capture._patches import Outcome
from rolecall.capture._scope import Scope
from rolecall.run import Step


@contextmanager
def watched(outer: Scope) -> Iterator[Scope]:
    """Around code that may catch errors. One that it lets out shows by itself."""
    failed: dict[Hashable, str] = {}
    scope = outer.but(failed=failed)
    yield scope
    for name in dict.fromkeys(failed.values()):
        scope.record(Step(name=name, fault="failed"))


@contextmanager
def attempt(scope: Scope, name: str, given: str = "") -> Iterator[None]:
    """`given` tells another try from other work of the same name."""
    failed = scope.notes.get("failed", {})
    try:
        yield
    except GraphBubbleUp:
        raise
    except Exception:
        failed[name, given] = name
        raise
    failed.pop((name, given), None)


def ask_model(scope: Scope, outcome: Outcome, *args: Any, **kwargs: Any) -> Iterator[None]:
    with attempt(scope, scope.role):
        yield
