"""Copies each tool, or writes a stub for it, and lays out the module."""

import ast
import re
import sys
import textwrap
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rolecall._internal.scaffold.layout import WIDTH, from_import
from rolecall._internal.scaffold.tool_source import signatures, syntax
from rolecall._internal.scaffold.tool_source.credentials import Credentials, learn_secrets
from rolecall._internal.scaffold.tool_source.finding import Finder
from rolecall._internal.scaffold.tool_source.modules import App, Module, Statement
from rolecall._internal.scaffold.tool_source.needs import Copy, Gatherer
from rolecall._internal.scaffold.tool_source.signatures import OfferedTool
from rolecall._internal.scaffold.tool_source.syntax import CannotCopy, Function, Import
from rolecall._internal.secrets import variables
from rolecall._internal.secrets.printing import hide


class CopiedTools(NamedTuple):
    source: str
    functions: dict[str, str]  # each offered name, and its function in the source
    coroutines: set[str]  # those of the functions that are async
    todos: list[str]


def copy_tools(tools: Sequence[OfferedTool], files: Mapping[str, str | None]) -> CopiedTools:
    """`files` has the path of each of the app's own files that ran, with its text if it is a notebook's cell."""
    variables.read_files(*{Path(name).parent for name, text in files.items() if text is None})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the parser's, about the app's code
        return _Copier(App(files), tools).result()


class _Copier:
    def __init__(self, app: App, tools: Sequence[OfferedTool]) -> None:
        self._app, self._finder = app, Finder(app)
        for statement in app.statements:
            if not statement.parents:
                learn_secrets(statement.node)
        self._tools = {tool.name: tool for tool in reversed(tools)}  # of two with one name, the first
        taken = set(signatures.RESERVED)
        in_order = dict.fromkeys(tool.name for tool in tools)
        self._names = {name: signatures.python_name(name, taken) for name in in_order}
        self._found = {name: self._finder.find(self._tools[name]) for name in in_order}
        owners: dict[str, object] = {self._names[name]: self._owner(name) or name for name in in_order}
        self._gatherer = Gatherer(app, owners)
        self._copied: dict[Statement, str] = {}
        self._stubs: list[tuple[str, str]] = []  # each with its todo

    def _owner(self, name: str) -> Statement | None:
        """The tool's function, if other code can already call it by the name that it will have."""
        found = self._found[name]
        is_same = len(found) == 1 and getattr(found[0].node, "name", "") == self._names[name] and not found[0].parents
        return found[0] if is_same else None

    def result(self) -> CopiedTools:
        for name in self._names:
            self._add_tool(name)
        tools = {each for found in self._found.values() for each in found}
        self._gatherer.add_setups(tools)
        environment = self._add_environment(tools)
        copy = self._gatherer.copy
        pieces = copy.pieces | self._copied
        position = {each.node: number for number, each in enumerate(self._app.statements)}
        modules = _in_import_order([each.module for each in pieces], copy.uses)
        ordered = sorted(pieces, key=lambda each: (each not in environment, modules[each.module], position[each.node]))
        blocks = [(pieces[each], dict.fromkeys(copy.notes.get(each, ()))) for each in ordered]
        blocks += [(stub, {todo: None}) for stub, todo in self._stubs]
        body = _joined([_commented(source, todos) for source, todos in blocks])
        is_lazy = any(_has_lazy_annotations(each) for each in modules)
        source = _joined(['"""The team\'s tools, as plain functions."""', _imports(copy, body, is_lazy), body]) + "\n"
        waits = {each.name for each in ast.parse(body).body if isinstance(each, ast.AsyncFunctionDef)}
        todos = [_one_line(todo) for _, todos in blocks for todo in todos]
        return CopiedTools(source, self._names, waits & {*self._names.values()}, list(dict.fromkeys(todos)))

    def _add_tool(self, name: str) -> None:
        found, before = self._found[name], self._gatherer.copy
        self._gatherer.copy = before.fork()
        try:
            self._copy(name, found)
        except (CannotCopy, SyntaxError) as error:
            reason = str(error) if isinstance(error, CannotCopy) else "its code depends on the code around it"
            where = f". The original is at {' or '.join(each.place for each in found)}" if found else ""
            if self._owner(name) in before.pieces:  # another tool calls the original
                self._names[name] = signatures.python_name(name, {*before.owners, *signatures.RESERVED})
            before.owners[self._names[name]] = name  # so that no helper of that name is copied beside the stub
            self._gatherer.copy = before
            stub = signatures.stub(self._tools[name], self._names[name])
            self._stubs.append((stub, f"Write the tool {name}: {reason}{where}"))

    def _copy(self, name: str, found: list[Statement]) -> None:
        if not found:
            raise CannotCopy("the app's own code has no function for it, so it may be a library's or an MCP server's")
        if len(found) > 1:
            raise CannotCopy("several definitions have its name")
        if not isinstance((original := found[0]).node, Function):
            raise CannotCopy("it is not made from a plain function of the app")
        source = self._gatherer.source_of(original)
        can_drop = not self._finder.is_called(original)
        source = signatures.as_offered(source, self._tools[name], self._names[name], can_drop)
        statement = self._owner(name) or replace(original)  # under a new name, it stands beside the original
        own_name = original.node.name if original.node.name == self._names[name] else ""
        self._copied[statement] = self._gatherer.linked(statement, source, own_name)
        for missing in self._finder.left_behind(original):
            self._gatherer.copy.note(statement, f"The tool {name} is copied from {original.place} without {missing}")

    def _add_environment(self, tools: set[Statement]) -> set[Statement]:
        """Adds the statements that set the variables which the copy reads. Gives them, with all that they need."""
        code = "\n".join((self._gatherer.copy.pieces | self._copied).values())
        if not re.search(r"\b(environ|getenv|BaseSettings)\b", code):
            return set()
        added: dict[str, Statement] = {}
        for each in self._app.statements:
            node, text = each.node, ""
            if isinstance(node, ast.Expr | ast.Assign) and syntax.callee(node.value)[-1:] == ["load_dotenv"]:
                text = ast.unparse(node.value).removeprefix("dotenv.")
            elif isinstance(node, ast.Expr | ast.Assign) and not each.parents:
                found = re.match(r"(os\.)?environ(\[|\.setdefault\()'(\w+)'", line := ast.unparse(node))
                if found and found[3] in code and not Credentials().remove(line)[1]:
                    text = line
            is_copied = any(other.node in each.parents for other in (*self._gatherer.copy.pieces, *self._copied))
            if text and text not in added and not is_copied and self._gatherer.try_to_add(each, tools):
                added[text] = each
        alone = Gatherer(self._app, {})
        for each in added.values():
            alone.add(each)
        return set(alone.copy.pieces)


