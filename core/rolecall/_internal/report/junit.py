"""JUnit XML, for CI systems: a test case for each Run."""

import itertools
from collections import Counter
from collections.abc import Iterable
from html import escape

from rolecall._internal.files import JUNIT, StrPath, write_output
from rolecall._internal.report.text import one_line, visible
from rolecall.redact import _Redactor
from rolecall.verdict import Finding, Verdict


def case(verdict: Verdict, suite: str, redactor: _Redactor) -> str:
    """A Run that waits for a person has neither passed nor failed, so it is skipped."""
    verdict, body = redactor.verdict(verdict), ""
    if verdict.error:
        body = f"<error message={_attribute(verdict.error)}/>"
    elif verdict.status == "waiting":
        body = '<skipped message="the Run waits for a person"/>'
    elif outcome(verdict) == "waiting":
        body = '<skipped message="the baseline has it"/>'
    elif not verdict.passed:
        lines = list(map(_line, verdict.findings))
        kind = verdict.findings[0].code if verdict.findings else verdict.status
        message = _attribute("; ".join(verdict.reasons) or verdict.status)
        body = f"<failure type={_attribute(kind)} message={message}>{_text(lines)}</failure>"
    if verdict.warnings:
        body += f"<system-out>{_text(verdict.warnings)}</system-out>"
    classname, name = (_attribute(redactor.text(text)) for text in (suite, verdict.source or ""))
    return f"<testcase classname={classname} name={name}>{body}</testcase>\n"


def _line(finding: Finding) -> str:
    text = f"turn {finding.turn}: {finding.message}" if finding.turn else finding.message
    text += f" ({finding.detail})" if finding.detail else ""
    text += f"\n    at {finding.where}" if finding.where else ""
    return text + (f"\n    fix: {finding.fix}" if finding.fix else "")


def outcome(verdict: Verdict) -> str:
    """The status that its case counts as. A known finding is skipped, like a Run that waits."""
    is_known = verdict.status == "fail" and verdict.findings and all(each.known for each in verdict.findings)
    return "waiting" if is_known else verdict.status


def write(path: StrPath, suite: str, counts: Counter[str], cases: Iterable[str], redactor: _Redactor) -> None:
    totals = f'tests="{counts.total()}" failures="{counts["fail"]}" errors="{counts["error"]}"'
    totals += f' skipped="{counts["waiting"]}"'
    head = '<?xml version="1.0" encoding="utf-8"?>\n'
    head += f"<testsuites {totals}>\n<testsuite name={_attribute(redactor.text(suite))} {totals}>\n"
    write_output(path, JUNIT, itertools.chain([head], cases, ["</testsuite>\n</testsuites>\n"]))


def write_failure(path: StrPath, command: str, message: str, redactor: _Redactor) -> None:
    """In the place of a report that could not be made: one test case, with an error."""
    cases = [case(Verdict(source=command, status="error", error=message), "rolecall", redactor)]
    write(path, "rolecall", Counter(error=1), cases, redactor)


def _attribute(text: str) -> str:
    return f'"{escape(one_line(text))}"'


def _text(lines: list[str]) -> str:
    return escape(visible("\n".join(lines)))
