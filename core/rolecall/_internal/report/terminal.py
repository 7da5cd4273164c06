"""Transcripts and verdicts for a terminal. A finding reads like a compiler's error, under the turn that caused it."""

import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence

from click import style

from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.rules.budget import tokens
from rolecall._internal.report.rows import row
from rolecall._internal.report.text import escaped, one_line, plural, visible
from rolecall._internal.secrets.printing import hide
from rolecall._internal.values import shorten
from rolecall.run import Message, ModelCall, Run
from rolecall.verdict import Finding, Verdict

_COLOURS = {"pass": "green", "fail": "red", "error": "magenta", "waiting": "yellow"}
NO_OUTPUTS = (
    "No explicit output contract is configured. The contract's key outputs would say what the team must deliver."
)
_LONG = 60  # a transcript with more rows shows only its ends and what surrounds a finding


def width() -> int:
    return max(shutil.get_terminal_size().columns, 60) if sys.stdout.isatty() else 120


def badge(status: str) -> str:
    return style(status.upper(), fg=_COLOURS[status], bold=True)


def heading(verdict: Verdict, name: str) -> str:
    return f"{badge(verdict.status)} {one_line(name)}  {style(one_line(verdict.source or ''), dim=True)}"


def report(run: Run | None, verdict: Verdict, contract: Contract) -> str:
    """One Run's verdict, with its transcript."""
    lines = [heading(verdict, contract.name)]
    if run:
        contract._label(run)
        lines += transcript(run, verdict.findings)
    lines += [f"   {_finding(finding)}" for finding in verdict.findings if finding.event is None]
    return "\n".join([*lines, *map(warning, verdict.warnings)])


def warning(text: str) -> str:
    return style(f"   warning: {one_line(text)}", fg="yellow")


def notes(contract: Contract) -> list[str]:
    return [] if contract._spec.outputs else [style(NO_OUTPUTS, dim=True)]


def _finding(finding: Finding) -> str:
    return style(one_line(finding.message), fg="red") + (f" ({one_line(finding.detail)})" if finding.detail else "")


def transcript(run: Run, findings: Sequence[Finding] = (), whole: bool = False) -> Iterator[str]:
    """Each event on one line, or with `whole`, all of its text."""
    marks: dict[int | None, list[Finding]] = {}
    for finding in findings:
        marks.setdefault(finding.event, []).append(finding)
    shown = [n for n, event in enumerate(run.events) if n in marks or event.fault or event.kind != "model_call"]
    kept = set(shown)
    if len(shown) > _LONG and not whole:
        kept = {*shown[:10], *shown[-10:]}
        kept.update(near for at, n in enumerate(shown) if n in marks for near in shown[max(at - 3, 0) : at + 3])
    rows = {n: row(run.events[n]) for n in kept}
    left = min(max((len(one_line(each.who)) for each in rows.values()), default=0), 28)
    middle = min(max((len(one_line(each.tag)) for each in rows.values()), default=0), 20)
    room, turn, skipped = max(width() - left - middle - 10, 30), 0, 0
    for n in shown:
        event = run.events[n]
        turn += isinstance(event, Message)
        if n not in kept:
            skipped += 1
            continue
        if skipped:
            yield style(f"      … {plural(skipped, 'event')}", dim=True)
            skipped = 0
        each = rows[n]
        number = (turn if event.turn is None else event.turn) if isinstance(event, Message) else ""
        tag = style(one_line(each.tag).ljust(middle), fg="cyan") + "  " if middle else ""
        first, *rest = _wrap(each.text, room) if whole else [_cut(each.text, room)]
        first = first if isinstance(event, Message) else style(first, dim=True)
        yield f"{number:>4}  {style(one_line(each.who).ljust(left), bold=True)}  {tag}{first}"
        yield from (" " * (left + 8 + (middle + 2 if middle else 0)) + line for line in rest)
        yield from (f"      {style('^', fg='red', bold=True)} {_finding(finding)}" for finding in marks.get(n, ()))
    yield style(f"      {ending(run)}", dim=True)


def _cut(text: str, room: int) -> str:
    """Secrets go first, while they are whole."""
    return escaped(shorten(hide(text), room))


def _wrap(text: str, room: int) -> list[str]:
    lines = visible(text).strip().splitlines()
    return [part for line in lines for part in textwrap.wrap(line, room, break_long_words=False) or [""]] or [""]


def ending(run: Run) -> str:
    stop = run.stop
    text = f"stop: {stop.reason}" + (f" by {stop.by}" if stop.by else "")
    text += f" ({_cut(stop.detail, 80)})" if stop.detail and stop.reason != "error" else ""
    return one_line("; ".join(filter(None, [text, usage(run)])))


def usage(run: Run) -> str:
    """Its model calls and their tokens, as far as the source shows them."""
    calls = [event for event in run.events if isinstance(event, ModelCall)]
    if not calls or "model_call" in run.lacks:
        return ""
    text = plural(len(calls), "model call")
    if None not in (counts := list(map(tokens, calls))):
        text += f", {plural(sum(filter(None, counts)), 'token')}"
        if run.backend == "script":
            text += " (estimated)"
    return text
