"""The page of `diff`: each pair of Runs row by row, as the terminal has them, and the Runs that have no partner."""

from collections.abc import Sequence

from rolecall._internal.analysis.diff import Act, Diff
from rolecall._internal.contract.contract import Contract
from rolecall._internal.files import StrPath
from rolecall._internal.report.columns import totals
from rolecall._internal.report.html.encoder import Data, Encoder
from rolecall._internal.report.html.events import event_rows, stop_row
from rolecall._internal.report.html.page import write_page
from rolecall._internal.report.html.transcript import PageTranscript, identifiers, run_facts
from rolecall.run import Run

_Source = tuple[str, Run]


def write_diff(
    path: StrPath,
    files: Sequence[tuple[str, Sequence[_Source]]],
    diffs: Sequence[Diff],
    contract: Contract,
    compares_text: bool,
) -> None:
    (a, left), (b, right) = files
    encoder, pairs = Encoder(contract._spec.redact), zip(left, right, strict=False)
    items = [_pair_item(pair, found, contract, encoder) for pair, found in zip(pairs, diffs, strict=True)]
    for source, run in (*left[len(diffs) :], *right[len(diffs) :]):
        content = PageTranscript(contract, encoder).add(run).dump() | run_facts(run, encoder)
        items.append(encoder.item({"status": "unpaired", "name": source, "ids": identifiers(run)}, content))
    about = {
        "command": "diff",
        "subject": f"{a} against {b}",
        "counts": [len(left), len(right)],
        "comparesText": compares_text,
    }
    write_page(path, "diff", encoder, about, items)


def _pair_item(pair: Sequence[_Source], found: Diff, contract: Contract, encoder: Encoder) -> str:
    listing = {
        "status": _status(found),
        "name": " against ".join(source for source, _ in pair),
        "ids": [each for source, run in pair for each in [("source", source), *identifiers(run)]],
        "warnings": found.notes,
        "first": found.first,
        "changed": [change.heading for change in found.changes],
    }
    sides = [_Side(run, contract, encoder) for _, run in pair]
    rows = []
    ends = [_last_active_row(acts) for acts in zip(*found._acts, strict=True)]
    for number, ((one, other), (_, _, is_same)) in enumerate(zip(found._acts, found.rows, strict=True)):
        differences = one.differences(other) if one and other else []
        cells = [side.cell(act, differences) for side, act in zip(sides, (one, other), strict=True)]
        # Which side has stopped, in the rows where only the other goes on.
        stopped = ends.index(min(ends)) if min(ends) < number <= max(ends) else None
        rows.append({"same": is_same, "differences": differences, "cells": cells, "stopped": stopped})
    heads = [{"name": source, "totals": totals(run, contract)} for source, run in pair]
    changes = [{"heading": change.heading, "a": change.a, "b": change.b} for change in found.changes]
    return encoder.item(listing, {"sides": heads, "pairs": rows, "changes": changes})


def _status(found: Diff) -> str:
    if found:
        return "differ"
    return "partial" if found.notes else "match"


def _last_active_row(acts: Sequence[Act | None]) -> int:
    """The last row in which a Run does anything but stop."""
    return max((number for number, act in enumerate(acts) if act and act.index is not None), default=-1)


class _Side:
    def __init__(self, run: Run, contract: Contract, encoder: Encoder) -> None:
        self._run, self._encoder = run, encoder
        self._rows = event_rows(run, contract._view_events(run), encoder)

    def cell(self, act: Act | None, differences: list[str]) -> list[Data]:
        """The events of an act: none, one, or a call and its result."""
        if act is None:
            return []
        if act.index is None:
            return [stop_row(self._run)]
        row, event = self._rows[act.index], self._run.events[act.index]
        data = getattr(event, "arguments", getattr(event, "data", None))
        if data is not None and {"arguments", "text"}.intersection(differences):
            row = row | {"data": self._encoder.structure(data, spread=True)}  # so that the lines which differ stand out
        return [row] if act.result_index is None else [row, self._rows[act.result_index]]
