"""The search: the CPU time of a try beside the first release's, and how well `audit` keeps its time limit."""

import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from _measure import EXAMPLES, QUIET, ROLECALL, install_release

FEW, MANY = 10, 110
ENVIRONMENT = os.environ | QUIET | {"PYTHONDONTWRITEBYTECODE": ""}


def explore(app: Path, tries: int, source: Path | None) -> tuple[int, float]:
    """How many tries it made with the Rolecall in that folder, or else this one, and its CPU time."""
    paths = {"PYTHONPATH": str(source)} if source else {}
    words = [sys.executable, "-m", "rolecall", "explore", app, "--max-runs", str(tries)]
    with tempfile.TemporaryDirectory() as folder:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(words, cwd=folder, env=ENVIRONMENT | paths, capture_output=True, text=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return int(re.findall(r"(\d+) variations", done.stderr)[0]), sum(after[:2]) - sum(before[:2])


def cost(app: Path, source: Path | None) -> float:
    """Of one more try, so without start-up."""
    explore(app, 1, source)  # compiles
    (few, short), (many, long) = explore(app, FEW, source), explore(app, MANY, source)
    return (long - short) / (many - few)


with tempfile.TemporaryDirectory() as scratch:
    release = install_release(Path(scratch))
    for name in ("autogen_team.py", "crewai_flow.py", "langgraph_graph.py", "agent_framework_chat.py"):
        app = EXAMPLES / "delivery" / name
        now, then = cost(app, None), cost(app, release)
        print(f"{name}: a try takes {now:.3f} s of CPU against {then:.3f} s = {now / then:.2f}x (target: 0.5x)")

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "app.py").write_text((EXAMPLES / "delivery/crewai_flow.py").read_text() + "\nwhile True: pass\n")
    for limit in (3, 10, 20):
        start, words = time.perf_counter(), [ROLECALL, "audit", "app.py", "--time-limit", str(limit)]
        subprocess.run(words, cwd=folder, env=ENVIRONMENT, capture_output=True)
        print(
            f"audit --time-limit {limit}, on an app that never ends: {time.perf_counter() - start:.1f} s (target: +2)"
        )
