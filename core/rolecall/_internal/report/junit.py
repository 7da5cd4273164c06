"""JUnit XML, for CI systems: a test case for each Run."""

import itertools
from collections import Counter
from collections.abc import Iterable
from html import escape

from rolecall._internal.files import JUNIT, StrPath, write_output
from rolecall._internal.report.text import one_line, visible
from rolecall.redact import _Redactor
from rolecall.verdict import Verdict


def case(verdict: Verdict, suite: str, redactor: _Redactor) -> str:
    """A Run that waits for a person has neither passed nor failed, so it is skipped."""
    verdict, body = redactor.verdict(verdict), ""
    if verdict.error:
        body = f"<error message={_attribute(verdict.error)}/>"
    elif verdict.status == "waiting":
        body = '<skipped message="the Run waits for a person"/>'
    elif not verdict.passed:
        lines = [f"{f'turn {each.turn}: ' if each.turn else ''}{each.message}" for each in verdict.findings]
        kind = verdict.findings[0].code if verdict.findings else verdict.status
        message = _attribute("; ".join(verdict.reasons) or verdict.status)
        body = f"<failure type={_attribute(kind)} message={message}>{_text(lines)}</failure>"
    if verdict.warnings:
        body += f"<system-out>{_text(verdict.warnings)}</system-out>"
    classname, name = (_attribute(redactor.text(text)) for text in (suite, verdict.source or ""))
    return f"<testcase classname={classname} name={name}>{body}</testcase>\n"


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
