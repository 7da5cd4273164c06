"""GitHub Actions' annotations, which show a finding on its line in a pull request."""

from collections.abc import Iterator

from rolecall._internal.report.finding_log import FindingLog, place_in_repository
from rolecall._internal.report.text import visible

_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = _IN_MESSAGE | {":": "%3A", ",": "%2C"}


def annotations(log: FindingLog, subject: str) -> Iterator[str]:
    """One for each rule and role, since a step shows only ten. `subject` is the file for a finding that names none."""
    for entry, count in log.by_rule():
        if entry.finding.known:
            continue
        file, line = place_in_repository(entry.finding, subject)
        properties = {"file": file.as_posix(), "line": str(line), "title": f"Rolecall {entry.finding.code}"}
        listed = ",".join(f"{name}={_escaped(value, _IN_PROPERTY)}" for name, value in properties.items())
        more = f"\nAnd {count - 1:,} more like it." if count > 1 else ""
        yield f"::error {listed}::{_escaped(entry.text + more, _IN_MESSAGE)}"


def _escaped(text: str, escapes: dict[str, str]) -> str:
    return visible(text).translate(str.maketrans(escapes))
