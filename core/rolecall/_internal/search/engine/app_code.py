"""The app's own source, for pointing at a line and for telling its texts from a library's."""

import ast
import linecache
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple, TypeVar

from rolecall._internal.files import text_or_nothing
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.runtime.team_map import TeamMap
from rolecall._internal.search.observe.rewrite import called_name

_Node = TypeVar("_Node", bound=ast.AST)
Function = ast.FunctionDef | ast.AsyncFunctionDef

# Beside the code, these hold prompts.
_PROMPT_FILES = ("*.yaml", "*.yml", "config/*.yaml", "config/*.yml", "prompts/*", "*prompt*.txt", "*prompt*.md")
_LONGEST_PROMPT_FILE = 1 << 18
_SHORTEST_TEXT = 12  # that is known again in a prompt


class Text(NamedTuple):
    """A string in the code, or a line of a file of prompts."""

    value: str
    site: Site
    node: ast.Constant | None = None

    def site_of(self, part: str) -> Site:
        """The line with that part, in a string of several lines."""
        if self.node is None:
            return self.site
        lines = range(self.node.lineno, (self.node.end_lineno or 0) + 1)
        return next((site for line in lines if part in (site := Site.at(self.site.file, line)).text), self.site)


class AppCode:
    def __init__(self, files: Mapping[str, str | None]) -> None:
        self._trees: dict[str, ast.AST] = {}
        self._lines: dict[str, list[str]] = {}
        for file, text in files.items():
            with suppress(OSError, SyntaxError, ValueError):
                source = decode_source(Path(file).read_bytes()) if text is None else text
                self._trees[file] = ast.parse(source)
                self._lines[file] = source.split("\n")

    @property
    def files(self) -> list[str]:
        return list(self._trees)

    def lines(self, file: str) -> list[str]:
        """Also of a file of prompts."""
        return self._lines.get(file) or [line.rstrip("\n") for line in linecache.getlines(file)]

    @cached_property
    def _nodes(self) -> list[tuple[str, ast.AST]]:
        return [(file, node) for file, tree in self._trees.items() for node in ast.walk(tree)]

    @cached_property
    def _parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for _, node in self._nodes for child in ast.iter_child_nodes(node)}

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def scope(self, node: ast.AST) -> ast.AST:
        """The function or the module that it is in."""
        while (around := self.parent(node)) and not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            node = around
        return node

    def nodes(self, *kinds: type[_Node]) -> list[tuple[_Node, Site]]:
        """In the order of the source."""
        found = [(node, self.site(file, node)) for file, node in self._nodes if isinstance(node, kinds)]
        order = {file: number for number, file in enumerate(self._trees)}
        return sorted(found, key=lambda pair: (order[pair[1].file], pair[1].line))

    def site(self, file: str, node: ast.AST) -> Site:
        method = getattr(node, "func", None)  # in a chain of calls, each is at the line of its own method
        line = method.end_lineno or 1 if isinstance(method, ast.Attribute) else getattr(node, "lineno", 1)
        return Site(file, line, "".join(self._lines[file][line - 1 : line]).strip())

    @cached_property
    def calls(self) -> list[tuple[ast.Call, Site]]:
        return self.nodes(ast.Call)

    @cached_property
    def all_functions(self) -> list[tuple[Function, Site]]:
        return [*self.nodes(ast.FunctionDef), *self.nodes(ast.AsyncFunctionDef)]

    @cached_property
    def functions(self) -> dict[str, tuple[Function, Site]]:
        return {node.name: (node, site) for node, site in self.all_functions}

    @cached_property
    def texts(self) -> list[Text]:
        """Without docstrings."""
        constants = (
            (node, site) for node, site in self.nodes(ast.Constant) if not isinstance(self.parent(node), ast.Expr)
        )
        in_code = [Text(node.value, site, node) for node, site in constants if isinstance(node.value, str)]
        return [*in_code, *self._texts_in_files()]

    @cached_property
    def literals(self) -> set[str]:
        return {text.value.strip() for text in self.texts}

    @cached_property
    def variables(self) -> dict[str, ast.expr]:
        """Each name that is assigned, with its last value."""
        found: dict[str, ast.expr] = {}
        assignments: list[tuple[ast.Assign | ast.AnnAssign, Site]] = [
            *self.nodes(ast.Assign),
            *self.nodes(ast.AnnAssign),
        ]
        for node, _ in assignments:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if node.value and (name := getattr(target, "id", None) or getattr(target, "attr", None)):
                    found[name] = node.value
        return found

    def _texts_in_files(self) -> Iterator[Text]:
        folders = dict.fromkeys(Path(os.path.dirname(file)) for file in self._trees)
        files = dict.fromkeys(
            file for folder in folders for pattern in _PROMPT_FILES for file in sorted(folder.glob(pattern))
        )
        for file in files:
            with suppress(OSError):
                if file.suffix != ".py" and file.stat().st_size < _LONGEST_PROMPT_FILE:
                    for number, line in enumerate(text_or_nothing(file).splitlines(), 1):
                        value = line.partition(": ")[2] if file.suffix in (".yaml", ".yml") and ": " in line else line
                        yield Text(value.strip(" \"'"), Site(str(file), number, line.strip()))

    def texts_in(self, prompt: str) -> list[Text]:
        """Those that it has, or whose beginning it has, the longest first."""
        starts = ((text, text.value.strip().partition("{")[0].partition("\n")[0]) for text in self.texts)
        found = [text for text, start in starts if len(start) >= _SHORTEST_TEXT and start in prompt]
        return sorted(found, key=lambda text: -len(text.value))

    def calls_with(self, value: str) -> list[tuple[ast.Call, Site]]:
        """Those that are given this string."""

        def has_it(call: ast.Call) -> bool:
            given = (*call.args, *(keyword.value for keyword in call.keywords))
            return any(isinstance(each, ast.Constant) and each.value == value for each in given)

        return [(call, site) for call, site in self.calls if has_it(call)]

    def site_of_name(self, name: str, near: Site | None) -> Site | None:
        """Where a field of that name is read, or else declared: the place that is nearest to the other."""
        read = [site for node, site in self.nodes(ast.Attribute) if node.attr == name]
        read += [text.site for text in self.texts if text.node and text.value == name]
        declared = [site for node, site in self.nodes(ast.Name) if node.id == name]
        return min(read or declared, key=lambda site: _distance(site, near), default=near)

    def function_at(self, site: Site) -> str | None:
        """The name of the innermost one."""
        in_file = (node for node, start in self.all_functions if start.file == site.file)
        around = [node for node in in_file if node.lineno <= site.line <= (node.end_lineno or 0)]
        return max(around, key=lambda node: node.lineno).name if around else None

    def statement_at(self, site: Site) -> ast.stmt | None:
        """The innermost one."""
        tree = self._trees.get(site.file)
        statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)] if tree else []
        around = [node for node in statements if node.lineno <= site.line <= (node.end_lineno or 0)]
        return max(around, key=lambda node: (node.lineno, node.col_offset), default=None)

    def team_site(self, team: TeamMap, started: Site | None) -> Site | None:
        """Where the team is made: the call of its class that is nearest to where its members are named."""
        makers = [(call, site) for call, site in self.calls if called_name(call).endswith(team.declared_with)]
        named = [site for name in team.members for _, site in self.calls_with(name)]
        if len(team.members) == 1 and not team.steps:
            agents = [(call, site) for call, site in self.calls if called_name(call).lower().endswith("agent")]
            makers = [*(each for each in agents if each[1] in named)] or agents or makers
        if len(makers) == 1:
            return makers[0][1]
        anchors = named or ([started] if started else [])
        distances = {
            site: sum(_distance(site, each) for each in anchors)
            for _, site in makers
            if any(each.file == site.file for each in anchors)
        }
        return min(distances, key=lambda site: distances[site], default=started)

    def route_site(self, step: str) -> Site | None:
        """Where the ways out of a step are declared."""
        leaving = [(call, site) for call, site in self.calls_with(step) if "edge" in called_name(call)]
        from_it = [(call, site) for call, site in leaving if call.args and getattr(call.args[0], "value", "") == step]
        conditional = [site for call, site in from_it if "conditional" in called_name(call)]
        function = [self.functions[step][1]] if step in self.functions else []
        return next(iter([*conditional, *(site for _, site in from_it), *function]), None)

    def route_exit(self, step: str) -> Site | None:
        """The first condition of the function that routes out of a step, or else where its ways are declared."""
        given = (
            getattr(each, "id", "")
            for call, site in self.calls_with(step)
            if site == self.route_site(step)
            for each in call.args
        )
        for function, site in (self.functions[name] for name in given if name in self.functions):
            if condition := next((node for node in ast.walk(function) if isinstance(node, ast.If | ast.IfExp)), None):
                return self.site(site.file, condition)
        return self.route_site(step)

    def loop_exit(self, site: Site) -> Site:
        """Of a `while True`, the first condition under which it is left. Any other `while` is its own exit."""
        loop = self.statement_at(site)
        if isinstance(loop, ast.While) and isinstance(loop.test, ast.Constant):
            for node in ast.walk(loop):
                if isinstance(node, ast.If) and isinstance(node.body[-1], ast.Break | ast.Return):
                    return self.site(site.file, node)
        return site


def _distance(site: Site, other: Site | None) -> int:
    return abs(site.line - other.line) if other and other.file == site.file else 100_000
