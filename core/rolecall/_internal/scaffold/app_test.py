"""The test that `init` and `port` write beside an app."""

from collections.abc import Sequence

from rolecall._internal.kit.blueprint import literal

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
