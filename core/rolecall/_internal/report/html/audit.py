"""The page of `audit`: each finding with the try that shows it, and what the search reached."""

from collections.abc import Sequence
from dataclasses import replace

from rolecall._internal.analysis.team_graph import TeamGraph
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.findings import set_own_turns
from rolecall._internal.files import StrPath
from rolecall._internal.report.findings import LocatedFinding
from rolecall._internal.report.html.encoder import Encoder, made_up_script
from rolecall._internal.report.html.finding_place import place_of
from rolecall._internal.report.html.map import team_map
from rolecall._internal.report.html.page import write_page
from rolecall._internal.report.html.text_flows import text_flows
from rolecall._internal.report.html.transcript import PageTranscript
from rolecall._internal.search.audit import Audit
from rolecall._internal.search.engine.coverage import maps_of
from rolecall._internal.search.engine.scripts import script_of
from rolecall.run import Run
from rolecall.verdict import Finding


def write_audit(path: StrPath, app: str, found: Audit, findings: Sequence[LocatedFinding]) -> None:
    contract, encoder = Contract.load({}), Encoder(())
    fullest = max(found.corpus.tries, key=lambda each: (each.is_over, len(each.roles)))
    tries, graph = [fullest, *found.corpus.tries, *found.probed], TeamGraph()
    graph.take([run for each in tries for run in each.result.runs], maps_of(tries))
    about = {
        "command": "audit",
        "subject": app,
        "tries": found.tries,
        "notes": found.notes,
        "flows": text_flows(found.corpus, [each.found for each in findings]),
        "map": team_map(replace(graph, coverage=found.coverage), contract),
    }
    items = [_item(each, contract, encoder) for each in findings]
    transcript = PageTranscript(contract, encoder)
    for run in fullest.result.runs:
        transcript.add(run)
    listing = {"status": "try", "name": "The try that reached the most roles", "error": fullest.result.error}
    write_page(path, "audit", encoder, about, [*items, encoder.item(listing, transcript.dump())])


def _item(located: LocatedFinding, contract: Contract, encoder: Encoder) -> str:
    finding, site, shown_by = located.finding, located.found.site, located.found.shown_by
    transcript = PageTranscript(contract, encoder)
    marked, index = place_of(located.found)
    for run in shown_by.result.runs:
        transcript.add(run, [_at_event(finding, run, index, contract)] if run is marked else [])
    listing = {
        "status": "known" if finding.known else "finding",
        "name": finding.message,
        "code": finding.code,
        "ids": [("id", finding.id), ("code", finding.code), ("role", located.found.role), ("at", finding.where)],
        "where": finding.where,
    }
    script = made_up_script(script_of(shown_by))
    content = {
        "id": finding.id,
        "line": {"number": site.line, "text": site.text} if site and site.text else None,
        "fix": finding.fix,
        "script": {"path": located.script, "text": script, "command": located.command, "saved": located.is_saved},
    }
    return encoder.item(listing, transcript.dump() | content)


def _at_event(finding: Finding, run: Run, index: int, contract: Contract) -> Finding:
    """A copy with that event, and with the turn that a contract's finding about the event would have."""
    if index == len(run.events):  # the stop
        return finding.model_copy(update={"event": index})
    view = contract._view_events(run)[index]
    placed = finding.model_copy(update={"event": index, "turn": view.turn, "role": view.name})
    set_own_turns([placed], run, contract._role_names)
    return placed
