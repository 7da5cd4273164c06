"""`state`: what a Flow's state must be when it ends."""

from collections.abc import Callable
from typing import Any

from rolecall._internal.contract.rules.monitor import FindingsAndWarnings, Rule
from rolecall._internal.contract.view import GARBLED, MISSING, UNSURE, YES, Items, dig, items_of
from rolecall._internal.values import as_text, excerpt
from rolecall.run import Run


class State(Rule):
    needs_the_end = True

    def __init__(self, path: str, wanted: Any, holds: Callable[[Any], int]) -> None:
        self.path, self.wanted, self.holds = path, as_text(wanted), holds
        self.title = f"the rule state {path}: {self.wanted}"

    def settle(self, run: Run) -> FindingsAndWarnings:
        if run.state is None:
            return [self.unproven("the Run has no state")]
        value = dig(run.state, tuple(self.path.split(".")))
        if (answer := self.holds(value)) == YES:
            return ()
        if answer == UNSURE:
            return [self.unproven("that part of the state was redacted")]
        known = [each for each in items_of(value) if each is not MISSING and each is not GARBLED]
        found = excerpt(as_text(known if isinstance(value, Items) else value)) if known else "missing"
        return [self.violation(f"the state's {self.path} is {found}, but must be {self.wanted}", value=value)]
