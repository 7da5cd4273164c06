"""A Verdict: a contract's findings about a Run."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from rolecall._errors import Blocked, RolecallError

__all__ = ["Finding", "Verdict"]


class Finding(BaseModel):
    """One way in which a Run breaks its contract."""

    model_config = ConfigDict(defer_build=True)

    code: str
    message: str
    turn: int | None = None
    role: str | None = None
    # For reports: the index of the event to mark, and what happened where `message` is a rule's name.
    event: int | None = Field(default=None, exclude=True, repr=False)
    detail: str | None = Field(default=None, exclude=True, repr=False)


class Verdict(BaseModel):
    """`pass`, `fail` with findings, `error` if the Run could not be judged, or `waiting` for a person."""

    model_config = ConfigDict(defer_build=True)

    source: str | None = None
    status: Literal["pass", "fail", "error", "waiting"]
    findings: list[Finding] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    error: str | None = Field(default=None, exclude_if=lambda value: value is None)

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
