"""Starts a script, a notebook, a project folder, a module, or a name in one."""

import linecache
import os
import runpy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from rolecall._internal.errors import RolecallError
from rolecall._internal.names import nearest
from rolecall._internal.runner.entries import notebook, page, project, servers
from rolecall._internal.runner.entries.command_line import CommandLine
from rolecall._internal.runner.entries.entry import Entry
from rolecall._internal.runner.entries.folder import defines_entry
from rolecall._internal.runner.entries.imports import folder_with_missing_file, make_importable, roots_of
from rolecall._internal.runner.entries.inside import search_module, start_named, use_served
from rolecall._internal.runtime.own_code import compile_own


def start(app: str, is_module: bool, entry: Entry) -> None:
    sys.argv = [app, *entry.arguments]
    if entry.input is not None:
        servers.take_over(entry)
        CommandLine(entry).watch()
    else:
        servers.explain_waiting(entry)
    if is_module:
        _start_module(app, entry)
    elif not os.path.isdir(app):
        _start_file(Path(app), entry)
    elif isinstance(target := project.enter(Path(app), entry), Path):
        sys.argv[0] = str(target)
        _start_file(target, entry)
    else:
        _start_module(target, entry, is_served=os.path.isfile("langgraph.json"))


def _start_file(given: Path, entry: Entry) -> None:
    file = Path(os.path.abspath(given))
    package, entry.roots = make_importable(file), roots_of(file)
    if folder := folder_with_missing_file(entry.roots, entry.failures):
        entry.warn(f"{given} was started in {os.path.relpath(folder)}, where a file that it needs is")
        os.chdir(folder)
    if entry.input is not None and page.is_page(file):
        page.use(file, entry, package)
        return
    if _is_only_imported(file):
        sys.path.insert(0, str(file.parent.parent))
        name = f"{package or file.parent.name}.{file.stem}".removesuffix(".__init__")
        search_module(vars(import_module(name)), entry)
        return
    # Not `runpy.run_path`, which takes `__main__` away again before the app's threads and exit hooks are done.
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__, main.__package__ = str(file), package
    if file.suffix == ".ipynb":
        notebook.run(file, vars(main), entry)
    else:
        with page.noticing(entry) as noticed, _serving_after_exit(entry):
            if package:
                import_module(package)
            exec(compile_own(file.read_bytes(), main.__file__), vars(main))
        if noticed:
            page.use(file, entry, package)
            return
    search_module(vars(main), entry)


def _is_only_imported(file: Path) -> bool:
    """As by its framework's command. Its package imports it too, and a team may not be built twice."""
    if file.suffix != ".py" or "." in file.parent.name or not (file.parent / "__init__.py").is_file():
        return False
    source = "".join(linecache.getlines(str(file)))
    return defines_entry(source) and "__main__" not in source


@contextmanager
def _serving_after_exit(entry: Entry) -> Iterator[None]:
    """An app that exits as soon as its server returns has not been talked to yet."""
    try:
        yield
    except SystemExit as ended:
        if ended.code in (0, None):
            use_served(entry)
        raise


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
    with _serving_after_exit(entry):
        if not name:
            search_module(runpy.run_module(module_name, run_name="__main__", alter_sys=True), entry)
            return
        module = import_module(module_name)
        thing: Any = getattr(module, name, None)
        if not start_named(name, thing, entry, is_served):
            known = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module_name]
            hint = nearest(name, known) if thing is None else f"{name} is of the type {type(thing).__name__}"
            raise RolecallError(f"{module_name} has no function {name}, and no such team; {hint}")
