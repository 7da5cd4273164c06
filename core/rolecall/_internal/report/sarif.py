"""SARIF 2.1.0, for GitHub's code scanning and for editors."""

import json
import os
import re
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from rolecall._internal.files import SARIF, StrPath, write_output
from rolecall._internal.report.finding_log import Entry, FindingLog, place_in_repository
from rolecall._internal.report.text import visible
from rolecall.redact import _Redactor
from rolecall.verdict import Finding

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def write(path: StrPath, log: FindingLog, subject: str) -> None:
    """`subject` is the file for the findings that name none."""
    by_code = {entry.finding.code: entry.finding for entry in reversed(log.entries)}
    notices = [_notice("error", error) for error in log.errors]
    if unlisted := log.counts.total() - len(log.entries):
        notices.append(_notice("note", f"{unlisted:,} more findings of the same rules are not listed."))
    results = [_result(entry, subject) for entry in log.entries]
    _write(path, list(map(_rule, by_code.values())), not log.errors, notices, results=results)


def write_failure(path: StrPath, command: str, message: str, redactor: _Redactor) -> None:
    """It has no `results`, since an empty list would say that nothing was found."""
    _write(path, [], False, [_notice("error", redactor.text(message))])


def _write(path: StrPath, rules: list[Any], has_succeeded: bool, notices: list[Any], **results: list[Any]) -> None:
    run = {
        "tool": {"driver": {"name": "Rolecall", "version": version("rolecall"), "rules": rules}},
        "invocations": [{"executionSuccessful": has_succeeded, "toolExecutionNotifications": notices}],
    }
    document = {"version": "2.1.0", "$schema": _SCHEMA, "runs": [run | results]}
    write_output(path, SARIF, json.dumps(document, indent=2) + "\n")


def _rule(finding: Finding) -> dict[str, Any]:
    """A search's findings of one code have one rule, and a contract's may have many."""
    about = finding.rule if finding.fix else f"A finding of the kind {finding.code}."
    return {"id": finding.code, "shortDescription": {"text": about}}


def _result(entry: Entry, subject: str) -> dict[str, Any]:
    finding = entry.finding
    file, line = place_in_repository(finding, subject)
    uri = file.as_uri() if file.is_absolute() else quote(os.fsencode(file.as_posix()))
    result = {
        "ruleId": finding.code,
        "level": "note" if finding.known else "error",
        "message": _message(entry.text),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}}],
        "partialFingerprints": {"rolecall/v1": finding.id},
        "properties": {"rule": visible(finding.rule), "role": finding.role and visible(finding.role)},
    }
    return result | {"suppressions": [{"kind": "external"}]} if finding.known else result


def _notice(level: str, text: str) -> dict[str, Any]:
    return {"level": level, "message": _message(text)}


def _message(text: str) -> dict[str, str]:
    """SARIF reads `[text](target)` as a link, and `{0}` as a placeholder."""
    text = visible(text)
    if "](" in text:
        text = re.sub(r"[][\\]", r"\\\g<0>", text)
    return {"text": text.replace("{", "{{").replace("}", "}}")}
