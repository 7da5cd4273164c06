"""`check` on every core and on a cluster, against one process; and its memory on a million Runs."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from _measure import ROLECALL
from _runs import CONTRACT, write_tool_runs


def check(folder: str, *words: str) -> tuple[float, float]:
    """Seconds, and the megabytes of the largest process."""
    start, command = time.perf_counter(), [ROLECALL, "check", "--contract", "contract.json", "--json", *words]
    _, status, used = os.wait4(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL).pid, 0)
    assert os.waitstatus_to_exitcode(status) == 1
    return time.perf_counter() - start, used.ru_maxrss / 1024


def dask(program: str, *words: str) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", f"distributed.cli.dask_{program}", "--host=127.0.0.1", "--no-dashboard"]
    return subprocess.Popen([*command, "--dashboard-address=127.0.0.1:0", *words], stderr=subprocess.PIPE, text=True)


with tempfile.TemporaryDirectory() as folder:
    Path(folder, "contract.json").write_text(json.dumps(CONTRACT))
    write_tool_runs(Path(folder, "few.jsonl"), 100)
    write_tool_runs(Path(folder, "many.jsonl"), 100_000)
    rounds = [(check(folder, "many.jsonl", "--jobs=1")[0], check(folder, "many.jsonl")[0]) for _ in range(5)]
    one, every = map(min, zip(*rounds, strict=True))
    print(
        f"100,000 Runs: {every:.1f} s on {os.cpu_count()} cores, {one:.1f} s on one = {one / every:.2f}x (target: 1.7x)"
    )
    seconds, megabytes = check(folder, *["many.jsonl"] * 10)
    print(f"A million Runs: {seconds:.0f} s, and {megabytes:.0f} MB in the largest process (target: 200)")
    cluster = [dask("scheduler", "--port=0")]
    try:
        address = next(found[1] for line in cluster[0].stderr if (found := re.search(r"Scheduler at: +(\S+)", line)))
        cluster += [dask("worker", address, "--no-nanny", "--nthreads=1") for _ in range(2)]
        spread = min(check(folder, "many.jsonl", "--scheduler", address) for _ in range(2))
        fixed = check(folder, "few.jsonl", "--scheduler", address)[0] - check(folder, "few.jsonl")[0]
        print(
            f"Two dask workers: {spread[0]:.1f} s = {one / spread[0]:.2f}x one core, of which {fixed:.2f} s to connect"
        )
    finally:
        for process in cluster:
            process.kill()
