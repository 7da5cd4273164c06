"""An audit for a terminal. Each finding reads like a compiler's error."""

from collections.abc import Iterator
from typing import NamedTuple

from click import style

from rolecall._internal.report.coverage import coverage_lines
from rolecall._internal.report.text import one_line
from rolecall._internal.search.audit import Audit
from rolecall._internal.search.engine.finding import Finding
from rolecall._internal.values import shorten


class LocatedFinding(NamedTuple):
    finding: Finding
    where: str
    script: str  # the path that the command names
    is_saved: bool  # the script was written there
    command: str


def finding_lines(located: LocatedFinding) -> Iterator[str]:
    finding, where = located.finding, style(one_line(located.where), bold=True)
    yield f"{where}: {style(finding.code, fg='red', bold=True)}: {one_line(finding.message)}"
    if finding.site and finding.site.text:
        yield f"{finding.site.line:>6} | {one_line(shorten(finding.site.text, 110))}"
    yield f"   fix: {one_line(finding.fix)}"
    if located.is_saved:
        yield f"   see: {one_line(located.command)}"


def search_lines(found: Audit) -> Iterator[str]:
    """What the search reached, and its notes."""
    yield from coverage_lines(found.coverage)
    yield from (f"note: {one_line(note)}" for note in found.notes)
