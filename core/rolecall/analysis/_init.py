"""From an app to a first contract, script and test, with no key: the replies are made up as the team asks."""

import ast
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from rolecall import _yaml
from rolecall._errors import RolecallError
from rolecall._names import fold
from rolecall.analysis._changes import dump
from rolecall.analysis._forks import attempt
from rolecall.analysis._infer import infer, render
from rolecall.analysis._sample import value_for
from rolecall.backends._exchange import DELEGATES, Request
from rolecall.contract._contract import Contract
from rolecall.contract._port import literal
from rolecall.run import Run
from rolecall.runner._job import Job

_MOST_REPLIES = 60
_TEST = """import runpy
import sys
from pathlib import Path

APP = Path(__file__).with_name({app})


def test_the_team_keeps_its_contract(rolecall, monkeypatch):
    monkeypatch.syspath_prepend(APP.parent)
    monkeypatch.setattr(sys, "argv", [str(APP), *{arguments}])
    with rolecall(script="script.yaml", contract="contract.yaml"):
        runpy.run_path(str(APP), run_name="__main__")
"""


class Improviser:
    """Gives everyone a turn. Whoever is asked a second time says the stop word."""

    def __init__(self, stop_words: list[str]) -> None:
        self.stop_words = stop_words
        self.turns: Counter[str] = Counter()

    def __call__(self, request: Request) -> Any:
        role, peers = request.role, request._peers
        self.turns[role] += 1
        if self.turns.total() > _MOST_REPLIES:
            return None
        if shape := request._shape:
            return {"json": value_for(shape, shape)}
        if role == "system" and peers:
            return peers[(self.turns[role] - 1) % len(peers)]
        silent = [peer for peer in peers if peer not in self.turns and fold(peer) != "user"]
        hands_off = any(fold(tool).startswith(DELEGATES) for tool in request.tools)
        if silent and hands_off:
            self.turns[silent[0]] += 0
            return {"handoff": silent[0]}
        words = self.stop_words or re.findall(r"\b[A-Z]{6,}\b", str(request.messages[0]))[:2]
        ending = " ".join(words) if (self.turns[role] > 1 and not hands_off) or self.turns[role] > 2 else ""
        return f"{ending} Reply {self.turns[role]} of {role}.".strip()


def stop_words(source: bytes) -> list[str]:
    """The texts that the app gives to anything that is called a termination."""
    try:
        calls = [
            node
            for node in ast.walk(ast.parse(source))
            if isinstance(node, ast.Call) and "Mention" in ast.unparse(node.func)
        ]
    except (SyntaxError, ValueError):
        return []  # running it will say what is wrong
    given = [node for call in calls for node in (*call.args[:1], *(each.value for each in call.keywords))]
    return [node.value for node in given if isinstance(node, ast.Constant) and isinstance(node.value, str)][:1]


def project(job: Job) -> tuple[dict[str, str], list[Run], list[str]]:
    """The files, the Runs that they were made from, and what the user must still mend."""
    app = Path(job.name)
    result = attempt(replace(job, script=None, improviser=Improviser(stop_words(app.read_bytes()))))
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
    contract = infer(result.runs, offered) | {"name": app.stem}
    if any(run.stop.reason not in ("completed", "max_turns") for run in result.runs):
        contract["stop"] = ["completed"]
    script = {"replies": replies, "tools": {tool: "ok" for tools in offered.values() for tool in tools}}
    files = {
        "contract.yaml": render(contract, len(result.runs)),
        "script.yaml": "# Made-up replies. Write what your model would say; the tools below do not execute.\n"
        + _yaml.dump(script),
        f"test_{re.sub(r'[^A-Za-z0-9]', '_', app.stem)}.py": _TEST.format(
            app=literal(app.name), arguments=literal(job.arguments)
        ),
    }
    problems = (
        [result.error]
        if result.error
        else [reason for run in result.runs for reason in Contract.load(contract).check(run).reasons]
    )
    return files, result.runs, problems
