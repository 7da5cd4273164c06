"""How the app tidies a reply before it tests it, as in `.strip("*. ").upper()`. That is copied from its source."""

import ast
import json

from rolecall._internal.runtime.own_code import Site
from rolecall._internal.search.engine.app_code import AppCode
from rolecall._internal.search.observe.rewrite import called_name

_METHODS = frozenset(
    {"strip", "lstrip", "rstrip", "lower", "upper", "casefold", "replace", "removeprefix", "removesuffix"}
)
_MOST_DEPTH = 12


def is_tidying(node: ast.AST) -> bool:
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _METHODS):
        return False
    return not node.keywords and all(isinstance(getattr(each, "value", None), str) for each in node.args)


def tidyings(code: AppCode, sites: list[Site]) -> list[str]:
    """Those on the lines with the tests come first. Another may be done before the reply is put into a state."""
    places = {site[:2] for site in sites}
    operands = [
        each for node, site in code.nodes(ast.Compare) if site[:2] in places for each in (node.left, *node.comparators)
    ]
    receivers = [
        call.func.value for call, site in code.calls if site[:2] in places and isinstance(call.func, ast.Attribute)
    ]
    own = [_calls_on(each, code, 0) for each in (*operands, *receivers) if not isinstance(each, ast.Constant)]
    whole = (call for call, _ in code.calls if is_tidying(call) and not isinstance(code.parent(call), ast.Attribute))
    return list(dict.fromkeys([*sorted(own, key=len, reverse=True), "", *(_calls_on(each, code, 0) for each in whole)]))


def _calls_on(node: ast.AST, code: AppCode, depth: int) -> str:
    """As code, through the variables and the functions of the app's that the text has come by."""
    if depth > _MOST_DEPTH:
        return ""
    if isinstance(node, ast.Name):
        assignments = (each for each in ast.walk(code.scope(node)) if isinstance(each, ast.Assign))
        earlier = [
            each
            for each in assignments
            if (each.end_lineno or 0) < node.lineno and getattr(each.targets[0], "id", "") == node.id
        ]
        return _calls_on(max(earlier, key=lambda each: each.lineno).value, code, depth + 1) if earlier else ""
    if not isinstance(node, ast.Call):
        return ""
    if is_tidying(node) and isinstance(node.func, ast.Attribute):
        arguments = ", ".join(json.dumps(ast.literal_eval(each), ensure_ascii=False) for each in node.args)
        return f"{_calls_on(node.func.value, code, depth + 1)}.{node.func.attr}({arguments})"
    if len(node.args) == 1 and called_name(node) in code.functions:
        last = code.functions[called_name(node)][0].body[-1]
        returned = _calls_on(last.value, code, depth + 1) if isinstance(last, ast.Return) and last.value else ""
        return _calls_on(node.args[0], code, depth + 1) + returned
    return ""
