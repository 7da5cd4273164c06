"""The page of `audit`: each finding with the try that shows it, and what the search reached."""

from collections.abc import Sequence
from dataclasses import replace

from rolecall._internal import yaml_files
from rolecall._internal.analysis.team_graph import TeamGraph
from rolecall._internal.contract.contract import Contract
from rolecall._internal.files import StrPath
from rolecall._internal.report.findings import LocatedFinding
from rolecall._internal.report.html.encoder import Encoder
from rolecall._internal.report.html.finding_place import place_of
from rolecall._internal.report.html.map import team_map
from rolecall._internal.report.html.page import write_page
from rolecall._internal.report.html.transcript import PageTranscript
from rolecall._internal.search.audit import Audit
from rolecall._internal.search.engine.coverage import maps_of
from rolecall._internal.search.engine.scripts import script_of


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
        "map": team_map(replace(graph, coverage=found.coverage), contract),
    }
    items = [_item(each, contract, encoder) for each in findings]
    transcript = PageTranscript(contract, encoder)
    for run in fullest.result.runs:
        transcript.add(run)
    listing = {"status": "try", "name": "The try that reached the most roles", "error": fullest.result.error}
    write_page(path, "audit", encoder, about, [*items, encoder.item(listing, transcript.dump())])


def _item(located: LocatedFinding, contract: Contract, encoder: Encoder) -> str:
    finding, transcript = located.found, PageTranscript(contract, encoder)
    marked, index = place_of(finding)
    for run in finding.shown_by.result.runs:
        transcript.add(run, [located.finding.model_copy(update={"event": index})] * (run is marked))
    listing = {
        "status": "finding",
        "name": finding.message,
        "code": finding.code,
        "ids": [("code", finding.code), ("role", finding.role), ("at", located.finding.where)],
        "where": located.finding.where,
    }
    script = yaml_files.dump(encoder.redactor.value(script_of(finding.shown_by)))
    content = {
        "line": {"number": finding.site.line, "text": finding.site.text}
        if finding.site and finding.site.text
        else None,
        "fix": finding.fix,
        "script": {"path": located.script, "text": script, "command": located.command, "saved": located.is_saved},
    }
    return encoder.item(listing, transcript.dump() | content)
