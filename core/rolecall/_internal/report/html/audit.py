"""The page of `audit`: each fault with the try that shows it, and what the search reached."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rolecall._internal import yaml_files
from rolecall._internal.analysis.team_graph import TeamGraph
from rolecall._internal.contract.contract import Contract
from rolecall._internal.files import StrPath
from rolecall._internal.report.html.encoder import Encoder
from rolecall._internal.report.html.map import team_map
from rolecall._internal.report.html.page import write_page
from rolecall._internal.report.html.transcript import PageTranscript
from rolecall._internal.search.audit import Audit
from rolecall._internal.search.coverage import maps_of
from rolecall._internal.search.faults.fault import Fault
from rolecall._internal.search.faults.place import place_of
from rolecall._internal.search.scripts import script_of
from rolecall.verdict import Finding


class LocatedFault(NamedTuple):
    fault: Fault
    where: str
    script: str  # the path that the command names, whether or not it was written
    command: str


def write_audit(path: StrPath, app: str, found: Audit, faults: Sequence[LocatedFault], has_scripts: bool) -> None:
    contract, encoder = Contract.load({}), Encoder(())
    fullest = max(found.searched, key=lambda each: (each.is_over, len(each.roles)))
    tries, graph = [fullest, *found.searched, *found.probed], TeamGraph()
    graph.take([run for each in tries for run in each.result.runs], maps_of(tries))
    about = {
        "command": "audit",
        "subject": app,
        "tries": found.tries,
        "notes": found.notes,
        "map": team_map(replace(graph, coverage=found.coverage), contract),
    }
    items = [_fault_item(each, has_scripts, contract, encoder) for each in faults]
    transcript = PageTranscript(contract, encoder)
    for run in fullest.result.runs:
        transcript.add(run)
    listing = {"status": "try", "name": "The try that reached the most roles", "error": fullest.result.error}
    write_page(path, "audit", encoder, about, [*items, encoder.item(listing, transcript.dump())])


def _fault_item(located: LocatedFault, is_saved: bool, contract: Contract, encoder: Encoder) -> str:
    fault, transcript = located.fault, PageTranscript(contract, encoder)
    marked, index = place_of(fault)
    for run in fault.shown_by.result.runs:
        transcript.add(run, [Finding(code=fault.code, message=fault.message, event=index)] * (run is marked))
    listing = {
        "status": "finding",
        "name": fault.message,
        "code": fault.code,
        "ids": [("code", fault.code), ("role", fault.role), ("at", located.where)],
        "where": located.where,
    }
    script = yaml_files.dump(encoder.redactor.value(script_of(fault.shown_by)))
    content = {
        "line": {"number": fault.site.line, "text": fault.site.text} if fault.site and fault.site.text else None,
        "fix": fault.fix,
        "script": {"path": located.script, "text": script, "command": located.command, "saved": is_saved},
    }
    return encoder.item(listing, transcript.dump() | content)
