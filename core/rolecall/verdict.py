"""A Verdict: a contract's findings about a Run."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from rolecall._internal.errors import RolecallError
from rolecall.run import _HAS_EXCLUDE_IF, _OMITTED_IF_NONE, _serializer_omitting

__all__ = ["Finding", "Verdict"]


@lru_cache(maxsize=4096)
def _finding_id(*parts: str | None) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


class Finding(BaseModel):
    """One way in which a Run breaks its contract, or one fault that a search has found in an app."""

    model_config = ConfigDict(defer_build=True)

    code: str
    message: str
    turn: int | None = None
    role: str | None = None
    rule: str = Field(
        default_factory=lambda given: given.get("message", ""),
        description="The same text, whatever values broke the rule.",
    )
    where: str | None = Field(default=None, description="The file and line of the rule, or of the fault in the app.")
    value: Any = Field(default=None, description="The value that broke the rule.")
    id: str = Field(
        default_factory=lambda given: _finding_id(given.get("code"), given.get("role")),
        description="The same for the same rule and role, in any Run.",
    )
    # Of a search: what to change, and whether the baseline has it.
    fix: str | None = Field(default=None, exclude=True, repr=False)
    known: bool = Field(default=False, exclude=True, repr=False)
    # For reports: the index of the event to mark, and what happened where `message` is a rule's name.
    event: int | None = Field(default=None, exclude=True, repr=False)
    detail: str | None = Field(default=None, exclude=True, repr=False)
    # For reports too: the other findings that this one stands for, each with its own event.
    repeats: tuple["Finding", ...] = Field(default=(), exclude=True, repr=False)

    @property
    def _place(self) -> tuple[str, int | None]:
        """The file of `where`, and its line if it has one."""
        file, _, line = (self.where or "").rpartition(":")
        return (file, int(line)) if file and line.isdecimal() else (self.where or "", None)


def _with_repeats(findings: Iterable[Finding]) -> Iterator[Finding]:
    for finding in findings:
        yield finding
        yield from finding.repeats


def _broken_rules(findings: Iterable[Finding]) -> list[str]:
    """What summaries count: each rule once for a Run."""
    return list(dict.fromkeys(each.rule for each in _with_repeats(findings)))


class Verdict(BaseModel):
    """`pass`, `fail` with findings, `error` if the Run could not be judged, or `waiting` for a person."""

    model_config = ConfigDict(defer_build=True)

    source: str | None = None
    status: Literal["pass", "fail", "error", "waiting"]
    findings: list[Finding] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    # For reports: which Run of its thread it is about, from 1.
    position: int | None = Field(default=None, exclude=True, repr=False)
    error: str | None = _OMITTED_IF_NONE

    if not _HAS_EXCLUDE_IF:
        _serializer = _serializer_omitting("error")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def reasons(self) -> list[str]:
        return [finding.message for finding in self.findings]

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    def __bool__(self) -> bool:
        """So that `assert contract.check(run)` cannot pass a bad Run."""
        return self.passed

    def raise_for_findings(self) -> None:
        """Raises `Blocked` unless the Run passed."""
        __tracebackhide__ = True
        if self.error:
            raise RolecallError(self.error)
        if not self.passed:
            raise Blocked("; ".join(self.reasons) or "the Run waits for a person", self)


class Blocked(RolecallError):
    """A Run broke its contract."""

    def __init__(self, message: str, verdict: Verdict | None = None) -> None:
        from rolecall._internal.secrets.printing import hide

        super().__init__(hide(message))  # it ends up in logs
        self.verdict = verdict
