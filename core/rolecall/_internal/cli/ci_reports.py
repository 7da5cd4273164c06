"""What every command with findings gives to a CI system: JUnit, SARIF, and annotations in GitHub Actions."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import click

from rolecall._internal.report.finding_log import FindingLog
from rolecall._internal.report.text import is_github_actions
from rolecall.redact import _Redactor
from rolecall.verdict import Finding, Verdict


def ci_options(command: Callable[..., Any]) -> Callable[..., Any]:
    command = click.option("--sarif", metavar="FILE", help="Also write SARIF, for code scanning.")(command)
    return click.option("--junit", metavar="FILE", help="Also write JUnit XML.")(command)


class CiReports(NamedTuple):
    junit: str | None = None
    sarif: str | None = None
    annotates: bool = False

    @classmethod
    def of(cls, options: dict[str, Any], as_json: bool) -> "CiReports":
        return cls(options["junit"], options["sarif"], is_github_actions() and not as_json)

    @property
    def files(self) -> dict[str, str | None]:
        return {"junit": self.junit, "sarif": self.sarif}

    @property
    def needs_log(self) -> bool:
        return bool(self.sarif or self.annotates)

    def write_verdicts(self, verdicts: Sequence[Verdict], suite: str, subject: str, redactor: _Redactor) -> None:
        """`subject` is the file for the findings that name none."""
        self._write_junit(verdicts, suite, redactor)
        self._write_findings(verdicts, subject, redactor)

    def write_search(self, findings: Sequence[Finding], app: str, problem: str | None, redactor: _Redactor) -> None:
        """JUnit gets a case for each finding, and one for the search, which is an error if that has a `problem`."""
        search = Verdict(source="the search", status="error" if problem else "pass", error=problem)
        cases = [Verdict(source=f"{each.code} {each.id}", status="fail", findings=[each]) for each in findings]
        self._write_junit([*cases, search], app, redactor)
        self._write_findings([Verdict(status="fail", findings=list(findings), error=problem)], app, redactor)

    def write_log(self, log: FindingLog, subject: str) -> None:
        if self.sarif:
            from rolecall._internal.report import sarif

            sarif.write(self.sarif, log, subject)
        if self.annotates:
            from rolecall._internal.report.annotations import annotations

            for line in annotations(log, subject):
                click.echo(line)

    def _write_junit(self, verdicts: Sequence[Verdict], suite: str, redactor: _Redactor) -> None:
        if self.junit:
            from rolecall._internal.report import junit

            cases = (junit.case(verdict, suite, redactor) for verdict in verdicts)
            junit.write(self.junit, suite, Counter(map(junit.outcome, verdicts)), cases, redactor)

    def _write_findings(self, verdicts: Sequence[Verdict], subject: str, redactor: _Redactor) -> None:
        if self.needs_log:
            log = FindingLog()
            for verdict in verdicts:
                log.add(verdict, redactor)
            self.write_log(log, subject)
