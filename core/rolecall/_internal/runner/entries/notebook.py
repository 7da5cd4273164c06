"""Runs a notebook's cells from top to bottom, with no kernel."""

import ast
import asyncio
import inspect
import linecache
import re
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rolecall._internal.errors import RolecallError, describe
from rolecall._internal.files import read_text
from rolecall._internal.runner.entries.entry import Entry
from rolecall._internal.runtime.own_code import compile_own, needs_service

_MAGIC = re.compile(r"^([ \t]*)(?:%{1,2}[a-zA-Z]|![^=]|pip install ).*(?:\\\n.*)*", re.M)
_SHOW = "__show_last_expression__"
_NOT_PYTHON = re.compile(r"\s*%%(?!time|capture)")


def run(file: Path, names: dict[str, Any], entry: Entry) -> None:
    def display(original: Callable[..., Any], instance: None, values: Any, options: Any) -> Any:
        for value in values:
            _show(entry, value)
        return original(*values, **options)

    names["display"] = lambda *values, **options: display(print, None, values, {})
    names[_SHOW] = partial(_show, entry)
    entry.patches.on_import("IPython.display", lambda module: entry.patches.wrap(module, "display", display))
    with asyncio.Runner() as runner:  # one loop for all the cells that await, as in a kernel
        for number, source in _code_cells(file):
            name = f"{file.absolute()}:cell {number}"
            linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
            code = compile_own(_parsed(source, name), name, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            try:
                if inspect.iscoroutine(unfinished := eval(code, names)):
                    runner.run(unfinished)
            except Exception as error:
                if not ("draw_mermaid_png" in source and needs_service(error)):
                    raise
                entry.warn(f"cell {number} was cut short, since a web service draws its picture")


def _parsed(source: str, name: str) -> ast.Module:
    """A cell's last expression is shown, unless a semicolon follows it."""
    try:
        tree = ast.parse(source, name)
    except SyntaxError:  # only now, since a line of a prompt may look like a magic
        tree = ast.parse(_MAGIC.sub(r"\1pass", source), name)
    if tree.body and isinstance(last := tree.body[-1], ast.Expr) and not source.rstrip().endswith(";"):
        last.value = ast.copy_location(ast.Call(ast.Name(_SHOW, ast.Load()), [last.value], []), last.value)
    return ast.fix_missing_locations(tree)


def _show(entry: Entry, value: Any) -> None:
    if type(value).__module__.startswith("IPython."):  # such as Markdown
        value = getattr(value, "data", None)
    if value is not None:
        entry.gave("shown", value)


def _code_cells(file: Path) -> list[tuple[int, str]]:
    try:
        import nbformat
    except ImportError:
        raise RolecallError(f"{file}: a notebook needs nbformat: pip install nbformat") from None
    text, reader = read_text(file, 256 << 20), vars(nbformat)["reads"]
    try:
        with warnings.catch_warnings(action="ignore"):
            cells = list(enumerate(reader(text, as_version=4).cells, 1))
        sources = [(number, str(cell.source)) for number, cell in cells if cell.cell_type == "code"]
    except Exception as error:
        raise RolecallError(f"{file}: not a notebook: {describe(error.__cause__ or error)}") from None
    return [(number, source) for number, source in sources if not _NOT_PYTHON.match(source)]
