"""Tests the wheel beside other versions of the frameworks and of Python, in the environments of `.ci/versions.toml`.

    python scripts/versions.py              the middle versions, before a release
    python scripts/versions.py --ci         the oldest and the newest
    python scripts/versions.py NAME ...     those environments

It needs `uv` on PATH. PYTEST_ADDOPTS reaches the tests.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
ADAPTER_TESTS = ["tests/adapters", "tests/runtime/test_gate.py"]
# `port` writes code for the newest versions. The other takes long, and quicker tests resume a Run on each framework.
LEFT_OUT = ["test_a_port", "test_a_run_waits_for_approval_and_resumes_with_no_tool_twice"]


class Failure(Exception):
    pass


@dataclass(frozen=True)
class Environment:
    name: str
    extras: Sequence[str]
    pins: Sequence[str]
    ci: bool = False
    python: str = "3.11"
    frameworks: Sequence[str] = ()
    group: str = "test"
    slow: bool = False
    more_tests: Sequence[str] = ()

    @property
    def constraints(self) -> Path:
        return ROOT / f".ci/constraints/{self.name}.txt"

    def pin(self, upgrade: bool) -> None:
        options = ["--quiet", "--no-header", "--no-annotate", f"--python-version={self.python}"]
        options += [f"--group={self.group}", *(f"--extra={each}" for each in self.extras)]
        if upgrade:
            options.append("--upgrade")
        run("uv", "pip", "compile", *options, "pyproject.toml", "-", "-o", self.constraints, stdin="\n".join(self.pins))

    def install(self, scratch: Path, wheel: Path) -> Path:
        folder = scratch / self.name
        run("uv", "venv", "--quiet", "--python", find_python(self.python, scratch), folder)
        run("uv", "pip", "install", "--quiet", "--python", folder, "--requirements", self.constraints, wheel)
        return folder

    def test(self, installed: Future[Path]) -> str:
        """In one process, which imports the frameworks once. Returns what pytest printed."""
        folder = installed.result()
        report = folder / "report.xml"
        marks = "" if self.slow else "not slow"  # an empty one selects all
        pytest = [folder / "bin/pytest", "-q", "-p", "no:cacheprovider", "--disable-warnings"]
        selection = " and ".join(f"not {each}" for each in LEFT_OUT)
        commands = [[*pytest, *ADAPTER_TESTS, "-m", marks, "-k", selection, f"--junitxml={report}"]]
        if self.more_tests:
            commands.append([*pytest, *self.more_tests])
        results = [attempt(*each) for each in commands]
        printed = "".join(each.stdout for each in results)
        if any(each.returncode for each in results):
            raise Failure(printed)
        if untested := [each for each in (*self.extras, *self.frameworks) if not has_passed(report, each)]:
            raise Failure(f"{printed}No test of these passed: {', '.join(untested)}\n")
        return printed


def has_passed(report: Path, framework: str) -> bool:
    """The tests of a framework that is not recognised as installed are skipped, which is no failure to pytest."""
    parameter = re.compile(rf"[\[-]{framework.replace('-', '_')}[\]-]")
    cases = ElementTree.parse(report).iter("testcase")
    return any(parameter.search(each.attrib["name"]) and each.find("skipped") is None for each in cases)


def attempt(*command: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
    # The tests start Python hundreds of times, so it must cache its bytecode.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, cwd=ROOT, env=variables, input=stdin, text=True, errors="replace", **output)


def run(*command: str | Path, stdin: str = "") -> None:
    if (done := attempt(*command, stdin=stdin)).returncode:
        raise Failure(done.stdout)


def find_python(version: str, scratch: Path) -> str | Path:
    """The machine's own, or else conda-forge's. Without micromamba, uv downloads one."""
    for command in (["uv", "python", "find", "--quiet", "--system", "--no-project"], ["pyenv", "prefix"]):
        if shutil.which(command[0]):
            found = subprocess.run([*command, version], capture_output=True, text=True)
            if found.returncode == 0:
                return found.stdout.strip()
    if not shutil.which("micromamba"):
        return version
    if not (prefix := scratch / f"python-{version}").exists():
        channel = ["--override-channels", "--channel", "conda-forge"]
        run("micromamba", "create", "--quiet", "--yes", "--prefix", prefix, *channel, f"python={version}")
    return prefix / "bin/python"


def test(environments: Sequence[Environment]) -> list[str]:
    """Each core tests one, while the next are installed. Returns the names of those that failed."""
    failed, start = [], time.monotonic()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(1) as installer, ThreadPoolExecutor(cores) as tester:
        run("uv", "build", "--quiet", "--wheel", "--out-dir", name)
        (wheel,) = (scratch := Path(name)).glob("*.whl")
        tests = {
            tester.submit(each.test, installer.submit(each.install, scratch, wheel)): each for each in environments
        }
        for done in as_completed(tests):
            each = tests[done]
            print(f"\n-- {each.name}, on Python {each.python} (ended after {time.monotonic() - start:.0f} s)")
            try:
                print(done.result(), end="", flush=True)
            except Failure as failure:
                print(failure, end="", flush=True)
                failed.append(each.name)
    return failed


def main() -> None:
    listed = tomllib.loads((ROOT / ".ci/versions.toml").read_text())
    known = {name: Environment(name, **fields) for name, fields in listed.items()}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    parser.add_argument("--ci", action="store_true", help="test the environments that CI does")
    parser.add_argument("--pin", action="store_true", help="test nothing, and write each environment's constraints")
    parser.add_argument("--upgrade", action="store_true", help="with --pin, move the versions that are pinned already")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no environment is named {unknown[0]}; there are {', '.join(known)}")
    if not shutil.which("uv"):
        parser.error("uv is not on PATH; `pip install uv` installs it")
    named = [known[name] for name in dict.fromkeys(options.names)]
    if options.pin:
        for each in named or known.values():
            each.pin(options.upgrade)
    elif failed := test(named or [each for each in known.values() if each.ci == options.ci]):
        sys.exit(f"\nThese environments failed: {', '.join(failed)}")


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))
