"""What a Gate costs for each request of a service, beside the first release, and whether its memory stays flat."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from _measure import QUIET, install_release

ROUNDS = 5


def served(*words: object, code: Path | None = None) -> list[float]:
    env = os.environ | QUIET | ({"PYTHONPATH": str(code)} if code else {})
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, Path(__file__).with_name("_requests.py").absolute(), *map(str, words)]
        return list(map(float, subprocess.check_output(command, cwd=folder, env=env).split()))


with tempfile.TemporaryDirectory() as scratch:
    release = install_release(Path(scratch))
    for team in ("plain", "autogen"):
        for store, target in (("none", "0.33x"), ("runs.db", "0.5x")):
            rounds = [served("cpu", team, store) + served("cpu", team, store, code=release) for _ in range(ROUNDS)]
            ours, bare, before, _ = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"{team}, store {store}: a Gate adds {ours:.2f} ms of CPU to {bare:.2f}, against {before:.2f} "
                f"= {ours / before:.2f}x (target: {target})"
            )
early, late = served("memory", "autogen", "runs.db")
print(f"after 10,000 more requests: {late:.1f} MB against {early:.1f} = {late / early:.2f}x (target: flat)")
