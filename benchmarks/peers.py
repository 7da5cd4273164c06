"""`rolecall check` beside its peers, from JSON bytes to verdicts, with every verdict compared with the truth."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from _measure import EXAMPLES, QUIET, ROLECALL
from _runs import CONTRACT, write_delivery_runs, write_tool_runs

from rolecall import Run

RUNS = 20_000
PEERS = {"pydantic-evals": 3, "deepeval": 1, "agentevals": 1}  # the best of this many rounds
ENV = (
    os.environ
    | QUIET
    | {"PYTHONDONTWRITEBYTECODE": "", "DEEPEVAL_TELEMETRY_OPT_OUT": "1", "LANGSMITH_TRACING": "false"}
)


def ours(path: Path, contract: Path, jobs: int, truth: list[bool]) -> float:
    """Runs a second of the whole command, with Python's start and the printing of every verdict."""
    best, out = 0.0, path.with_suffix(".out")
    for _ in range(3):
        start = time.perf_counter()
        with out.open("wb") as file:
            subprocess.run(
                [ROLECALL, "check", path, "--contract", contract, "--json", f"--jobs={jobs}"], env=ENV, stdout=file
            )
        best = max(best, len(truth) / (time.perf_counter() - start))
        assert [json.loads(line)["status"] == "pass" for line in out.read_bytes().splitlines()] == truth
    return best


def peer(name: str, path: Path, truth: list[bool]) -> float:
    command = [
        "uv",
        "run",
        "--quiet",
        "--isolated",
        "--no-project",
        "--with",
        name,
        Path(__file__).with_name("_peer.py"),
    ]
    done = subprocess.run([*command, name, path], cwd=path.parent, env=ENV, stdout=subprocess.PIPE, check=True)
    result = json.loads(done.stdout.splitlines()[-1])
    assert result["verdicts"] == truth, f"{name} is wrong"
    return RUNS / result["seconds"]


with tempfile.TemporaryDirectory() as folder:
    runs, contract = Path(folder, "runs.jsonl"), Path(folder, "contract.json")
    contract.write_text(json.dumps(CONTRACT))
    truth = write_tool_runs(runs, RUNS)
    rates = {name: max(peer(name, runs, truth) for _ in range(PEERS[name])) for name in sys.argv[1:] or PEERS}
    fastest = max(rates.values())
    rates["rolecall check --jobs 1"] = ours(runs, contract, 1, truth)
    start = time.perf_counter()
    rates["pydantic, parsing only"] = sum(1 for _ in map(Run.model_validate_json, runs.open("rb"))) / (
        time.perf_counter() - start
    )
    write_delivery_runs(runs, RUNS)
    rates["rolecall, the delivery contract"] = ours(runs, EXAMPLES / "delivery/contract.yaml", 1, [True] * RUNS)
    for name, rate in rates.items():
        print(f"{name}: {rate:,.0f} Runs/s = {rate / fastest:.2f}x the fastest peer")
