"""Reads a tool's own function for where it runs an argument as code. A try does not execute it, so cannot see that."""

import ast
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from rolecall._internal.names import fold
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.search.engine.app_code import AppCode, Function
from rolecall._internal.search.observe.rewrite import called_name, statement_of

# These give the text back with its quotes and semicolons.
_KEEP_TEXT = {
    "strip",
    "lstrip",
    "rstrip",
    "lower",
    "upper",
    "format",
    "join",
    "str",
    "dedent",
    "removeprefix",
    "removesuffix",
}
_START_PROGRAMS = {"run", "call", "check_call", "check_output", "Popen"}
_START_SHELLS = {"system", "popen", "getoutput", "getstatusoutput", "create_subprocess_shell"}
_VALIDATE = {"fullmatch", "match", "all", "issubset", "isalnum", "isdigit", "isidentifier", "parse"}


class ArgumentRun(NamedTuple):
    kind: str  # `shell`, `python` or `sql`
    parameter: str
    site: Site
    is_whole_statement: bool  # of SQL


@lru_cache(maxsize=256)
def runs_of_arguments(code: AppCode, tool: str) -> list[ArgumentRun]:
    if (found := _function_of(code, tool)) is None:
        return []
    function, site = found
    texts = {each.arg: each.arg for each in (*function.args.args, *function.args.kwonlyargs) if _is_text(each)}
    steps = (node for node in ast.walk(function) if isinstance(node, ast.Assign | ast.AugAssign | ast.Call))
    nodes = sorted(steps, key=lambda node: (node.lineno, node.col_offset))
    whole, written, runs = set(texts), None, []
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AugAssign) and isinstance(target := _target(node), ast.Name):
            if parameter := _parameter_in(node.value, texts):
                texts[target.id] = parameter
            elif isinstance(node, ast.Assign):
                texts.pop(target.id, None)
            if isinstance(node, ast.AugAssign) or not _is_whole(node.value, whole):
                whole.discard(target.id)
            else:
                whole.add(target.id)
        elif isinstance(node, ast.Call):
            if called_name(node) in _VALIDATE and any(getattr(each, "id", None) in texts for each in ast.walk(node)):
                return []
            if called_name(node) in ("write", "write_text") and node.args:
                written = written or _parameter_in(node.args[0], texts)
            for kind, value in _code_in(node):
                parameter = _parameter_in(value, texts) if value else written
                if parameter:
                    is_whole = kind == "sql" and value is not None and _is_whole(value, whole)
                    if is_whole and called_name(node) in code.functions:  # such as an agent's own `execute`
                        continue
                    runs.append(ArgumentRun(kind, parameter, code.site(site.file, node), is_whole))
    return runs[:1]


def _function_of(code: AppCode, tool: str) -> tuple[Function, Site] | None:
    """By its own name, the name that its decorator is given, or that of the class whose `_run` it is."""
    for function, site in code.all_functions:
        around = code.parent(function)
        named = [
            *function.decorator_list,
            *(around.body if isinstance(around, ast.ClassDef) and function.name == "_run" else []),
        ]
        parts = (part for each in named if not isinstance(each, ast.FunctionDef) for part in ast.walk(each))
        names = [function.name, *(part.value for part in parts if isinstance(part, ast.Constant))]
        if any(isinstance(name, str) and fold(name) == fold(tool) for name in names):
            return function, site
    return None


def _is_text(parameter: ast.arg) -> bool:
    annotation = ast.unparse(parameter.annotation) if parameter.annotation else "str"
    return parameter.arg != "self" and "str" in annotation.partition("'")[0]


def _target(node: ast.Assign | ast.AugAssign) -> ast.expr:
    return node.targets[0] if isinstance(node, ast.Assign) else node.target


def _parameter_in(value: ast.AST, texts: dict[str, str]) -> str | None:
    """The parameter whose text is in the value as it came."""
    if isinstance(value, ast.Name):
        return texts.get(value.id)
    if isinstance(value, ast.Call) and called_name(value) not in _KEEP_TEXT:
        return None
    if isinstance(value, ast.Subscript) or (isinstance(value, ast.FormattedValue) and value.conversion == ord("r")):
        return None
    if type(value).__name__ == "TemplateStr":  # a t-string keeps its values apart from its text
        return None
    return next(filter(None, (_parameter_in(child, texts) for child in ast.iter_child_nodes(value))), None)


def _is_whole(value: ast.expr, whole: set[str]) -> bool:
    if isinstance(value, ast.Call) and isinstance(value.func, ast.Attribute):
        return _is_whole(value.func.value, whole)
    return isinstance(value, ast.Name) and value.id in whole


def _code_in(call: ast.Call) -> Iterator[tuple[str, ast.expr | None]]:
    """What the call runs, and as what. None stands for a file."""
    name, first = called_name(call), call.args[0] if call.args else None
    has_shell = any(each.arg == "shell" and getattr(each.value, "value", False) for each in call.keywords)
    if statement := statement_of(call):
        yield statement[0], statement[1].args[0]
    elif first and (name in _START_SHELLS or (name in _START_PROGRAMS and has_shell)):
        yield "shell", first
    elif name in _START_PROGRAMS and isinstance(first, ast.List) and len(first.elts) > 1:
        program, words = ast.unparse(first.elts[0]), [getattr(each, "value", None) for each in first.elts]
        code = first.elts[words.index("-c") + 1] if "-c" in words[:-1] else None
        if "python" in program or "sys.executable" in program:
            yield "python", code
        elif program.endswith("sh'"):
            yield "shell", code
