"""Reads the source of the app's conditions. Tries cannot tell that a test is more than they have shown of it."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from rolecall._internal.runtime.own_code import Site
from rolecall._internal.search.describe.tidying import is_tidying
from rolecall._internal.search.engine.corpus import Corpus
from rolecall._internal.search.engine.plan import InputPoint
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.rewrite import called_name

# What a port's tests are made of, and what only gets at a reply.
_CALLS = frozenset({"startswith", "endswith", "search", "match", "fullmatch", "get", "loads", "model_validate_json"})
_CALLS |= {"to_text", "text", "dict", "model_dump"}
_CALLS |= {"len", "bool", "str", "int", "float", "isinstance", "hasattr", "getattr", "all", "any", "range"}
_OUTSIDE = frozenset({"os", "sys", "random", "time", "datetime"})  # a test of these does not depend on the replies
_STARTS = ("run", "run_sync", "run_stream", "kickoff", "kickoff_async", "invoke", "create", "call")
_TAKES_A_TEST = ("Termination", "conditional_edges", "add_edge", "Case")


class Unexplained(NamedTuple):
    site: Site
    source: str
    after: InputPoint | None  # the answer after which it was first tested
    function: ast.AST  # or the module, that it is in


class Conditions:
    def __init__(self, corpus: Corpus, tries: list[Try]) -> None:
        self._code, self._tries = corpus.code, tries
        self._asking = {site[:2] for question in corpus.questions.values() for site in question.callers}

    @cached_property
    def unexplained(self) -> list[Unexplained]:
        """Those that are more than a test for a word or a number, in the order of the source."""
        found: dict[ast.AST, Unexplained] = {}
        for test, site, after in (*self._tested(), *self._handed_over(), *self._acceptances()):
            if test not in found and not (self._is_of_settings(test) or self._is_plain(test, set())):
                found[test] = Unexplained(site, self._with_constants(test), after, self._code.scope(test))
        inner = {node for test in found for node in ast.walk(test) if node is not test}
        return sorted((each for node, each in found.items() if node not in inner), key=lambda each: each.site)

    def _with_constants(self, test: ast.expr) -> str:
        """Its source, with the number for each name in capitals that stands for one."""

        def number(name: re.Match[str]) -> str:
            value = getattr(self._code.variables.get(name[0]), "value", None)
            return str(value) if isinstance(value, int | float) else name[0]

        return re.sub(r"\b[A-Z][A-Z_\d]+\b", number, ast.unparse(test))

    def acceptance(self) -> tuple[ast.expr, Site] | None:
        """What the app's `accepted` is set to, where that is a test."""
        return next(((test, site) for test, site, _ in self._acceptances()), None)

    def _tested(self) -> Iterator[tuple[ast.expr, Site, InputPoint]]:
        """Once the team is done, a test counts only if it may start more work."""
        for trace in (each.trace for each in self._tries):
            answers = trace.model_replies
            for place, condition in trace.conditions.items():
                if (after := next((one.point for one in answers[::-1] if one.at < condition.at), None)) is None:
                    continue
                is_between = condition.is_in_team or condition.at <= answers[-1].at
                for test, site in self._tests.get(place, ()):
                    around = self._code.parent(test)
                    if is_between or (isinstance(around, ast.If | ast.While) and self._may_ask(around)):
                        yield test, site, after

    @cached_property
    def _tests(self) -> dict[tuple[str, int], list[tuple[ast.expr, Site]]]:
        """Each whole condition, by the line under which a try knows it."""
        found: dict[tuple[str, int], list[tuple[ast.expr, Site]]] = {}
        branches: list[tuple[ast.If | ast.IfExp | ast.While, Site]] = self._code.nodes(ast.If, ast.IfExp, ast.While)
        for node, site in branches:
            found.setdefault((site.file, node.test.lineno), []).append((node.test, site))
        for comparison, site in self._code.nodes(ast.Compare):
            test: ast.expr = comparison
            while isinstance(around := self._code.parent(test), ast.BoolOp | ast.UnaryOp):
                test = around
            found.setdefault(site[:2], []).append((test, site))
        return found

    def _handed_over(self) -> Iterator[tuple[ast.expr, Site, None]]:
        """The functions with which a framework decides. One may have no comparison in it."""
        for call, site in self._code.calls:
            given = [keyword.value for keyword in call.keywords if keyword.arg in ("condition", "is_termination_msg")]
            if called_name(call).endswith(_TAKES_A_TEST):
                given = [*call.args, *(keyword.value for keyword in call.keywords)]
            for each in given:
                if isinstance(each, ast.Lambda):
                    yield each.body, self._code.site(site.file, each), None
                elif isinstance(each, ast.Name) and not self._asks(each.id):
                    yield from ((test, place, None) for test, place in self._returned(each.id))

    def _acceptances(self) -> Iterator[tuple[ast.expr, Site, None]]:
        for node, site in self._code.nodes(ast.Assign):
            names = {getattr(each, "attr", None) or getattr(each, "id", None) for each in node.targets}
            if "accepted" in names and not isinstance(node.value, ast.Constant):
                yield node.value, site, None

    def _returned(self, function: str) -> list[tuple[ast.expr, Site]]:
        if function not in self._code.functions:
            return []
        node, site = self._code.functions[function]
        values = (each.value for each in ast.walk(node) if isinstance(each, ast.Return) and each.value)
        return [(value, self._code.site(site.file, value)) for value in values]

    def _asks(self, function: str) -> bool:
        if function not in self._code.functions:
            return False
        node, site = self._code.functions[function]
        return any(file == site.file and node.lineno <= line <= (node.end_lineno or 0) for file, line in self._asking)

    def _is_of_settings(self, test: ast.AST) -> bool:
        """A function that is given nothing and asks nobody, as one that builds a client, has no reply to test."""
        scope = self._code.scope(test)
        return isinstance(scope, ast.FunctionDef) and not (ast.unparse(scope.args) or self._asks(scope.name))

    def _may_ask(self, statement: ast.AST) -> bool:
        calls = (called_name(node) for node in ast.walk(statement) if isinstance(node, ast.Call))
        return any(self._asks(name) or name.endswith(_STARTS) for name in calls)

    def _is_plain(self, node: ast.AST, followed: set[ast.AST]) -> bool:
        if node in followed or isinstance(node, ast.Await):
            return True
        followed.add(node)
        parts: list[ast.AST] = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call):
            name = called_name(node)
            if self._is_request(node):
                return True
            if returned := self._returned(name):
                parts += [value for value, _ in returned]
            elif not (name in _CALLS or is_tidying(node)):
                return False
        elif isinstance(node, ast.Name):
            if node.id in _OUTSIDE:
                return False
            parts += self._values_of(node)
        elif isinstance(node, ast.Slice) or (
            isinstance(node, ast.BinOp) and not isinstance(node.op, ast.Add | ast.Sub)
        ):
            return False
        return all(self._is_plain(part, followed) for part in parts)

    def _is_request(self, call: ast.Call) -> bool:
        """A call that asks a model. Of those on the line that does, it is one that takes no other's result."""
        name, lines = called_name(call), range(call.lineno, (call.end_lineno or 0) + 1)
        if self._asks(name):
            return True
        if name in _CALLS or is_tidying(call) or not any(line in lines for _, line in self._asking):
            return False
        inner = [node for each in (*call.args, call.func) for node in ast.walk(each)]
        calls = [called_name(node) for node in inner if isinstance(node, ast.Call)]
        is_asking = any(each.endswith(_STARTS) or self._asks(each) for each in calls)
        return not (is_asking or any(isinstance(node, ast.Await) for node in inner))

    def _values_of(self, name: ast.Name) -> list[ast.AST]:
        """What a function's variable is given. One that only holds an object has no part in the test."""
        scope, around = self._code.scope(name), self._code.parent(name)
        if isinstance(around, ast.Subscript | ast.Attribute) and not isinstance(self._code.parent(around), ast.Call):
            return []
        assignments = (node for node in ast.walk(scope) if isinstance(node, ast.Assign))
        return [
            node.value for node in assignments if any(getattr(each, "id", None) == name.id for each in node.targets)
        ]
