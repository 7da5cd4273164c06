"""An audit for a terminal. Each finding reads like a compiler's error."""

from collections.abc import Iterator

from click import style

from rolecall._internal.report.coverage import coverage_lines
from rolecall._internal.report.text import one_line
from rolecall._internal.search.audit import Audit
from rolecall._internal.search.faults.fault import Fault
from rolecall._internal.values import shorten


def fault_lines(fault: Fault, where: str, command: str | None) -> Iterator[str]:
    yield f"{style(one_line(where), bold=True)}: {style(fault.code, fg='red', bold=True)}: {one_line(fault.message)}"
    if fault.site and fault.site.text:
        yield f"{fault.site.line:>6} | {one_line(shorten(fault.site.text, 110))}"
    yield f"   fix: {one_line(fault.fix)}"
    if command:
        yield f"   see: {one_line(command)}"


def search_lines(found: Audit) -> Iterator[str]:
    """What the search reached, and its notes."""
    yield from coverage_lines(found.coverage)
    yield from (f"note: {one_line(note)}" for note in found.notes)
