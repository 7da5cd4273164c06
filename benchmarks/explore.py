"""Tries a second under `explore`, against starting `rolecall run` for each."""

import os
import re
import subprocess
import tempfile
import time

from _measure import EXAMPLES, QUIET, ROLECALL, command

TRIES = 100

for name in ("autogen_team.py", "crewai_flow.py"):
    app = EXAMPLES / "delivery" / name
    one = min(command(ROLECALL, "run", app) for _ in range(2))
    with tempfile.TemporaryDirectory() as folder:
        start, words = time.perf_counter(), [ROLECALL, "explore", app, "--max-runs", str(TRIES)]
        done = subprocess.run(words, cwd=folder, env=os.environ | QUIET, capture_output=True, text=True)
        rate = int(re.findall(r"(\d+) variations", done.stderr)[0]) / (time.perf_counter() - start)
    print(f"{name}: {rate:.1f} tries/s, start-up included, against {1 / one:.2f} = {rate * one:.1f}x (target: 10x)")
