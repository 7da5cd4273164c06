"""What the benchmarks share. Each figure is a ratio to a peer that is measured in the same run."""

import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "native_examples"
FIRST_RELEASE, LAST_RELEASE = "1a04b88", "9167655"
ROLECALL = str(Path(sys.executable).with_name("rolecall"))
QUIET = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "CREWAI_TESTING": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_DISABLE_PLUGINS": "__all__",  # the tests' Logfire would add the same to both sides
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "OPENAI_API_KEY": "none",
    "OPENAI_BASE_URL": "http://127.0.0.1:9/v1",
}


def install_release(folder: Path, commit: str = FIRST_RELEASE) -> Path:
    """A folder for PYTHONPATH that has that release. It shares its dependencies with this environment."""
    source = f"rolecall @ git+{ROOT.absolute().as_uri()}@{commit}"
    subprocess.run(["uv", "pip", "install", "--quiet", "--no-deps", "--target", folder, source], check=True)
    return folder


def command(*words: object, cpu: bool = False, **env: str) -> float:
    """Seconds that a command takes: on the clock or, with `cpu`, of its processes' CPU time."""

    def now() -> float:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return used.ru_utime + used.ru_stime if cpu else time.perf_counter()

    before = now()
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **QUIET, **env}  # compiling is no part of either side
    subprocess.run(list(map(str, words)), env=env, check=True, capture_output=True)
    return now() - before


def compare(name: str, ours: Callable[[], float], peer: Callable[[], float], target: str, rounds: int = 7) -> None:
    """Alternates the two, so that a busy moment falls on both, and prints the medians."""
    ours(), peer()  # warms the caches
    mine, theirs = map(statistics.median, zip(*((ours(), peer()) for _ in range(rounds)), strict=True))
    print(f"{name}: {mine:.3f} s against {theirs:.3f} s = {mine / theirs:.2f}x (target: {target})")
