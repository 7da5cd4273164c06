"""The baseline: the findings of `audit` that a team knows of, and that fail nothing."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from rolecall._internal.document import Document, Strict
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import BASELINE, write_output
from rolecall._internal.names import BUILT_IN, fold
from rolecall._internal.search.audit import Audit
from rolecall.redact import _Redactor
from rolecall.verdict import Finding

_FORMAT = 1
_MODULE = "-m "  # before the name of an app that is no path


class _Entry(Strict):
    id: str
    app: str  # seen from the baseline's folder, since several apps may share one baseline
    code: str
    role: str
    # For whoever reads the file. It has no line numbers, so that it changes only when the findings do.
    file: str = ""
    message: str = ""

    def __str__(self) -> str:
        return f"{self.code} of {self.role} in {self.file or self.app}"


class _File(Strict):
    format: Literal[1]
    findings: list[_Entry]


class Baseline:
    def __init__(self, path: str, app: str, is_module: bool) -> None:
        self.path, self._folder = path, os.path.dirname(os.path.realpath(path))
        self.exists = os.path.exists(path) and os.path.getsize(path) > 0
        self._app = _MODULE + app if is_module else self._relative(app)
        entries = _read(path) if self.exists else []
        self._others = [each for each in entries if self._is_of_another_app(each)]
        self._own = {each.id: each for each in entries if not self._is_of_another_app(each)}

    def _relative(self, path: str) -> str:
        return Path(os.path.relpath(os.path.realpath(path), self._folder)).as_posix()

    def _is_of_another_app(self, entry: _Entry) -> bool:
        """An app that is gone may have moved, and be this one."""
        is_there = entry.app.startswith(_MODULE) or os.path.exists(os.path.join(self._folder, entry.app))
        return is_there and entry.app != self._app

    def knows(self, finding: Finding) -> bool:
        return finding.id in self._own

    def notes(self, audit: Audit, present: Sequence[Finding], left_out: Sequence[Finding]) -> Iterator[str]:
        """On the entries that fit no finding."""
        if not self.exists:
            yield f"there is no baseline at {self.path} yet, so every finding is new; --update-baseline writes it"
        ignored = {each.id for each in left_out}
        reached = {*BUILT_IN, *map(fold, (*audit.coverage.reached("roles"), *audit.coverage.reached("tools")))}
        for entry in self._absent(present):
            if entry.id in ignored:
                yield f"the baseline's {entry} is ignored now; --update-baseline drops it"
            elif why := _why_unchecked(entry, audit, present):
                yield f"the baseline's {entry} was not checked, since {why}"
            elif fold(entry.role) not in reached or any(_may_have_become(entry, each) for each in present):
                yield f"the baseline's {entry} no longer fits anything; --update-baseline drops it"
            else:
                yield f"fixed: the baseline's {entry}; --update-baseline drops it"

    def update(self, audit: Audit, present: Sequence[Finding]) -> None:
        """An entry that this search could not check stays."""
        kept = [entry for entry in self._absent(present) if _why_unchecked(entry, audit, present)]
        entries = sorted(
            [*self._others, *kept, *map(self._entry, present)], key=lambda each: (each.app, each.file, each.id)
        )
        data = {"format": _FORMAT, "findings": [each.model_dump() for each in entries]}
        write_output(self.path, BASELINE, json.dumps(data, indent=2, ensure_ascii=False) + "\n")
        self._own = {each.id: each for each in entries if each not in self._others}
        self.exists = True

    def _absent(self, present: Sequence[Finding]) -> list[_Entry]:
        ids = {each.id for each in present}
        return [entry for entry in self._own.values() if entry.id not in ids]

    def _entry(self, finding: Finding) -> _Entry:
        """One that is there already keeps its words, which another search may put differently."""
        if known := self._own.get(finding.id):
            return known.model_copy(update={"app": self._app})
        finding = _Redactor(()).finding(finding)
        file, line = finding._place
        file = self._relative(file) if line else ""
        return _Entry(
            id=finding.id, app=self._app, code=finding.code, role=finding.role or "", file=file, message=finding.message
        )


def _may_have_become(entry: _Entry, finding: Finding) -> bool:
    """A finding whose line is edited gets a new id."""
    return not finding.known and (finding.code, finding.role) == (entry.code, entry.role)


def _why_unchecked(entry: _Entry, audit: Audit, present: Sequence[Finding]) -> str | None:
    if not audit.is_complete:
        return "the search was cut short"
    if not any(each.is_over for each in audit.corpus.tries):
        return "no try ran to the end"
    if fold(entry.role) in map(fold, (*audit.coverage.missed("roles"), *audit.coverage.missed("tools"))):
        return f"no try reached {entry.role}"
    if any(each.code == "crash" and not each.known for each in present):
        return "a new crash may hide it"
    return None


def _read(path: str) -> list[_Entry]:
    document = Document.load(path, "baseline")
    version = document.data.get("format")
    if isinstance(version, int) and version > _FORMAT:
        where = document.where(("format",))
        raise RolecallError(
            f"{where}: the baseline has format {version}, which is newer than this Rolecall; upgrade it"
        )
    return document.validate(_File).findings
