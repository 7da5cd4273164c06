"""Stand-ins for what a function will import when it runs. An app's module is read from its source."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

from rolecall._internal.runtime.own_code import is_own


@dataclass(frozen=True)
class LibraryName:
    """A module of a library's, or a name in one."""

    dotted: str


@dataclass(eq=False)
class Statement:
    """It gives a name its value."""

    code: CodeType
    module: "SourceModule"


@dataclass(eq=False)
class SourceClass:
    bases: Statement
    members: dict[str, list[Any]]


class SourceModule:
    def __init__(self, name: str, file: Path) -> None:
        self.name, self._file = name, str(file)
        self.package = name if file.name == "__init__.py" else name.rpartition(".")[0]
        try:
            self.members = self._bound_in(ast.parse(file.read_bytes()).body)
        except (OSError, SyntaxError, ValueError):  # a folder with no `__init__.py`, or a file that cannot be imported
            self.members = {}

    def _bound_in(self, body: list[Any]) -> dict[str, list[Any]]:
        """Each name, with the statements and classes that bind it."""
        members: dict[str, list[Any]] = {}
        for name, value in self._bindings(body):
            members.setdefault(name, []).append(value)
        return members

    def _bindings(self, body: list[Any]) -> Iterator[tuple[str, Any]]:
        for node in body:
            if isinstance(node, ast.ClassDef):
                bases = self._statement(*(ast.copy_location(ast.Expr(each), each) for each in node.bases))
                yield node.name, SourceClass(bases, self._bound_in(node.body))
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                yield node.name, self._statement(node)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                imported = self._statement(node)
                yield from (((each.asname or each.name).partition(".")[0], imported) for each in node.names)
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                assigned = self._statement(node)
                names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
                yield from ((each.id, assigned) for each in names if isinstance(each.ctx, ast.Store))
            else:
                for part in ("body", "orelse", "handlers"):
                    yield from self._bindings(getattr(node, part, []))

    def _statement(self, *nodes: ast.stmt) -> Statement:
        return Statement(compile(ast.Module(list(nodes), []), self._file, "exec", dont_inherit=True), self)


def find_module(name: str) -> Any:
    """The module if it is loaded, or else its stand-in."""
    if (module := sys.modules.get(name)) is not None:
        return module
    top = getattr(sys.modules.get(name.partition(".")[0]), "__dict__", {})
    for root in [Path(each).parent for each in top.get("__path__", ())] + [Path(each) for each in sys.path]:
        path = Path(root, *name.split(".")).absolute()
        if is_own(str(path)) and (path.is_dir() or path.with_suffix(".py").is_file()):
            return _source(name, path.with_suffix(".py") if path.with_suffix(".py").is_file() else path / "__init__.py")
    return LibraryName(name)


_source = cache(SourceModule)
