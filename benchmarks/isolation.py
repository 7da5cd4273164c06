"""Isolation: what it adds to a try, and whether a try's cost grows with the project."""

import os
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from _measure import EXAMPLES, QUIET

from rolecall._internal.backends.script_file import load_script
from rolecall._internal.isolation import isolation
from rolecall._internal.runner.isolated import isolation_of
from rolecall._internal.runner.job import Access, App, Job, Replies, Reporting
from rolecall._internal.runner.launch import launch
from rolecall._internal.runner.worker import libraries
from rolecall._internal.runner.workers import Workers

ROUNDS = 100
WORK = """
import pathlib, subprocess
pathlib.Path("report.md").write_text(pathlib.Path("data-0.txt").read_text())
subprocess.run(["true"], capture_output=True)
"""


def project(folder: Path, files: int) -> Job:
    """The AutoGen example, which also writes a file and starts a program. All the files are in its own folder."""
    folder.mkdir()
    (folder / "app.py").write_text((EXAMPLES / "delivery/autogen_team.py").read_text() + WORK)
    for number in range(files - 1):
        (folder / f"data-{number}.txt").write_text("text")
    script = load_script({"default": "ACCEPTED"})
    return Job(
        App("app.py", folder=str(folder)),
        Replies(script),
        access=Access(isolate=True),
        reporting=Reporting(silent=True),
    )


def seconds(job: Job) -> float:
    began = time.perf_counter()
    result = launch(job)
    assert result.runs and not result.error, result.error
    return time.perf_counter() - began


os.environ |= QUIET
with tempfile.TemporaryDirectory() as scratch:
    small, large = project(Path(scratch, "small"), 10), project(Path(scratch, "large"), 50_000)
    with Workers(1) as workers:
        libraries.load(workers.first(small, time.time() + 120).libraries, isolation_of(small))
    libraries.rehearse(isolation_of(small))
    isolation.install()  # once, as in a worker
    jobs = replace(small, access=Access()), small, large
    bare, isolated, in_large = map(statistics.median, zip(*([*map(seconds, jobs)] for _ in range(ROUNDS)), strict=True))
    print(
        f"a try: {isolated * 1000:.1f} ms isolated against {bare * 1000:.1f} ms = {isolated / bare:.2f}x, "
        f"or {(isolated - bare) * 1000:.1f} ms more (target: under 10 ms)"
    )
    print(f"with 50,000 files: {in_large * 1000:.1f} ms = {in_large / isolated:.2f}x that with 10 (target: 1.2x)")
