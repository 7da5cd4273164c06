"""From an app to a first contract, script and test, with no key."""

import re
from pathlib import Path
from typing import Any

from rolecall._internal import yaml_files
from rolecall._internal.analysis.infer import render
from rolecall._internal.contract.contract import Contract
from rolecall._internal.runner.job import Job
from rolecall._internal.scaffold.app_test import isolated_test, levels_to_test
from rolecall._internal.scaffold.draft import DRAFT_HEADING, draft
from rolecall._internal.search.audit import Audit
from rolecall._internal.search.engine.scripts import results_of, script_of
from rolecall._internal.search.engine.tries import Try


def _with_every_tool(script: dict[str, Any], found: Audit) -> dict[str, Any]:
    """Whoever edits the replies may reach a tool that only other tries were offered."""
    own = script.get("tools", {})
    others = {tool: result for each in found.corpus.tries for tool, result in results_of(each.trace).items()}
    more = {tool: result for tool, result in others.items() if tool not in own and not ("*" in own and result == "ok")}
    return script | ({"tools": more | own} if more else {})


_COMMENTS = {
    "order": "First appearances, as the app's structure has them.",
    "budget": "The app has a loop with no limit of its own.",
    "rules": "Against what `rolecall audit` finds, and a stop word from the wrong role.",
}


def project(job: Job, found: Audit, shown: Try, folder: Path) -> tuple[dict[str, str], list[str]]:
    """The files for that folder, and what the user must still fix."""
    app = job.app.name if job.app.is_module else Path(job.app.name).name
    stem = app.partition(".")[0].partition(":")[0] if job.app.is_module else Path(job.app.name).resolve().stem
    name = re.sub(r"[^A-Za-z0-9]", "_", stem)
    contract = {"name": name, **draft(found)}
    files = {
        "contract.yaml": render(contract, DRAFT_HEADING, _COMMENTS),
        "script.yaml": "# Made-up replies. Write what your model would say; the tools below do not execute.\n"
        + yaml_files.dump(_with_every_tool(script_of(shown), found)),
        _free_name(folder, "../" * levels_to_test(folder) + f"test_{name}"): isolated_test(job, folder),
    }
    reasons = [reason for run in shown.result.runs for reason in Contract.load(contract).check(run).reasons]
    return files, [shown.result.error] if shown.result.error else reasons


def _free_name(folder: Path, stem: str) -> str:
    names = (f"{stem}{ending}.py" for ending in ("", "_contract", *(f"_contract_{n}" for n in range(2, 1000))))
    return next(name for name in names if not (folder / name).exists())
