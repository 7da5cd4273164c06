"""Finds what starts a project folder: the graph in its `langgraph.json`, a script in `pyproject.toml`, or a file."""

import json
import os
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rolecall._internal.errors import RolecallError
from rolecall._internal.files import read_text
from rolecall._internal.runner.entries.entry import Entry
from rolecall._internal.runner.entries.folder import entries_in, projects_in
from rolecall._internal.runner.variables import read_variables
from rolecall._internal.values import first_few

_STARTS = ("kickoff", "run", "main")
_MOST_NAMED = 8


def enter(folder: Path, entry: Entry) -> str | Path:
    """Goes into the folder, as its own tools would, and returns `MODULE:NAME` or a file."""
    target: str | Path | None = None
    if (folder / "langgraph.json").is_file():
        target = _graph(folder / "langgraph.json", entry)
    elif (folder / "pyproject.toml").is_file():
        target = _script(folder / "pyproject.toml")
    if target is None and len(inner := projects_in(folder)) == 1:
        return enter(inner[0], entry)
    target = target or _evident_file(folder, entry)
    os.chdir(folder)
    return target


def _evident_file(folder: Path, entry: Entry) -> Path:
    best, others = entries_in(folder)
    if not best:
        raise RolecallError(
            f"{folder}: is a folder with no langgraph.json, no [project.scripts] in a pyproject.toml, and no file that "
            "imports a supported framework; name the file that starts the team, or -m MODULE:FUNCTION"
        )
    if len(best) > 1:
        raise RolecallError(f"{folder}: several files may start a team, so name one: {_listed(folder, best)}")
    if others:
        entry.warn(f"only {folder / best[0]} was run; name another file to run that: {_listed(folder, others)}")
    return best[0]


def _listed(folder: Path, files: list[Path]) -> str:
    return first_few([str(folder / each) for each in files], _MOST_NAMED)


def _parsed(file: Path, parse: Callable[[str], Any]) -> Any:
    try:
        return parse(read_text(file, 1 << 20))
    except ValueError as error:
        raise RolecallError(f"{file}: cannot read it: {error}") from None


def _graph(file: Path, entry: Entry) -> str:
    config, folder = _parsed(file, json.loads), file.parent.absolute()
    graphs = config.get("graphs") if isinstance(config, dict) else None
    if not (graphs and isinstance(graphs, dict)):
        raise RolecallError(f'{file}: has no "graphs"; expected {{"graphs": {{"NAME": "./file.py:graph"}}}}')
    (first, given), *others = graphs.items()
    path, _, name = str(given.get("path") if isinstance(given, dict) else given).rpartition(":")
    if not (path and name):
        raise RolecallError(f"{file}: graphs.{first}: expected ./file.py:NAME or MODULE:NAME")
    if others:
        rest = ", ".join(key for key, _ in others)
        entry.warn(f"only the first graph of {file.name} was run; for {rest}, name it with -m MODULE:NAME")
    local = [folder / str(each) for each in config.get("dependencies") or ()]
    sys.path[:0] = [os.path.normpath(each) for base in local for each in (base, base / "src") if each.is_dir()]
    variables = config.get("env") or {}
    if isinstance(variables, str):
        variables = read_variables(folder / variables) if (folder / variables).is_file() else {}
    if isinstance(variables, dict):
        for key, value in variables.items():
            os.environ.setdefault(key, str(value))
    if not path.endswith(".py"):
        return f"{path}:{name}"
    source = Path(os.path.normpath(folder / path.replace("\\", "/")))
    if not source.is_file():
        raise RolecallError(f"{file}: graphs.{first}: there is no file {path}")
    root = source.parent
    while (root / "__init__.py").is_file() and root.name != "src" and root != folder:
        root = root.parent
    root = folder / "src" if source.is_relative_to(folder / "src") else root
    sys.path.insert(0, str(root))
    return f"{'.'.join(source.relative_to(root).with_suffix('').parts)}:{name}"


def _script(file: Path) -> str | None:
    config = _parsed(file, tomllib.loads)
    tables = config.get("project", {}), config.get("tool", {}).get("poetry", {})
    scripts = [str(target) for table in tables for target in table.get("scripts", {}).values()]
    starts = [target for name in _STARTS for target in scripts if target.endswith(f":{name}")]
    if starts:
        return starts[0]
    return scripts[0] if len(scripts) == 1 else None
