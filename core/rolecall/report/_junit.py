"""JUnit XML, for CI systems: a test case for each Run."""

import itertools
import tempfile
from collections import Counter
from collections.abc import Sequence
from html import escape

from rolecall._files import StrPath, write_text
from rolecall.redact import _Redactor
from rolecall.report._text import one_line, visible
from rolecall.verdict import Verdict


class JUnit:
    """Cases wait in a temporary file, because the counts come first."""

    def __init__(self, path: StrPath, suite: str, patterns: Sequence[str]) -> None:
        self._redactor = _Redactor(patterns)
        self._path, self._suite = path, _attribute(suite)
        self._cases = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115  # until `close`
        self._counts: Counter[str] = Counter()

    def add(self, verdict: Verdict) -> None:
        verdict = self._redactor.verdict(verdict)
        self._counts[verdict.status] += 1
        body = ""
        if verdict.error:
            body = f"<error message={_attribute(verdict.error)}/>"
        elif not verdict.passed:
            lines = [f"{f'turn {each.turn}: ' if each.turn else ''}{each.message}" for each in verdict.findings]
            kind = verdict.findings[0].code if verdict.findings else verdict.status
            message = _attribute("; ".join(verdict.reasons) or verdict.status)
            body = f"<failure type={_attribute(kind)} message={message}>{_text(lines)}</failure>"
        if verdict.warnings:
            body += f"<system-out>{_text(verdict.warnings)}</system-out>"
        self._cases.write(
            f"<testcase classname={self._suite} name={_attribute(verdict.source or '')}>{body}</testcase>\n"
        )

    def close(self) -> None:
        counts = self._counts
        totals = f'tests="{counts.total()}" failures="{counts["fail"] + counts["waiting"]}" errors="{counts["error"]}"'
        head = (
            f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites {totals}>\n<testsuite name={self._suite} {totals}>\n'
        )
        with self._cases:
            self._cases.seek(0)
            write_text(self._path, itertools.chain([head], self._cases, ["</testsuite>\n</testsuites>\n"]))


def _attribute(text: str) -> str:
    return f'"{escape(one_line(text))}"'


def _text(lines: list[str]) -> str:
    return escape(visible("\n".join(lines)))
