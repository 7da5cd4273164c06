"""A Verdict: a contract's findings about a Run."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, computed_field, model_serializer
from pydantic.version import version_short

from rolecall._internal.errors import RolecallError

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
    # For reports too: the other findings that this one stands for, each with its own event.
    repeats: tuple["Finding", ...] = Field(default=(), exclude=True, repr=False)


class Verdict(BaseModel):
    """`pass`, `fail` with findings, `error` if the Run could not be judged, or `waiting` for a person."""

    model_config = ConfigDict(defer_build=True)

    source: str | None = None
    status: Literal["pass", "fail", "error", "waiting"]
    findings: list[Finding] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    # For reports: which Run of its thread it is about, from 1.
    position: int | None = Field(default=None, exclude=True, repr=False)
    if version_short() != "2.11":
        error: str | None = Field(default=None, exclude_if=lambda value: value is None)
    else:
        # Our oldest pydantic lacks `exclude_if`. This stand-in is slower, so newer ones do not use it.
        error: str | None = None  # type: ignore[no-redef]

        # A return type would take the place of the verdict's own JSON Schema.
        @model_serializer(mode="wrap")
        def _without_an_empty_error(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
            return {name: value for name, value in serialize(self).items() if name != "error" or value is not None}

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
