"""`runs stats` for the terminal."""

from collections.abc import Iterator

from rolecall._internal.analysis.stats import Stats, Totals
from rolecall._internal.report.text import one_line, plural
from rolecall._internal.report.times import utc_minute

_MOST_FINDINGS = 20


def dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 1 or usd == 0 else f"${usd:.4f}"


def stats_lines(stats: Stats) -> Iterator[str]:
    yield from _of(stats.totals, "", _MOST_FINDINGS)
    for key, totals in stats.in_order():
        yield ""
        yield from _of(totals, f"{one_line(key)}: ", 3)
    if covered := period_line(stats):
        yield covered
    yield from caveats(stats)


def period_line(stats: Stats) -> str | None:
    if stats.period is None:
        return None
    start, end = stats.period
    if start > end:
        return "This covers no day, since --since is in the future."
    if start < 0:  # before 1970, where a date may be out of range
        return f"This covers all Runs stored up to {utc_minute(end)}."
    return f"This covers the Runs stored from {utc_minute(start)} to {utc_minute(end)}."


def caveats(stats: Stats) -> Iterator[str]:
    if stats.totals.statuses["unjudged"]:
        yield "Some Runs were stored without a contract; --contract judges them."
    if stats.scripted:
        yield f"The tokens and cost of {plural(stats.scripted, 'scripted Run')} are estimates, and were not spent."


def _of(totals: Totals, label: str, most: int) -> Iterator[str]:
    statuses = ", ".join(f"{count:,} {status}" for status, count in totals.statuses.most_common())
    unpriced = f", and {plural(totals.unpriced, 'model call')} without a price" if totals.unpriced else ""
    spent = f"{totals.tokens:,} tokens, {dollars(totals.usd)}{unpriced}"
    yield f"{label}{plural(totals.runs, 'Run')}{f' ({statuses})' if statuses else ''}; {spent}"
    for message, count in totals.findings.most_common(most):
        yield f"{count:>7,}  {one_line(message)}"
    if len(totals.findings) > most:
        yield f"         and {len(totals.findings) - most:,} more, which --json lists"
