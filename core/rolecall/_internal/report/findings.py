"""An audit for a terminal. Each finding reads like a compiler's error."""

from collections.abc import Iterator
from typing import NamedTuple

from click import style

from rolecall._internal.report.coverage import coverage_lines
from rolecall._internal.report.text import one_line
from rolecall._internal.search.audit import Audit
from rolecall._internal.search.engine.finding import SearchFinding
from rolecall._internal.values import shorten
from rolecall.verdict import Finding


class LocatedFinding(NamedTuple):
    finding: Finding
    found: SearchFinding
    script: str  # the path that the command names
    is_saved: bool  # the script was written there
    command: str


def finding_lines(located: LocatedFinding) -> Iterator[str]:
    finding, site = located.finding, located.found.site
    if finding.known:
        yield style(one_line(f"{finding.where}: {finding.code} (known): {finding.message}"), dim=True)
        return
    where = style(one_line(finding.where or ""), bold=True)
    yield f"{where}: {style(finding.code, fg='red', bold=True)}: {one_line(finding.message)}"
    if site and site.text:
        yield f"{site.line:>6} | {one_line(shorten(site.text, 110))}"
    yield f"   fix: {one_line(finding.fix or '')}"
    if located.is_saved:
        yield f"   see: {one_line(located.command)}"


def search_lines(found: Audit) -> Iterator[str]:
    """What the search reached, and its notes."""
    yield from coverage_lines(found.coverage)
    yield from (f"note: {one_line(note)}" for note in found.notes)
