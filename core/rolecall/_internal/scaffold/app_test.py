"""The tests that `init` and `port` write beside an app."""

import os
from dataclasses import replace
from pathlib import Path

from rolecall._internal.runner.job import Job
from rolecall._internal.scaffold.code import literal
from rolecall._internal.secrets.printing import hide_variables

_FIXTURE_TEST = """import runpy
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent


def test_the_team_keeps_its_contract(rolecall: Any, monkeypatch: Any) -> None:
    monkeypatch.syspath_prepend(HERE)
    monkeypatch.setattr(sys, "argv", ["app.py"])
    with rolecall(script="script.yaml", contract="contract.yaml"{guard}):
        try:
            runpy.run_path(str(HERE / "app.py"), run_name="__main__")
        except SystemExit as ended:
            assert not ended.code
"""
_ISOLATED_TEST = """import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[{depth}]
ARGUMENTS = {words}


def test_the_team_keeps_its_contract() -> None:
    command = [sys.executable, "-m", "rolecall", "run", "--isolate", *ARGUMENTS]
    done = subprocess.run(command, cwd=FOLDER, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
"""


def ported_app_test(guard: bool) -> str:
    """It starts the app as `rolecall run` does, so two apps of one name do not meet in `sys.modules`."""
    return _FIXTURE_TEST.format(guard=", guard=True" if guard else "")


def levels_to_test(folder: Path) -> int:
    """How far above that folder its test goes. pytest would import a package around it, and so the app, unisolated."""
    folder, current, levels = folder.resolve(), Path.cwd().resolve(), 0
    while folder != current and folder.is_relative_to(current) and (folder / "__init__.py").is_file():
        folder, levels = folder.parent, levels + 1
    return levels


def isolated_test(job: Job, folder: Path) -> str:
    """For the files in that folder. It starts the app where the search did, if that is the folder or one above it."""
    folder, current = folder.resolve(), Path.cwd().resolve()
    start = current if folder.is_relative_to(current) else folder
    inner = folder.relative_to(start)
    app = job.app.name if job.app.is_module else Path(os.path.relpath(os.path.realpath(job.app.name), start)).as_posix()
    contract, script = ((inner / name).as_posix() for name in ("contract.yaml", "script.yaml"))
    words = replace(job, app=replace(job.app, target=app)).words("--contract", contract, "--script", script)
    depth = len(inner.parts) - levels_to_test(folder)
    return _ISOLATED_TEST.format(depth=depth, words=literal([hide_variables(word) for word in words]))
