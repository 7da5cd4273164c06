"""The findings that SARIF and annotations list, in constant memory, and where in the repository each is."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rolecall.redact import _Redactor
from rolecall.verdict import Finding, Verdict

_MOST_LISTED = 5000  # GitHub shows no more of one SARIF file. The first finding of a rule is listed all the same.
_MOST_RULES = 1000
_MOST_ERRORS = 100

_Key = tuple[str, str]  # a finding's id and rule


class Entry(NamedTuple):
    finding: Finding  # redacted
    source: str | None  # the Run that has it

    @property
    def text(self) -> str:
        finding = self.finding
        run = ", ".join(filter(None, [self.source, f"turn {finding.turn}" if finding.turn else None]))
        text = f"{run}: {finding.message}" if run else finding.message
        text += f" ({finding.detail})" if finding.detail else ""
        return f"{text}\nFix: {finding.fix}" if finding.fix else text


class FindingLog:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.counts: Counter[_Key] = Counter()
        self.errors: list[str] = []

    def add(self, verdict: Verdict, redactor: _Redactor) -> None:
        if verdict.error and len(self.errors) < _MOST_ERRORS:
            self.errors.append(redactor.text(verdict.error))
        for finding in verdict.findings:
            finding = redactor.finding(finding)
            self._list(Entry(finding, verdict.source and redactor.text(verdict.source)))
            self._count(_key(finding), 1)

    def merge(self, other: "FindingLog") -> None:
        self.errors = [*self.errors, *other.errors][:_MOST_ERRORS]
        for entry in other.entries:
            self._list(entry)
            self._count(_key(entry.finding), 0)
        for key, count in other.counts.items():
            self._count(key, count)

    def _list(self, entry: Entry) -> None:
        is_first = _key(entry.finding) not in self.counts and len(self.counts) < _MOST_RULES
        if is_first or len(self.entries) < _MOST_LISTED:
            self.entries.append(entry)

    def _count(self, key: _Key, count: int) -> None:
        self.counts[key if key in self.counts or len(self.counts) < _MOST_RULES else ("", "")] += count

    def by_rule(self) -> Iterator[tuple[Entry, int]]:
        """The first finding of each rule and role, with the number of all."""
        seen: set[_Key] = set()
        for entry in self.entries:
            if (key := _key(entry.finding)) not in seen:
                seen.add(key)
                yield entry, self.counts.get(key, 1)


def _key(finding: Finding) -> _Key:
    return finding.id, finding.rule


def place_in_repository(finding: Finding, otherwise: str) -> tuple[Path, int]:
    """The path is absolute only if it is outside. `otherwise` is the file for a finding that names none."""
    file, line = finding._place
    path, root = Path(os.path.realpath(file or otherwise)), _root(os.getcwd(), os.environ.get("GITHUB_WORKSPACE"))
    return path.relative_to(root) if path.is_relative_to(root) else path, line or 1


@cache
def _root(here: str, workspace: str | None) -> Path:
    """A workflow may check the repository out into a folder of its workspace, so git's own root comes first."""
    folders = (Path(here), *Path(here).parents)
    root = next((folder for folder in folders if (folder / ".git").exists()), None)
    if root is None and workspace and Path(here).is_relative_to(os.path.realpath(workspace)):
        root = Path(workspace)
    return Path(os.path.realpath(root or here))
