"""That time grows linearly with a Run's events, and memory not at all with a file's Runs."""

import json
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from _measure import EXAMPLES, ROLECALL, compare

import rolecall

RULES = [
    {"each": {"tool": "pay"}, "preceded_by": {"tool": "look"}, "same": "arguments.order"},
    {"each": {"from": "clerk"}, "followed_by": {"from": "auditor"}},
    {"distinct": [{"from": "clerk"}, {"from": "auditor"}]},
    {"never": {"matches": "BLOCK(ER)?"}},
    {"no_loop": 3},
]
CONTRACT = rolecall.Contract.load({"roles": {"clerk": {"tools": ["look", "pay"]}, "auditor": {}}, "rules": RULES})


def long_run(events: int) -> str:
    listed: list[dict[str, object]] = []
    for n in range(events // 6):
        for tool in ("look", "pay"):
            call = {"role": "clerk", "tool": tool, "call_id": f"{tool}{n}"}
            listed += [
                {"kind": "tool_call", **call, "arguments": {"order": n}},
                {"kind": "tool_result", **call, "status": "ok"},
            ]
        listed += [{"kind": "message", "sender": role, "content": f"{role} {n}"} for role in ("clerk", "auditor")]
    return json.dumps({"events": listed, "stop": {"reason": "completed"}}) + "\n"


def read_and_check(path: Path) -> float:
    start = time.perf_counter()
    assert CONTRACT.check(*rolecall.read(path)).passed
    return time.perf_counter() - start


def peak_megabytes(path: Path) -> float:
    command = [ROLECALL, "check", str(path), "--contract", str(EXAMPLES / "delivery/contract.yaml"), "--json"]
    return os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)[2].ru_maxrss / 1024


with tempfile.TemporaryDirectory() as folder:
    short, long = Path(folder, "short.json"), Path(folder, "long.json")
    # Memory comes first: a child's peak starts from its parent's.
    for runs in (1_000, 100_000):
        with short.open("w") as file:
            file.writelines(long_run(6) for _ in range(runs))
        print(f"{runs:,} Runs in one file: {peak_megabytes(short):.0f} MB at the peak")
    short.write_text(long_run(10_000))
    long.write_text(long_run(100_000))
    compare(
        "100,000 events against 10,000", partial(read_and_check, long), partial(read_and_check, short), "about 10x", 3
    )
