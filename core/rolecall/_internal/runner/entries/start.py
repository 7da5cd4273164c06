"""Starts a script, a notebook, a project folder, a module, or a name in one."""

import os
import runpy
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from rolecall._internal.errors import RolecallError
from rolecall._internal.names import nearest
from rolecall._internal.runner.entries import notebook, page, project, servers
from rolecall._internal.runner.entries.entry import Entry
from rolecall._internal.runner.entries.inside import search_module, start_named
from rolecall._internal.runtime.own_code import compile_own


def start(app: str, is_module: bool, entry: Entry) -> None:
    sys.argv = [app, *entry.arguments]
    if entry.input is not None:
        servers.take_over(entry)
    if not is_module and os.path.isdir(app):
        is_served = os.path.isfile(os.path.join(app, "langgraph.json"))
        _start_module(project.enter(Path(app), entry), entry, is_served)
    elif is_module:
        _start_module(app, entry)
    else:
        _start_file(Path(app), entry)


def _start_file(file: Path, entry: Entry) -> None:
    sys.path.insert(0, str(file.resolve().parent))
    if entry.input is not None and page.is_page(file):
        page.use(file, entry)
        return
    # Not `runpy.run_path`, which takes `__main__` away again before the app's threads and exit hooks are done.
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = os.path.abspath(file)
    if file.suffix == ".ipynb":
        notebook.run(file, vars(main), entry)
    else:
        exec(compile_own(file.read_bytes(), main.__file__), vars(main))
    search_module(vars(main), entry)


def _start_module(app: str, entry: Entry, is_served: bool = False) -> None:
    sys.path.insert(0, os.getcwd())
    sys.path.append(os.path.abspath("src"))  # where `crewai create` puts a project
    module_name, _, name = app.partition(":")
    try:
        missing = find_spec(module_name) is None
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        missing = True
    if missing:
        raise RolecallError(f"no module named {module_name}, here or installed")
    if not name:
        search_module(runpy.run_module(module_name, run_name="__main__", alter_sys=True), entry)
        return
    module = import_module(module_name)
    thing: Any = getattr(module, name, None)
    if not start_named(name, thing, entry, is_served):
        known = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module_name]
        hint = nearest(name, known) if thing is None else f"{name} is of the type {type(thing).__name__}"
        raise RolecallError(f"{module_name} has no function {name}, and no such team; {hint}")
