"""`rolecall check` beside its peers, from JSON bytes to verdicts, with every verdict compared with the truth.

The checkers take turns, and the best round of each counts. Name peers as arguments to run only those.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from _measure import EXAMPLES, QUIET, ROLECALL
from _runs import CONTRACT, write_delivery_runs, write_tool_runs

from rolecall import Run

RUNS = 20_000
ROUNDS = 7
PEERS = {"pydantic-evals": ROUNDS, "deepeval": 2, "agentevals": 1}  # the slow ones need no close look
ENV = (
    os.environ
    | QUIET
    | {"PYTHONDONTWRITEBYTECODE": "", "DEEPEVAL_TELEMETRY_OPT_OUT": "1", "LANGSMITH_TRACING": "false"}
)


def ours(path: Path, contract: Path, truth: list[bool]) -> float:
    """Runs a second of the whole command, with Python's start and the printing of every verdict."""
    out, start = path.with_suffix(".out"), time.perf_counter()
    with out.open("wb") as file:
        subprocess.run([ROLECALL, "check", path, "--contract", contract, "--json", "--jobs=1"], env=ENV, stdout=file)
    seconds = time.perf_counter() - start
    assert [json.loads(line)["status"] == "pass" for line in out.read_bytes().splitlines()] == truth
    return RUNS / seconds


def peer(name: str, path: Path, truth: list[bool]) -> float:
    python = path.parent / name / "bin/python"
    if not python.exists():
        subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, path.parent / name], check=True)
        subprocess.run(["uv", "pip", "install", "--quiet", "--python", python, name], cwd=path.parent, check=True)
    command = [python, Path(__file__).with_name("_peer.py").absolute(), name, path]
    done = subprocess.run(command, cwd=path.parent, env=ENV, stdout=subprocess.PIPE, check=True)
    result = json.loads(done.stdout.splitlines()[-1])
    assert result["verdicts"] == truth, f"{name} is wrong"
    return RUNS / result["seconds"]


def floor(path: Path) -> float:
    start = time.perf_counter()
    with path.open("rb") as lines:
        return sum(1 for _ in map(Run.model_validate_json, lines)) / (time.perf_counter() - start)


with tempfile.TemporaryDirectory() as folder:
    runs, delivery, contract = (Path(folder, name) for name in ("runs.jsonl", "delivery.jsonl", "contract.json"))
    contract.write_text(json.dumps(CONTRACT))
    truth, peers = write_tool_runs(runs, RUNS), sys.argv[1:] or PEERS
    write_delivery_runs(delivery, RUNS)
    rates = defaultdict[str, list[float]](list)
    for number in range(ROUNDS):
        for name in peers:
            if number < PEERS[name]:
                rates[name].append(peer(name, runs, truth))
        rates["rolecall check --jobs 1"].append(ours(runs, contract, truth))
        rates["pydantic, parsing only"].append(floor(runs))
        rates["the delivery contract"].append(ours(delivery, EXAMPLES / "delivery/contract.yaml", [True] * RUNS))
    fastest = max(max(rates[name]) for name in peers)
    for name, each in rates.items():
        print(f"{name}: {max(each):,.0f} Runs/s (worst {min(each):,.0f}) = {max(each) / fastest:.2f}x the fastest peer")
