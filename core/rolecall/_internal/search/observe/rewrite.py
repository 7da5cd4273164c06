"""Rewrites the app's own code as it is compiled, so that it reports what it compares, runs and stores.

It does the same as before.
"""

import ast
import builtins
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any
from weakref import WeakKeyDictionary

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runtime import own_code
from rolecall._internal.search.lexicon import HISTORY_NAME, STORING_NAME

_TRACER = "__rolecall__"  # among the builtins
_OPERATORS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_OPERATORS |= {ast.In: "in", ast.NotIn: "not in"}

WORD_METHODS = frozenset({"startswith", "endswith", "find", "rfind", "index", "count"})
SEPARATOR_METHODS = frozenset({"split", "rsplit", "partition", "rpartition"})
PATTERN_METHODS = frozenset({"search", "match", "fullmatch", "findall", "finditer"})
JSON_PARSERS = frozenset({"loads", "literal_eval", "model_validate_json", "parse_raw"})
NUMBER_PARSERS = frozenset({"int", "float"})
_TRACED_CALLS = WORD_METHODS | SEPARATOR_METHODS | PATTERN_METHODS | JSON_PARSERS | NUMBER_PARSERS | {"get"}
PYTHON_RUNNERS = frozenset({"eval", "exec"})
SQL_RUNNERS = frozenset({"execute", "executemany", "executescript", "exec_driver_sql", "read_sql", "read_sql_query"})
_WRAPPERS = frozenset({"compile", "text", "SQL"})  # Python's, SQLAlchemy's and psycopg's

_compiled_trees = WeakKeyDictionary[ast.AST, CodeType]()  # a tree is rewritten in place, so only once


def install(patches: Patches, tracer: object, files: dict[str, str | None]) -> None:
    """`files` gets each file of the app's that is compiled."""

    get_library_code = SourceFileLoader.get_code

    def compile_traced(source: str | bytes | ast.AST, file: str, flags: int) -> CodeType:
        is_on_disk = not isinstance(source, str) or file.endswith(".py")
        files[file] = None if is_on_disk else str(source)
        if isinstance(source, ast.AST):
            if source not in _compiled_trees:
                _compiled_trees[source] = _compiled(source, file, flags)
            return _compiled_trees[source]
        return _compiled_text(source, file, flags)

    def get_code(loader: Any, name: str) -> Any:
        if own_code.is_own(path := loader.path):  # never from Python's cache, nor into it
            return compile_traced(loader.get_data(path), path, 0)
        return get_library_code(loader, name)

    setattr(builtins, _TRACER, tracer)  # it stays, for what is left of the app
    patches.set(SourceFileLoader, "get_code", get_code)
    patches.set(own_code, "compiler", compile_traced)


@lru_cache(maxsize=4096)
def _compiled_text(source: str | bytes, file: str, flags: int) -> CodeType:
    return _compiled(ast.parse(source, file), file, flags)


def _compiled(tree: Any, file: str, flags: int) -> CodeType:
    tree = ast.fix_missing_locations(_Rewriter(file).visit(tree))
    return compile(tree, file, "exec", flags, dont_inherit=True)  # type: ignore[no-any-return]


def called_name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def statement_of(call: ast.Call) -> tuple[str, ast.Call] | None:
    """Whether it runs `python` or `sql`, and the call whose first argument is that code."""
    name = called_name(call)
    if not call.args or isinstance(first := call.args[0], ast.Starred):
        return None
    is_python = name in PYTHON_RUNNERS and isinstance(call.func, ast.Name)
    if not (is_python or name in SQL_RUNNERS):
        return None
    if isinstance(first, ast.Call) and called_name(first) in _WRAPPERS and first.args:
        call = first
    return "python" if is_python else "sql", call


def _stores_history(call: ast.Call) -> bool:
    is_storing = isinstance(call.func, ast.Attribute | ast.Name) and STORING_NAME.search(called_name(call))
    return bool(is_storing and HISTORY_NAME.search(ast.unparse(call.func)))


def _is_literal(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) or (
        isinstance(node, ast.Tuple | ast.List | ast.Set) and all(map(_is_literal, node.elts))
    )


class _Rewriter(ast.NodeTransformer):
    def __init__(self, file: str) -> None:
        self._file = file
        self._keys: dict[str, dict[str, None]] = {}  # those that the function at hand reads from each variable

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Module) -> Any:
        around, self._keys = self._keys, {}
        for each in ast.walk(node):
            if (
                isinstance(each, ast.Subscript)
                and isinstance(each.value, ast.Name)
                and isinstance(key := getattr(each.slice, "value", None), str)
            ):
                self._keys.setdefault(each.value.id, {})[key] = None
        self.generic_visit(node)
        self._keys = around
        return node

    visit_AsyncFunctionDef = visit_Module = visit_FunctionDef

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
        literal = None
        if _is_literal(node.left):
            literal = "left"
        elif _is_literal(right):
            literal = "right"
        return self._report("compare", node, name, node.left, right, literal)

    def visit_Call(self, node: ast.Call) -> Any:
        name, statement = called_name(node), statement_of(node)
        store = ast.unparse(node.func) if _stores_history(node) else None
        self.generic_visit(node)
        if statement:
            kind, call = statement
            call.args[0] = self._report("passed", node, kind, name, call.args[0])
            if kind == "sql":
                node.func = self._report("callee", node, node.func)
        elif store:
            node.func = self._report("callee", node, node.func)
            node.args = [self._stored(node, store, each) for each in node.args]
            for keyword in node.keywords:
                keyword.value = self._stored(node, store, keyword.value)
        elif node.args and name in _TRACED_CALLS:
            node.func = self._report("function", node, name, node.func)
        return node

    def _stored(self, node: ast.Call, store: str, value: ast.expr) -> ast.expr:
        return value if isinstance(value, ast.Starred) else self._report("stored", node, store, value)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        is_key = not isinstance(node.slice, ast.Slice | ast.Tuple | ast.Starred)
        if not (is_key and isinstance(node.ctx, ast.Load)):
            return node
        others = tuple(self._keys.get(getattr(node.value, "id", ""), ()))
        return self._report("item", node, node.value, node.slice, others)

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
