"""One HTML file that needs no network. Runs go in as JSON, and the page's script shows their text only as text."""

import base64
import hashlib
import itertools
import json
import tempfile
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from typing import Any, Self

from rolecall._internal.contract.contract import Contract
from rolecall._internal.files import StrPath, write_text
from rolecall._internal.report.rows import row
from rolecall._internal.report.terminal import NO_OUTPUTS, ending
from rolecall._internal.report.text import visible
from rolecall.redact import _Redactor
from rolecall.run import Message, Run, ToolCall, ToolResult
from rolecall.verdict import Verdict


def entry(run: Run | None, verdict: Verdict, contract: Contract, redactor: _Redactor) -> str:
    """A Run and its verdict as one line of the page's data."""
    verdict = redactor.verdict(verdict)
    if run:
        contract._label(run)
        run = redactor.run(run)
    data = {
        "source": verdict.source,
        "status": verdict.status,
        "findings": [[each.event, each.message, each.detail] for each in verdict.findings],
        "notes": [*filter(None, [verdict.error]), *verdict.warnings],
        "ending": ending(run) if run else "",
        "events": _events(run, contract) if run else [],
    }
    return _embedded(data) + ",\n"


def _embedded(data: Any) -> str:
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def _events(run: Run, contract: Contract) -> list[Any]:
    """[kind, lane, to, tag, text, turn]. A result is folded into its call, and its own place is left empty."""
    shown: list[Any] = []
    for view in contract._view_events(run):
        event, each = view.event, row(view.event)
        if isinstance(event, ToolResult) and view.call.index != view.index:
            shown[view.call.index] += [event.status or "", visible(event.content or ""), view.index]
            shown.append(None)
            continue
        to = event.recipient.strip() if isinstance(event, Message) and event.recipient not in (None, "team") else ""
        tag = event.tool if isinstance(event, ToolCall) else each.tag
        shown.append([event.kind, visible(each.who), visible(to), visible(tag), visible(each.text), view.turn])
    return shown


class Page:
    """Entries wait in a temporary file, so that a page of any size takes no memory."""

    def __init__(self, path: StrPath, contract: Contract, title: str, patterns: Sequence[str] = ()) -> None:
        self._path, self._contract, self._title = path, contract, title
        self._redactor = _Redactor([*contract._spec.redact, *patterns])
        self._entries = tempfile.TemporaryFile("w+", encoding="ascii")  # noqa: SIM115  # until `close`
        self.side_by_side = self.is_audit = False

    def add(self, run: Run | None, verdict: Verdict) -> None:
        self.write(entry(run, verdict, self._contract, self._redactor))

    def write(self, entries: str) -> None:
        self._entries.write(entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        with self._entries:
            if kind is None:
                self._finish()

    def _finish(self) -> None:
        style, script = (files(__package__).joinpath(f"page.{suffix}").read_text("utf-8") for suffix in ("css", "js"))
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        title = escape(visible(self._redactor.text(self._title)))
        note = "" if self._contract._spec.outputs or self.side_by_side or self.is_audit else NO_OUTPUTS
        head = (
            '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width">\n'
            f"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; "
            f"script-src 'sha256-{digest}'\">\n<title>Rolecall: {title}</title>\n<style>\n{style}</style>\n"
            f'<body data-pairs="{int(self.side_by_side)}"><nav aria-label="Runs"><h1>{title}</h1><p id="tally"></p>\n'
            '<input id="filter" type="search" placeholder="Filter by status, source or finding" aria-label="Filter">\n'
            '<div id="list"></div><button id="more" hidden>Show more</button>\n'
            '<p class="dim">j, k: next and previous Run. /: filter. p: pin a Run, to compare.</p>\n'
            f'<p class="dim">{note}</p></nav>\n'
            '<main id="runs"></main>\n<script id="data" type="application/json">['
        )
        self._entries.seek(0)
        write_text(self._path, itertools.chain([head], self._entries, [f"null]</script>\n<script>{script}</script>\n"]))
