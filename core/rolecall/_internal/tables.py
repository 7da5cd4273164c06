"""Tells a table from other text: it has a header, and rows that fit it."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

_SEPARATORS = ",;\t|"
_SAMPLE = 50  # lines, from which the separator and the width are told
_SAMPLE_CELLS = 10_000
LONGEST_ROW = 1 << 17  # characters; the csv module takes no longer cell
_RULE = re.compile(r"\s*\|?(\s*:?-+:?\s*\|)*\s*:?-+:?\s*\|?\s*")  # under a Markdown table's header
_FENCE = re.compile(r"^```\w*\n(.*?)^```", re.M | re.S)


FilledRow = tuple[int, dict[int, str]]  # its number, and by column the text of each cell that has some


class Table(NamedTuple):
    columns: list[str]
    rows: int


class NoTable(ValueError):
    """Its text says why."""


def of_text(text: str) -> Table | None:
    """Of a message, which may have words or a code fence around its table."""
    if table := of_markdown(text.splitlines()):
        return table
    fenced = _FENCE.search(text)
    try:
        table = of_separated((fenced[1] if fenced else text).splitlines(keepends=True))
    except NoTable:
        return None
    return table if len(table.columns) > 1 else None


def of_markdown(lines: Iterable[str]) -> Table | None:
    """Its first table."""
    header, rest = "", iter(lines)
    for line in rest:
        if "|" in header and "|" in line and _RULE.fullmatch(line[:5000]) and len(_cells(line)) == len(_cells(header)):
            rows = 0
            for row in rest:
                if "|" not in row:
                    break
                rows += any(_cells(row))
            return Table([cell.strip("*_` ") for cell in _cells(header)], rows)
        header = line
    return None


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", line.strip().removeprefix("|").removesuffix("|"))]


def of_separated(lines: Iterable[str]) -> Table:
    rest = iter(lines)
    sample = list(islice(rest, _SAMPLE))
    if sample and sample[0].startswith("```"):
        raise NoTable("it is in a code fence")
    if sample and re.fullmatch(r'"?sep=."?\s*', sample[0]):  # Excel's hint
        del sample[0]

    def evenness(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in csv.reader(sample, delimiter=separator) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    try:
        table = of_rows(_separated_rows(chain(sample, rest), max(_SEPARATORS, key=evenness)))
    except csv.Error as error:
        raise NoTable(str(error)) from None
    if table is None:
        raise NoTable("it is empty")
    return table


def _separated_rows(lines: Iterable[str], separator: str) -> Iterator[FilledRow]:
    number = length = 0

    def measured(line: str) -> str:
        """With quotes, a row may go on for any number of lines."""
        nonlocal length
        length += len(line)
        if length >= LONGEST_ROW:
            raise NoTable(f"row {number + 1} reaches the limit of {LONGEST_ROW:,} characters")
        return line

    for number, row in enumerate(csv.reader(map(measured, lines), delimiter=separator, skipinitialspace=True), 1):
        length = 0
        if cells := {column: text for column, cell in enumerate(row) if (text := cell.strip())}:
            yield number, cells


def of_rows(rows: Iterator[FilledRow]) -> Table | None:
    """None if there are none. Empty columns on the left are a margin."""
    sample, size = list[FilledRow](), 0
    while len(sample) < _SAMPLE and size < _SAMPLE_CELLS and (row := next(rows, None)):
        sample.append(row)
        size += len(row[1])
    if not sample:
        return None
    margin = min(min(cells) for _, cells in sample)
    is_wide = any(max(cells) > margin for _, cells in sample)
    while is_wide and _is_title(sample[0][1], margin):
        del sample[0]
    (_, names), *first = sample
    header = [names.get(column, "") for column in range(margin, max(names) + 1)]
    if _is_prose(header) or all(re.fullmatch(r"[\d.,:/ -]*", cell) for cell in header):
        raise NoTable("its first line is no header")
    count, fits = 0, False
    for number, cells in chain(first, rows):
        if (width := max(cells) + 1 - margin) > len(header):
            raise NoTable(f"row {number} has {width} cells, but the header has {len(header)}")
        count += 1
        fits = fits or width > 1 or not (len(header) > 1 or _is_prose(list(cells.values())))
    if count and not fits:
        raise NoTable("no row fits its header")
    return Table(header, count)


def _is_title(cells: dict[int, str], margin: int) -> bool:
    """A row whose only cell is in the first column, and is a comment or no sentence."""
    return max(cells) == margin and (cells[margin].startswith("#") or not _is_prose([cells[margin]]))


def _is_prose(cells: list[str]) -> bool:
    """A sentence has commas too. With many columns, a name may be a question, as in a survey."""
    last = cells[-1]
    ends_a_sentence = last.endswith((".", "!", "?", ":")) and not re.fullmatch(r"\w{1,4}\.", last)
    speaks = any(re.search(r"\b(I|[Ss]orry|[Uu]nfortunately|[Hh]ere (is|are))[ ',]", f"{cell} ") for cell in cells[:2])
    return speaks or (len(cells) < 4 and (ends_a_sentence or any(len(cell.split()) > 8 for cell in cells)))
