"""The app's own modules: what each defines, and where each name in them comes from."""

import ast
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from rolecall._internal.runtime.adapters import MODEL_LIBRARIES
from rolecall._internal.scaffold.tool_source.syntax import CannotCopy, Function, Import, bound_by, in_scope

FRAMEWORK = re.compile(
    r"(autogen|crewai|langchain|langgraph|agent_framework|pydantic_ai|llama_index|strands|rolecall)(_\w+)?\b"
    r"|(agents|ag2|google\.adk|agno|atomic_agents|camel|dspy|haystack|metagpt|phi|semantic_kernel|smolagents|swarms?)\b"
)


@dataclass(eq=False)
class Module:
    """A file, or all the cells of a notebook."""

    path: Path
    bindings: dict[str, list["Statement"]] = field(default_factory=dict)


@dataclass(eq=False)
class Statement:
    node: ast.stmt
    module: Module
    file: str
    lines: list[str]
    parents: tuple[ast.stmt, ...] = ()

    @property
    def place(self) -> str:
        return f"{self.file}:{self.node.lineno}"

    @property
    def is_main_block(self) -> bool:
        return isinstance(self.node, ast.If) and "__name__ == '__main__'" in ast.unparse(self.node.test)


class Origin(NamedTuple):
    """The module that defines a name or imports it from a library, its name there, and the attributes that follow."""

    module: Module
    name: str
    attributes: list[str]
    statements: list[Statement]

    @property
    def library(self) -> str:
        """What it is imported as, in full, if it is not the app's own."""
        node = self.statements[-1].node if self.statements else None
        return imported_name(node) if isinstance(node, Import) else ""


def imported_name(node: Import) -> str:
    return ".".join(filter(None, (getattr(node, "module", None), node.names[0].name)))


def single_imports(statement: Statement, node: Import) -> Iterator[tuple[str, Statement]]:
    """An import of its own for each name that it binds."""
    for alias in node.names:
        one = ast.Import([alias]) if isinstance(node, ast.Import) else ast.ImportFrom(node.module, [alias], node.level)
        yield bound_by(alias).pop(), replace(statement, node=ast.copy_location(one, node))


