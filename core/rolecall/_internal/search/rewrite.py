"""Rewrites the app's own code as it is compiled, so that it reports what it compares. It does the same as before."""

import ast
import builtins
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from typing import Any

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runtime import own_code

_TRACER = "__rolecall__"  # among the builtins
_OPERATORS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_OPERATORS |= {ast.In: "in", ast.NotIn: "not in"}

WORD_METHODS = frozenset({"startswith", "endswith", "find", "rfind", "index", "count"})
SEPARATOR_METHODS = frozenset({"split", "rsplit", "partition", "rpartition"})
PATTERN_METHODS = frozenset({"search", "match", "fullmatch", "findall", "finditer"})
JSON_PARSERS = frozenset({"loads", "literal_eval", "model_validate_json", "parse_raw"})
NUMBER_PARSERS = frozenset({"int", "float"})
_TRACED_CALLS = WORD_METHODS | SEPARATOR_METHODS | PATTERN_METHODS | JSON_PARSERS | NUMBER_PARSERS | {"get"}


def install(tracer: object, on_file: Callable[[ast.AST, str], None], patches: Patches) -> None:
    """`on_file` sees each tree as it was written."""

    def compile_traced(source: Any, file: str, flags: int) -> Any:
        tree: Any = source if isinstance(source, ast.AST) else ast.parse(source, file)
        on_file(tree, file)
        _rewrite(tree, file)
        return compile(tree, file, "exec", flags, dont_inherit=True)

    setattr(builtins, _TRACER, tracer)
    own_code.compiler = compile_traced
    get_code = SourceFileLoader.get_code

    def get_own_code(loader: Any, name: str) -> Any:
        if own_code.is_own(path := loader.get_filename(name)):  # never from a cache, nor into one
            return own_code.compile_own(loader.get_data(path), path)
        return get_code(loader, name)

    patches.set(SourceFileLoader, "get_code", get_own_code)


def _rewrite(tree: ast.AST, file: str) -> None:
    ast.fix_missing_locations(_Rewriter(file).visit(tree))


def _is_literal(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) or (
        isinstance(node, ast.Tuple | ast.List | ast.Set) and all(map(_is_literal, node.elts))
    )


class _Rewriter(ast.NodeTransformer):
    def __init__(self, file: str) -> None:
        self._file = file

    def _report(self, method: str, node: Any, *values: Any) -> ast.Call:
        """A call of the tracer's method, with the node's place first."""
        given: list[Any] = [(self._file, node.lineno), *values]
        arguments = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in given]
        function = ast.Attribute(ast.Name(_TRACER, ast.Load()), method, ast.Load())
        return ast.copy_location(ast.Call(function, arguments, []), node)

    def generic_visit(self, node: ast.AST) -> Any:
        """Annotations stay as they are, since libraries read them as text."""
        kept = {name: getattr(node, name) for name in ("annotation", "returns") if getattr(node, name, None)}
        vars(node).update(dict.fromkeys(kept))
        super().generic_visit(node)
        vars(node).update(kept)
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        if len(node.ops) > 1 or (name := _OPERATORS.get(type(node.ops[0]))) is None:
            return node
        right = node.comparators[0]
        literal = "left" if _is_literal(node.left) else "right" if _is_literal(right) else None
        return self._report("compare", node, name, node.left, right, literal)

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        if node.args and (name := getattr(node.func, "attr", None) or getattr(node.func, "id", None)) in _TRACED_CALLS:
            node.func = self._report("function", node, name, node.func)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        is_key = not isinstance(node.slice, ast.Slice | ast.Tuple | ast.Starred)
        if not (is_key and isinstance(node.ctx, ast.Load)):
            return node
        return self._report("item", node, node.value, node.slice)

    def visit_Match(self, node: ast.Match) -> Any:
        patterns = (each for case in node.cases for each in ast.walk(case.pattern) if isinstance(each, ast.MatchValue))
        words = tuple(each.value.value for each in patterns if isinstance(each.value, ast.Constant))
        self.generic_visit(node)
        node.subject = self._report("match", node, node.subject, words)
        return node

    def visit_If(self, node: ast.If | ast.IfExp) -> Any:
        self.generic_visit(node)
        node.test = self._report("branch", node.test, node.test)
        return node

    visit_IfExp = visit_If

    def visit_While(self, node: ast.While) -> Any:
        self.generic_visit(node)
        node.body.insert(0, ast.copy_location(ast.Expr(self._report("round", node)), node))
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> Any:
        self.generic_visit(node)
        node.body.insert(0, ast.copy_location(ast.Expr(self._report("caught", node)), node))
        return node

    def visit_Return(self, node: ast.Return) -> Any:
        value = node.value
        options = [value.body, value.orelse] if isinstance(value, ast.IfExp) else [value]
        has_label = any(isinstance(each, ast.Constant) and isinstance(each.value, str) for each in options)
        self.generic_visit(node)
        if has_label:
            node.value = self._report("returned", node, node.value)
        return node
