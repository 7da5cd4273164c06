"""Errors that the app catches. What failed did no work, unless another try at the same work went well."""

import re
import threading
from typing import NamedTuple

_lock = threading.Lock()


class Attempt(NamedTuple):
    """One try by a model, a parser, an agent or a team."""

    name: str
    given: str = ""  # another try is given all of this again, perhaps with a correction
    fault: str = "failed"
    by_team: bool = False  # or by one agent

    def repeats(self, earlier: "Attempt") -> bool:
        is_alike = (self.name, self.fault) == (earlier.name, earlier.fault)
        # Every answered request clears itself, and its prompt may be long.
        return is_alike and (earlier.given == self.given or _words(earlier.given) in _words(self.given))


class Failures:
    """The attempts that have failed inside one span, and that nothing has made up for yet."""

    def __init__(self) -> None:
        self._attempts: list[Attempt] = []

    def failed(self, attempt: Attempt) -> None:
        with _lock:
            self._attempts.append(attempt)

    def succeeded(self, attempt: Attempt) -> None:
        with _lock:
            self._attempts = [each for each in self._attempts if not attempt.repeats(each)]

    def take(self) -> list[Attempt]:
        with _lock:
            attempts, self._attempts = self._attempts, []
        return attempts


def _words(text: str) -> str:
    """So that `item 1` is not found in `item 10`."""
    return " ".join(["", *re.findall(r"\w+", text), ""])
