"""A user's own check, in Python."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, get_args, overload

from rolecall._internal.contract.rules.monitor import FindingsAndWarnings, Rule
from rolecall._internal.contract.view import EventGroup, EventView, Listener
from rolecall._internal.errors import RolecallError, describe
from rolecall._internal.names import nearest
from rolecall.run import Run, _Kind

_Check = Callable[[Run], Any]


@dataclass(frozen=True)
class UserRule:
    check: _Check
    name: str | None = None
    needs: tuple[str, ...] = ()

    def __call__(self, run: Run) -> Any:
        return self.check(run)


@overload
def rule(check: _Check, /, *, name: str | None = None, needs: Iterable[str] = ()) -> UserRule: ...
@overload
def rule(*, name: str | None = None, needs: Iterable[str] = ()) -> Callable[[_Check], UserRule]: ...
def rule(check: _Check | None = None, /, *, name: str | None = None, needs: Iterable[str] = ()) -> Any:
    """Makes a function of a Run into an entry for a contract's `rules`.

    The function fails the Run by returning or yielding what is wrong, by returning False, or with an `assert`.
    `needs` lists the kinds of event that it reads: on a source that lacks one, the rule is unproven.
    """
    kinds = (needs,) if isinstance(needs, str) else tuple(needs)
    for kind in kinds:
        if kind not in get_args(_Kind):
            raise RolecallError(f"rule: unknown kind of event {kind}; {nearest(kind, get_args(_Kind))}")
    if check is None:
        return lambda function: UserRule(function, name, kinds)
    if not callable(check):
        raise RolecallError("rule: give a function, and its name as name=...")
    return UserRule(check, name, kinds)


class Custom(Rule):
    """For a thread, the function gets each Run with the events of the earlier ones before its own."""

    remembered = ("earlier",)
    sees_denied_calls = True

    def __init__(self, check: Any) -> None:
        if not callable(check):
            raise ValueError(f"python names {type(check).__name__}, not a function of a Run")
        self.rule = check if isinstance(check, UserRule) else UserRule(check)
        self.name, self.needed_kinds = self.rule.name, self.rule.needs
        self.title = f"the rule {getattr(self.rule.check, '__name__', 'in Python')}"

    def start(self, run: Run) -> None:
        self.earlier: dict[int, Any] = {}  # by their indexes

    def listeners(self, group: EventGroup) -> list[Listener]:
        return []

    def observers(self, group: EventGroup) -> list[Listener]:
        return [self.observe]

    def observe(self, view: EventView) -> None:
        self.earlier[view.index] = view.event

    def settle(self, run: Run) -> FindingsAndWarnings:
        if self.gap:
            yield self.unproven(self.gap)
            return
        if self.earlier:
            run = run.model_copy(update={"events": [*self.earlier.values(), *run.events]})
        try:
            result = self.rule(run)
            problems = list(result) if inspect.isgenerator(result) or isinstance(result, list | tuple) else [result]
        except AssertionError as failed:
            problems = [str(failed) or False]
        except (Exception, SystemExit) as error:
            raise RolecallError(f"{self.title} crashed: {describe(error)}") from error
        for problem in problems:
            if problem is False or (problem and isinstance(problem, str)):
                yield self.violation(problem or f"{self.title} does not hold")
            elif problem is not None and problem is not True and problem != "":
                raise RolecallError(f"{self.title} returned {type(problem).__name__}; return text, a bool or None")
