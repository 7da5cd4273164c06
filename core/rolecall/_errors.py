"""The exceptions that Rolecall raises."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rolecall.verdict import Verdict


# Not a RuntimeError: CrewAI's `Flow.kickoff` catches those and runs the flow again.
class RolecallError(Exception):
    """Rolecall could not do what it was asked. The message names the place and the cause."""


class Blocked(RolecallError):
    """A Run broke its contract."""

    def __init__(self, message: str, verdict: Verdict | None = None) -> None:
        super().__init__(message)
        self.verdict = verdict


class Waiting(Blocked):
    """The guard holds a call for a person."""


def describe(error: BaseException) -> str:
    """Any exception on one line. AutoGen puts a whole traceback into its errors' text."""
    text = " ".join(str(error).partition("Traceback")[0].split())[:600]
    if isinstance(error, RolecallError):
        return str(error)
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
