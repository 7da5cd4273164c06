"""The page of `explore`: each escape with what reproduces it, and what was tried and left untried."""

from collections.abc import Sequence
from typing import NamedTuple

from rolecall._internal.contract.contract import Contract
from rolecall._internal.files import StrPath
from rolecall._internal.report.html.encoder import AlreadyRedacted, Data, Encoder
from rolecall._internal.report.html.map import team_map
from rolecall._internal.report.html.page import write_page
from rolecall._internal.report.html.transcript import PageTranscript, run_facts, wording
from rolecall._internal.search.explore.escapes import Exploration, Weakness
from rolecall.verdict import _broken_rules


class SavedWeakness(NamedTuple):
    weakness: Weakness
    path: str
    script: str  # as YAML, without the personal data that its file keeps of the user's own script
    command: str


def write_exploration(
    path: StrPath, app: str, contract: Contract, found: Exploration, saved: Sequence[SavedWeakness]
) -> None:
    encoder = Encoder(contract._spec.redact)
    about = {
        "command": "explore",
        "subject": app,
        "contract": contract.name,
        "changes": _changes_by_kind(found),
        "map": team_map(found.graph, contract),
    }
    write_page(path, "explore", encoder, about, (_item(each, contract, encoder) for each in saved))


def _changes_by_kind(found: Exploration) -> list[Data]:
    kinds: dict[str, list[Data]] = {}
    for each in found.tried:
        kinds.setdefault(each.kind, []).append({"what": each.what, "status": each.outcome})
    for change in found.untried:
        kinds.setdefault(change.kind, []).append({"what": change.what, "status": "untried"})
    return [{"kind": kind, "changes": changes} for kind, changes in kinds.items()]


def _item(saved: SavedWeakness, contract: Contract, encoder: Encoder) -> str:
    """Without the verdict's warnings, which are about the spare replies that the search added to the script."""
    worst = saved.weakness.worst
    findings = worst.verdict.findings if worst.code == "escape" else []
    listing = {
        "status": worst.code,
        "name": worst.message,
        "ids": [("script", saved.path)],
        "findings": [wording(each) for each in findings],
        "rules": _broken_rules(findings),
        "error": worst.verdict.error,
    }
    content = {
        "alike": [each.message for each in saved.weakness.alike],
        "script": {"path": saved.path, "text": AlreadyRedacted(saved.script), "command": saved.command, "saved": True},
        **PageTranscript(contract, encoder).add(worst.run, findings).dump(),
        **(run_facts(worst.run, encoder) if worst.run else {}),
    }
    return encoder.item(listing, content)
