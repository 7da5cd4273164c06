"""The test that `init` and `port` write beside an app."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rolecall._internal.runner.job import Job
from rolecall._internal.scaffold.code import literal

_TEST = """{imports}
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent


def test_the_team_keeps_its_contract(rolecall: Any, monkeypatch: Any) -> None:
{paths}    monkeypatch.setattr(sys, "argv", {argv})
    with rolecall(script="script.yaml", contract="contract.yaml"{guard}):
        try:
            {start}
        except SystemExit as ended:
            assert not ended.code
"""
_COMMAND_TEST = """import subprocess
import sys
from pathlib import Path

ARGUMENTS = {words}


def test_the_team_keeps_its_contract() -> None:
    command = [sys.executable, "-m", "rolecall", "run", *ARGUMENTS]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
"""


def app_test(app: str, is_module: bool = False, arguments: Sequence[str] = (), guard: bool = False) -> str:
    """It starts the app as `rolecall run` does, so two apps of one name do not meet in `sys.modules`."""
    module, _, function = app.partition(":")
    imports, start = "import runpy", f'runpy.run_path(str(HERE / {literal(app)}), run_name="__main__")'
    if is_module and function:
        imports = "import asyncio\nimport importlib"
        start = (
            f"result = vars(importlib.import_module({literal(module)}))[{literal(function)}]()\n"
            "            if asyncio.iscoroutine(result):\n"
            "                asyncio.run(result)"
        )
    elif is_module:
        start = f'runpy.run_module({literal(module)}, run_name="__main__", alter_sys=True)'
    folders = ['HERE / "src"', "HERE"] if is_module else ["HERE"]
    paths = "".join(f"    monkeypatch.syspath_prepend({folder})\n" for folder in folders)
    argv = literal([app, *arguments])
    return _TEST.format(imports=imports, paths=paths, argv=argv, guard=", guard=True" * guard, start=start)


def command_test(job: Job, folder: Path) -> str:
    """For an app that needs more to start than Python does: input, variables, or the reader of a notebook."""
    app = job.name if job.is_module else os.path.relpath(job.name, folder)
    words = replace(job, app=app).words("--contract", "contract.yaml", "--script", "script.yaml")
    return _COMMAND_TEST.format(words=literal(words))