def _in_import_order(modules: list[Module], uses: Iterable[tuple[Module, Module]]) -> dict[Module, int]:
    """Each module's number. It comes after those that it uses."""
    seen: set[Module] = set()
    numbers: dict[Module, int] = {}

    def visit(module: Module) -> None:
        if module not in seen:
            seen.add(module)
            for user, used in uses:
                if user is module:
                    visit(used)
            numbers[module] = len(numbers)

    for module in modules:
        visit(module)
    return numbers


def _has_lazy_annotations(module: Module) -> bool:
    return any(getattr(each.node, "module", "") == "__future__" for each in module.bindings.get("annotations", ()))


def _one_line(todo: str) -> str:
    return "".join(each if each.isprintable() else " " for each in hide(todo)) + "."


def _commented(source: str, todos: Iterable[str]) -> str:
    lines = (line for todo in todos for line in textwrap.wrap(f"TODO: {_one_line(todo)}", WIDTH - 2))
    return "".join(f"# {line}\n" for line in lines) + source


def _joined(blocks: list[str]) -> str:
    """With two blank lines around a function or a class, and one elsewhere."""
    text, after_definition = "", False
    for block in filter(None, blocks):
        nodes = ast.parse(block).body
        if text:
            text += "\n\n\n" if after_definition or isinstance(nodes[0], Function | ast.ClassDef) else "\n\n"
        text += block
        after_definition = isinstance(nodes[-1], Function | ast.ClassDef)
    return text


def _imports(copy: Copy, body: str, is_lazy: bool) -> str:
    """Grouped and sorted as isort does it."""
    tree = ast.parse(body)
    nodes: list[Import] = list(copy.imports.values())
    bound = {name for node in (*nodes, *tree.body) for name in syntax.bound_by(node)}
    unbound = syntax.globals_and_locals(body)[0] - bound
    nodes += [ast.ImportFrom("typing", [ast.alias(name)], 0) for name in signatures.TYPING_NAMES if name in unbound]
    if "os" in unbound:
        nodes.append(ast.Import([ast.alias("os")]))
    if is_lazy:
        nodes.append(ast.ImportFrom("__future__", [ast.alias("annotations")], 0))
    names: dict[tuple[int, bool, str], set[str]] = {}
    for node in nodes:
        alias, is_from = ast.unparse(node.names[0]), isinstance(node, ast.ImportFrom)
        module = getattr(node, "module", alias)
        is_standard = re.split(r"[. ]", module)[0] in sys.stdlib_module_names
        group = 1 if is_standard else 2
        if module == "__future__":
            group = 0
        names.setdefault((group, is_from, module), set()).add(alias)
    groups = ["", "", ""]
    for (group, is_from, module), aliases in sorted(names.items()):
        ordered = sorted(aliases, key=lambda name: (not name.isupper(), name[0].islower(), name))
        line = from_import(module, ordered) if is_from else f"import {module}"
        groups[group] += line + "\n"
    return "\n".join(filter(None, groups)).strip()
