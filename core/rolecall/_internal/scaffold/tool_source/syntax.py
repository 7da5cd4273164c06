"""Reads and edits pieces of Python source, so that their comments and layout stay."""

import ast
import re
import symtable
from collections.abc import Iterable, Iterator
from contextlib import suppress

Function = ast.FunctionDef | ast.AsyncFunctionDef
Import = ast.Import | ast.ImportFrom
Edit = tuple[ast.expr | ast.stmt | ast.arg, str]


class CannotCopy(Exception):
    """The message says why, as a clause about the tool: "it uses self"."""


def dotted(node: ast.AST) -> list[str]:
    """The parts of `a.b.c`. Anything else has none."""
    if isinstance(node, ast.Attribute) and (start := dotted(node.value)):
        return [*start, node.attr]
    return [node.id] if isinstance(node, ast.Name) else []


def callee(node: ast.AST) -> list[str]:
    """Also of a decorator that has no brackets."""
    return callee(node.func) if isinstance(node, ast.Call) else dotted(node)


def text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def parameters_of(function: Function) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


def names_in(*nodes: ast.AST) -> set[str]:
    return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}


def in_scope(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but it enters no function, class or comprehension."""
    yield node
    if not isinstance(node, Function | ast.ClassDef | ast.Lambda | ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from in_scope(child)


def bound_by(statement: ast.AST) -> set[str]:
    names = set()
    for node in in_scope(statement):
        if isinstance(node, Function | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def globals_and_locals(source: str) -> tuple[set[str], set[str]]:
    """The global names that it uses, and the names that are local somewhere in it."""
    top = symtable.symtable(source, "<tool>", "exec")
    used = {each.get_name() for each in top.get_symbols() if each.is_referenced()}
    local: set[str] = set()
    tables = top.get_children()
    for table in tables:
        tables += table.get_children()
        for each in table.get_symbols():
            (used if each.is_global() else local).add(each.get_name())
    return used, local


def quoted_types(tree: ast.AST) -> set[str]:
    """The names in annotations that are written as strings."""
    names = set()
    pending = [getattr(node, field, None) for node in ast.walk(tree) for field in ("annotation", "returns")]
    for node in pending:
        if text := text_of(node):
            with suppress(SyntaxError, ValueError):
                names |= names_in(ast.parse(text, mode="eval"))
        elif isinstance(node, ast.Subscript) and dotted(node.value)[-1:] == ["Annotated"]:
            pending += getattr(node.slice, "elts", [])[:1]
        elif node and not (isinstance(node, ast.Subscript) and dotted(node.value)[-1:] == ["Literal"]):
            pending += ast.iter_child_nodes(node)
    return names


def edited(source: str, edits: Iterable[Edit]) -> str:
    """Each node gives way to its text. A statement with no text goes with its line, and a decorator with its `@`."""
    raw = source.encode()
    starts = [0, *(found.end() for found in re.finditer(b"\n", raw))]
    for node, text in sorted(edits, key=lambda edit: (edit[0].lineno, edit[0].col_offset), reverse=True):
        assert node.end_lineno and node.end_col_offset is not None
        before = raw[: starts[node.lineno - 1] + node.col_offset]
        after = raw[starts[node.end_lineno - 1] + node.end_col_offset :]
        if not text:
            before, after = before.rstrip(b" \t@"), re.sub(rb"\A[ \t]*(#.*)?\n", b"", after)
        raw = before + text.encode() + after
    return raw.decode()


def segment(lines: list[str], node: ast.stmt) -> str:
    """A statement without its indentation, with its decorators and the comments above and beside it."""
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    indent = lines[node.lineno - 1].encode()[: node.col_offset].decode()
    rest = lines[(node.end_lineno or first) - 1].encode()[node.end_col_offset :].decode()
    if indent.strip() or rest.strip()[:1] not in ("", "#"):  # it shares a line with another
        return ast.unparse(node)
    while first > 1 and re.match(rf"{indent}#(?!!| %%|.*coding[:=]|.*(\"\"\"|'''))", lines[first - 2]):
        first -= 1
    docstring = node.body[0].value if isinstance(node, Function) and isinstance(node.body[0], ast.Expr) else None
    strings = [each for each in ast.walk(node) if isinstance(each, ast.JoinedStr) or text_of(each)]
    in_strings = {
        number
        for each in strings
        if isinstance(each, ast.expr) and not (each is docstring and text_of(each))
        for number in range(each.lineno + 1, (each.end_lineno or 0) + 1)
    }
    numbered = enumerate(lines[first - 1 : node.end_lineno], first)
    return "\n".join(line if number in in_strings else line.removeprefix(indent) for number, line in numbered)
