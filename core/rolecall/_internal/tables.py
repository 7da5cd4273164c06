"""Tells a table from other text: it has a header, and rows that fit it."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

_SEPARATORS = ",;\t|"
_SAMPLE = 50  # lines, from which the separator and the width are told
_RULE = re.compile(r"\s*\|?(\s*:?-+:?\s*\|)*\s*:?-+:?\s*\|?\s*")  # under a Markdown table's header
_FENCE = re.compile(r"^```\w*\n(.*?)^```", re.M | re.S)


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
    sample = sample[bool(sample) and bool(re.fullmatch(r'"?sep=."?\s*', sample[0])) :]  # Excel's hint

    def evenness(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in csv.reader(sample, delimiter=separator) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    try:
        return of_rows(csv.reader(chain(sample, rest), delimiter=max(_SEPARATORS, key=evenness), skipinitialspace=True))
    except csv.Error as error:
        raise NoTable(str(error)) from None


def of_rows(given: Iterable[Sequence[str]]) -> Table:
    rows = _filled(given)
    sample = list(islice(rows, _SAMPLE))
    is_wide = any(len(row) > 1 for _, row in sample)
    while is_wide and len(sample[0][1]) == 1 and (sample[0][1][0].startswith("#") or not _is_prose(sample[0][1])):
        del sample[0]  # a title
    if not sample:
        raise NoTable("it is empty")
    (_, header), *first = sample
    if _is_prose(header) or all(re.fullmatch(r"[\d.,:/ -]*", cell) for cell in header):
        raise NoTable("its first line is no header")
    count = filled = 0
    for number, row in chain(first, rows):
        if len(row) > len(header):
            raise NoTable(f"row {number} has {len(row)} cells, but the header has {len(header)}")
        count, filled = count + 1, filled + (len(row) > 1 or not (len(header) > 1 or _is_prose(row)))
    if count and not filled:
        raise NoTable("no row fits its header")
    return Table(header, count)


def _filled(rows: Iterable[Sequence[str]]) -> Iterator[tuple[int, list[str]]]:
    """Each with its number, and without the empty cells at its end."""
    for number, row in enumerate(rows, 1):
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def _is_prose(cells: list[str]) -> bool:
    """A sentence has commas too. With many columns, a name may be a question, as in a survey."""
    last = cells[-1]
    ends_a_sentence = last.endswith((".", "!", "?", ":")) and not re.fullmatch(r"\w{1,4}\.", last)
    speaks = any(re.search(r"\b(I|[Ss]orry|[Uu]nfortunately|[Hh]ere (is|are))[ ',]", f"{cell} ") for cell in cells[:2])
    return speaks or (len(cells) < 4 and (ends_a_sentence or any(len(cell.split()) > 8 for cell in cells)))
