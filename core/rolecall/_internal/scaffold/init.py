"""From an app to a first contract, script and test, with no key: the replies are made up as the team asks."""

import ast
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from rolecall._internal import yaml_files
from rolecall._internal.analysis.infer import infer, render
from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import RolecallError
from rolecall._internal.names import fold
from rolecall._internal.providers.api import Request
from rolecall._internal.providers.exchange import DELEGATES
from rolecall._internal.runner.job import Job
from rolecall._internal.samples import value_for
from rolecall._internal.scaffold.app_test import app_test
from rolecall._internal.search.changes import dump
from rolecall._internal.search.forks import attempt
from rolecall.run import Run

_MOST_REPLIES = 60


class Improviser:
    """Gives everyone a turn. On a second one, whoever was told the stop word says it, or else anyone."""

    def __init__(self, stop_words: list[str]) -> None:
        self.stop_words = stop_words
        self.turns: Counter[str] = Counter()
        self.told: set[str] = set()
        self.handed_to: set[str] = set()

    def __call__(self, request: Request) -> Any:
        role, peers = request.role, request._peers
        self.turns[role] += 1
        if self.turns.total() > _MOST_REPLIES:
            return None
        if shape := request._shape:
            return {"json": value_for(shape)}
        if role == "system" and peers:
            return peers[(self.turns[role] - 1) % len(peers)]
        reached = {*self.turns, *self.handed_to}
        silent = [peer for peer in peers if peer not in reached and fold(peer) != "user"]
        hands_off = any(fold(tool).startswith(DELEGATES) for tool in request.tools)
        if silent and hands_off:
            self.handed_to.add(silent[0])
            return {"handoff": silent[0]}
        words = self.stop_words or re.findall(r"\b[A-Z]{6,}\b", str(request.messages[0]))[:2]
        opening = request.messages[0]
        if isinstance(opening, dict) and opening.get("role") != "user" and any(word in str(opening) for word in words):
            self.told.add(role)
        is_due = self.turns[role] > 1 + hands_off + 2 * bool(self.told and role not in self.told)
        ending = " ".join(words) if is_due else ""
        return f"{ending} Reply {self.turns[role]} of {role}.".strip()


def stop_words(source: bytes) -> list[str]:
    """The text that the app gives to a termination on a mention, or else a word in capitals that it looks for."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return []  # running it will say what is wrong
    calls = [
        node for node in nodes if isinstance(node, ast.Call) and "Mention" in ast.unparse(node.func).rpartition(".")[2]
    ]
    given = [node for call in calls for node in (*call.args[:1], *(each.value for each in call.keywords))]
    sought = [node.left for node in nodes if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In)]
    return [*_texts(given), *filter(str.isupper, _texts(sought))][:1]


def _texts(nodes: list[ast.expr]) -> list[str]:
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def project(job: Job, source: Path | None) -> tuple[dict[str, str], list[Run], list[str]]:
    """The files, the Runs that they were made from, and what the user must still mend."""
    words = stop_words(source.read_bytes()) if source else []
    result = attempt(replace(job, script=None, improviser=Improviser(words)))
    app = job.name if job.is_module else Path(job.name).name
    name = re.sub(r"[^A-Za-z0-9]", "_", app.partition(".")[0].partition(":")[0] if job.is_module else Path(app).stem)
    if not (result.runs and result.asked):
        raise RolecallError(result.error or f"{app} asked no model, so there is no script to write")
    replies: dict[str, list[Any]] = {}
    offered: dict[str, list[str]] = {}
    for each in result.asked:
        reply = dump(each.reply)
        replies.setdefault(each.role, []).append(reply["say"] if reply.keys() == {"say"} else reply)
        offered[fold(each.role)] = [
            tool for tool in each.offered if not (each.peers and fold(tool).startswith(DELEGATES))
        ]
    contract = infer(result.runs, offered) | {"name": name}
    if any(run.stop.reason not in ("completed", "max_turns") for run in result.runs):
        # Who spoke last in a Run that went wrong, and how long it took, says nothing of a good one.
        contract = {key: contract[key] for key in contract if key not in ("final_owner", "budget")}
        contract["stop"] = ["completed"]
    script = {"replies": replies, "tools": {tool: "ok" for tools in offered.values() for tool in tools}}
    files = {
        "contract.yaml": render(contract, "A first draft, from a run on made-up replies. Check it"),
        "script.yaml": "# Made-up replies. Write what your model would say; the tools below do not execute.\n"
        + yaml_files.dump(script),
        f"test_{name}.py": app_test(app, job.is_module, job.arguments),
    }
    if result.error and len(result.asked) >= _MOST_REPLIES:
        result.error = f"the team had not stopped after {_MOST_REPLIES} replies; give it the one that ends its work"
    problems = (
        [result.error]
        if result.error
        else [reason for run in result.runs for reason in Contract.load(contract).check(run).reasons]
    )
    return files, result.runs, problems
