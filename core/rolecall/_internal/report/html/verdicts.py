"""The page of `run` and `check`: Runs, each with its verdict."""

from collections.abc import Iterable
from typing import Any

from rolecall._internal.analysis.team_graph import TeamGraph
from rolecall._internal.contract.contract import Contract
from rolecall._internal.files import StrPath
from rolecall._internal.names import fold
from rolecall._internal.report.html.encoder import Encoder
from rolecall._internal.report.html.map import team_map
from rolecall._internal.report.html.page import write_page
from rolecall._internal.report.html.transcript import PageTranscript, identifiers, run_facts, wording
from rolecall._internal.report.terminal import NO_OUTPUTS
from rolecall._internal.values import shorten
from rolecall.run import Run
from rolecall.verdict import Verdict, _broken_rules


def verdict_item(run: Run | None, verdict: Verdict, contract: Contract, encoder: Encoder) -> str:
    listing = {
        "status": verdict.status,
        "name": verdict.source,
        "ids": identifiers(run) if run else [],
        "findings": [wording(each) for each in verdict.findings],
        "rules": _broken_rules(verdict.findings),
        "warnings": [each for each in verdict.warnings if each not in contract._never_applied],
        # Their places in the page's `unappliedWarnings`.
        "unapplied": [n for n, each in enumerate(contract._never_applied) if each in verdict.warnings] or None,
        "error": verdict.error,
        "turn": _turn(run, verdict.position, encoder) if run and verdict.position else None,
    }
    transcript = PageTranscript(contract, encoder).add(run, verdict.findings).dump()
    return encoder.item(listing, transcript | (run_facts(run, encoder) if run else {}))


def _turn(run: Run, position: int, encoder: Encoder) -> dict[str, Any]:
    """Its place in its conversation, with what was asked and answered. Text is redacted before it is cut."""
    messages = [event for event in run.events if event.kind == "message"]
    asked = next((each.content for each in messages if fold(each.sender) == "user"), None)
    answered = messages[-1].content if messages and fold(messages[-1].sender) != "user" else None
    said = {
        name: text and shorten(encoder.text(text), 200) for name, text in (("asked", asked), ("answered", answered))
    }
    return {"thread": run.thread, "tenant": run.tenant, "position": position, **said}


def write_verdicts(
    path: StrPath, command: str, contract: Contract, encoder: Encoder, items: Iterable[str], graph: TeamGraph
) -> None:
    about = {
        "command": command,
        "subject": contract.name,
        "runNote": None if contract._spec.outputs else NO_OUTPUTS,
        "unappliedWarnings": list(contract._never_applied),
        "map": team_map(graph, contract),
    }
    write_page(path, "verdicts", encoder, about, items)
