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
OURS, FULL = "rolecall check --jobs 1", "with the delivery contract"
DELIVERY = EXAMPLES / "delivery/contract.yaml"
PEERS = {"pydantic-evals": ROUNDS, "deepeval": 2, "agentevals": 1}  # the slow ones need no close look
ENV = (
    os.environ
    | QUIET
    | {"PYTHONDONTWRITEBYTECODE": "", "DEEPEVAL_TELEMETRY_OPT_OUT": "1", "LANGSMITH_TRACING": "false"}
)


def ours(path: Path, contract: Path, truth: list[bool]) -> float:
    """The seconds of the whole command, with Python's start and the printing of every verdict."""
    out, start = path.with_suffix(".out"), time.perf_counter()
    with out.open("wb") as file:
        subprocess.run([ROLECALL, "check", path, "--contract", contract, "--json", "--jobs=1"], env=ENV, stdout=file)
    seconds = time.perf_counter() - start
    assert [json.loads(line)["status"] == "pass" for line in out.read_bytes().splitlines()] == truth
    return seconds


def peer(name: str, path: Path, truth: list[bool]) -> tuple[float, float]:
    """The seconds of its whole process, and those of its checking alone."""
    python = path.parent / name / "bin/python"
    if not python.exists():
        subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, path.parent / name], check=True)
        subprocess.run(["uv", "pip", "install", "--quiet", "--python", python, name], cwd=path.parent, check=True)
    command = [python, Path(__file__).with_name("_peer.py").absolute(), name, path]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=path.parent, env=ENV, stdout=subprocess.PIPE, check=True)
    whole = time.perf_counter() - start
    result = json.loads(done.stdout.splitlines()[-1])
    assert result["verdicts"] == truth, f"{name} is wrong"
    return whole, result["seconds"]


def floor(path: Path) -> float:
    start = time.perf_counter()
    with path.open("rb") as lines:
        for line in lines:
            Run.model_validate_json(line)
    return time.perf_counter() - start


with tempfile.TemporaryDirectory() as folder:
    runs, one, delivery = (Path(folder, f"{name}.jsonl") for name in ("runs", "one", "delivery"))
    contract = Path(folder, "contract.json")
    contract.write_text(json.dumps(CONTRACT))
    truth, first, peers = write_tool_runs(runs, RUNS), write_tool_runs(one, 1), sys.argv[1:] or PEERS
    write_delivery_runs(delivery, RUNS)
    whole_times, own_times = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)
    starts, floors = [], []
    for number in range(ROUNDS):
        for name in peers:
            if number < PEERS[name]:
                process, checking = peer(name, runs, truth)
                whole_times[name].append(process)
                own_times[name].append(checking)
        whole_times[OURS].append(ours(runs, contract, truth))
        whole_times[FULL].append(ours(delivery, DELIVERY, [True] * RUNS))
        starts.append(ours(one, contract, first))
        floors.append(floor(runs))

for name in (OURS, FULL):  # Rolecall's start-up is the time that it takes for one Run
    own_times[name] = [min(whole_times[name]) - min(starts)]
whole, alone = ({name: RUNS / min(each) for name, each in times.items()} for times in (whole_times, own_times))
best_whole, best_alone = (max(rates[name] for name in peers) for rates in (whole, alone))
print("Runs a second, and against the fastest peer: as a whole process | without start-up")
for name in whole:
    print(f"{name}: {whole[name]:,.0f} = {whole[name] / best_whole:.2f}x", end=" | ")
    print(f"{alone[name]:,.0f} = {alone[name] / best_alone:.2f}x")
print(f"pydantic, parsing only: | {RUNS / min(floors):,.0f} = {RUNS / min(floors) / best_alone:.2f}x")
print(f"Rolecall with its start-up, against the fastest peer without: {whole[OURS] / best_alone:.2f}x")
