"""Two Runs side by side, and how often each finding came over repeated runs."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from click import style

from rolecall._internal.analysis.diff import Diff
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.rules.budget import cost, tokens
from rolecall._internal.report.terminal import width
from rolecall._internal.report.text import one_line, plural
from rolecall._internal.values import shorten
from rolecall.run import Message, ModelCall, Run
from rolecall.verdict import Verdict, _broken_rules


def totals(run: Run, contract: Contract | None) -> str:
    calls = [event for event in run.events if isinstance(event, ModelCall)]
    turns = plural(sum(isinstance(event, Message) for event in run.events), "turn")
    counts = list(map(tokens, calls))
    if "model_call" in run.lacks or None in counts:
        return f"{turns}, tokens and cost unknown"
    prices = [cost(call, contract._spec.prices if contract else {}) for call in calls]
    price = "cost unknown" if None in prices else f"${sum(filter(None, prices)):.4f}"
    if calls and run.backend == "script":
        price += " (estimated)"
    return f"{turns}, {plural(sum(filter(None, counts)), 'token')}, {price}"


def side_by_side(found: Diff, names: Sequence[str], runs: Sequence[Run], contract: Contract | None) -> Iterator[str]:
    room, first = (width() - 10) // 2, found.first

    def line(mark: str, left: str | None, right: str | None) -> str:
        left, right = (shorten(one_line(text or ""), room) for text in (left, right))
        return f"{mark:>5}  {left:<{room}} | {right}".rstrip()

    yield style(line("", *names), bold=True)
    for n, (left, right, same) in enumerate(found.rows):
        yield style(line(f"{'' if same else '≠ '}{n + 1}", left, right), fg=None if same else "red")
        if n == first:
            yield style("       ^ the Runs part ways here", fg="red", bold=True)
    yield style(line("", *(totals(run, contract) for run in runs)), dim=True)
    for change in found.changes:
        yield style(f"{'≠':>5}  {one_line(change.heading)}", fg="red", bold=True)
        for mark, text in zip("-+", change.excerpts, strict=True):
            if text:
                yield style(f"       {mark} {one_line(text)}", fg="red")
    yield from (style(f"       {one_line(note)}", fg="yellow") for note in found.notes)
    if not found:
        yield style("The Runs match.", fg="green")


def interval(hits: int, tries: int) -> tuple[float, float]:
    """Wilson's 95% interval, which stays accurate for few tries and for rates near 0 or 1."""
    z = 1.96
    middle, spread = hits + z * z / 2, z * math.sqrt(hits * (tries - hits) / tries + z * z / 4)
    return max((middle - spread) / (tries + z * z), 0), min((middle + spread) / (tries + z * z), 1)


def rates(verdicts: Sequence[Verdict]) -> Iterator[str]:
    judged = [verdict for verdict in verdicts if verdict.status != "error"]
    yield f"{plural(len(judged), 'Run')} judged, {len(verdicts) - len(judged)} not; rates with 95% intervals:"
    if not judged:
        return
    found = Counter(rule for verdict in judged for rule in _broken_rules(verdict.findings))
    for what, hits in [("passed", sum(verdict.passed for verdict in judged)), *found.most_common()]:
        low, high = interval(hits, len(judged))
        yield f"{hits:>5}/{len(judged)}  {hits / len(judged):>4.0%}  ({low:.0%} to {high:.0%})  {one_line(what)}"
