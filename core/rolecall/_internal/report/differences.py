"""A comparison for a terminal."""

from collections.abc import Iterator
from typing import NamedTuple

from click import style

from rolecall._internal.report.coverage import coverage_lines
from rolecall._internal.report.text import one_line, plural
from rolecall._internal.search.compare.comparison import Comparison
from rolecall._internal.search.compare.difference import Difference
from rolecall.verdict import Finding


class ShownDifference(NamedTuple):
    finding: Finding
    difference: Difference
    script: str | None  # the path that the commands name, for one in behaviour
    is_saved: bool = False  # the script was written there
    commands: tuple[str, ...] = ()  # one for each app


def difference_lines(shown: ShownDifference) -> Iterator[str]:
    yield f"{style(shown.finding.code, fg='red', bold=True)}: {one_line(shown.finding.message)}"
    if shown.is_saved:
        yield from (f"   see: {one_line(command)}" for command in shown.commands)


def reach_lines(found: Comparison) -> Iterator[str]:
    """What the tries of each app reached, and the notes."""
    for each in found.sides.surveys:
        yield from (f"{one_line(each.name)}: {line}" for line in coverage_lines(each.coverage))
    yield from (f"note: {one_line(note)}" for note in found.notes)


def summary_line(found: Comparison) -> str:
    tries = f"{len(found.pairs):,} {'try' if len(found.pairs) == 1 else 'tries'} of each"
    if found.differences:
        return f"{plural(len(found.differences), 'difference')} in {tries}."
    if not found.is_complete:
        return f"No difference in {tries}, but the search was cut short."
    missed = any(each.coverage.missed(part) for each in found.sides.surveys for part in ("roles", "tools", "routes"))
    return f"No difference in {tries}" + (", as far as they reached." if missed else ".")