class App:
    def __init__(self, files: Mapping[str, str | None]) -> None:
        self.statements: list[Statement] = []  # at any depth, in the order of each file
        self._modules: dict[Path, Module] = {}
        notebook = Module(Path("notebook").absolute())
        for name, text in files.items():
            path = Path(name).absolute()
            module = notebook
            if text is None:
                key = path.parent if path.stem == "__init__" else path.with_suffix("")
                module = self._modules[key] = Module(path)
            try:
                source = decode_source(path.read_bytes()) if text is None else _without_magics(text)
                self._add(ast.parse(source), (), module, path.name, source.split("\n"))
            except (OSError, SyntaxError, ValueError):  # its tools and its names are then not found
                continue

    def _add(self, node: ast.AST, parents: tuple[ast.stmt, ...], module: Module, file: str, lines: list[str]) -> None:
        if isinstance(node, ast.stmt):
            self.statements.append(statement := Statement(node, module, file, lines, parents))
            if not parents:
                _bind(statement)
            parents = (*parents, node)
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                self._add(child, parents, module, file, lines)

    def origin(self, statement: Statement, parts: list[str]) -> Origin:
        """Of a dotted name as the statement sees it. It has no statements if nothing at the top level binds it."""
        scopes = [each for each in (*statement.parents, statement.node) if isinstance(each, Function)]
        nodes = [node for scope in scopes for line in scope.body for node in in_scope(line) if isinstance(node, Import)]
        local = [each for node in nodes for name, each in single_imports(statement, node) if name == parts[0]]
        return self._origin(statement.module, parts, local, frozenset())

    def _origin(
        self, module: Module, parts: list[str], local: list[Statement], seen: frozenset[tuple[Module, str]]
    ) -> Origin:
        name, *attributes = parts
        if (module, name) in seen:
            return Origin(module, name, attributes, [])
        seen |= {(module, name)}
        statements = local or module.bindings.get(name, [])
        for each in statements[-1:] or module.bindings.get("*", [])[::-1]:
            if isinstance(each.node, Import) and (found := self._through(module, each.node, parts, seen)):
                return found
        return Origin(module, name, attributes, statements)

    def _through(
        self, importer: Module, node: Import, parts: list[str], seen: frozenset[tuple[Module, str]]
    ) -> Origin | None:
        """Follows an import of one of the app's own modules. The module itself has an origin with no statements."""
        alias = node.names[0]
        path = [*imported_name(node).split("."), *parts[1:]]
        if alias.name == "*":
            path = [*imported_name(node).split(".")[:-1], *parts]
        elif isinstance(node, ast.Import) and not alias.asname:
            path = parts
        shortest = imported_name(node).count(".") if isinstance(node, ast.ImportFrom) else 1
        is_own = False
        for length in range(shortest, len(path) + 1):
            if module := self._module(importer, path[:length], getattr(node, "level", 0)):
                is_own = True
                if path[length:] and (found := self._origin(module, path[length:], [], seen)).statements:
                    return found
        return Origin(importer, parts[0], parts[1:], []) if is_own and alias.name != "*" else None

    def _module(self, importer: Module, parts: list[str], level: int) -> Module | None:
        folders = list(importer.path.parents)
        if level:
            return self._modules.get(folders[min(level, len(folders)) - 1].joinpath(*parts))
        if parts[0] in sys.stdlib_module_names or parts[0] in MODEL_LIBRARIES:
            folders = [each for each in folders[:1] if each not in self._modules]
        elif not FRAMEWORK.match(parts[0]):  # the app may have added to `sys.path`
            folders += [each for key in self._modules for each in key.parents if each not in self._modules]
        folders.sort(key=lambda folder: folder in self._modules)  # a package's folder is seldom on the path
        found = (self._modules.get(folder.joinpath(*parts)) for folder in folders)
        return next((each for each in found if each and each is not importer), None)

    def is_own(self, importer: Module, node: Import) -> bool:
        """Whether an import of one name is of the app's code, even of a file that did not run."""
        parts = imported_name(node).split(".")
        if getattr(node, "level", 0) or any(self._module(importer, parts[: n + 1], 0) for n in range(len(parts))):
            return True
        folders = [each for each in importer.path.parents[:3] if each not in self._modules]
        paths = [folder.joinpath(*parts[: n + 1]) for folder in folders for n in range(len(parts))]
        files = (file for path in paths for file in (path.with_suffix(".py"), path / "__init__.py"))
        is_known = parts[0] in sys.stdlib_module_names or FRAMEWORK.match(parts[0])
        return not is_known and any(file != importer.path and file.is_file() for file in files)

    def check_import(self, importer: Module, node: Import) -> None:
        if self.is_own(importer, node):
            raise CannotCopy(f"it imports {imported_name(node)} from the old app")
        if framework := FRAMEWORK.match(imported_name(node)):
            raise CannotCopy(f"it needs {node.names[0].name} of {framework[0]}")


def _bind(statement: Statement) -> None:
    bindings, node = statement.module.bindings, statement.node
    if isinstance(node, Import):
        for name, each in single_imports(statement, node):
            is_added = name == "*" or isinstance(node, ast.Import)  # `import a.b` keeps an earlier `import a.c`
            earlier = [one for one in bindings.get(name, []) if is_added and isinstance(one.node, type(node))]
            bindings[name] = [*earlier, each]
    elif isinstance(node, Function | ast.ClassDef):
        bindings[node.name] = [statement]
    elif not statement.is_main_block:
        for name in bound_by(node):
            bindings.setdefault(name, []).append(statement)


def _without_magics(cell: str) -> str:
    cell = re.sub(r"\r\n?", "\n", cell)
    try:
        ast.parse(cell)
    except SyntaxError:
        return re.sub(r"(?m)^([ \t]*)[%!][a-z%].*", r"\1pass", cell)
    return cell
