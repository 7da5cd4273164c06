"""A selector's tests of a reply, as a Python expression."""

import re
from typing import Any

from rolecall._internal.contract.model import SelectorSpec
from rolecall._internal.contract.turn_reply import data_path
from rolecall._internal.scaffold.code import literal, pattern_literal
from rolecall._internal.scaffold.models import Model

_SIGNS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}


class Unwritable(ValueError):
    """Its text names the part that has no counterpart in an app."""


def expression(spec: SelectorSpec, text: str, reply: str, model: Model | None) -> str:
    """`text` and `reply` stand for what was said, and for that as a model. It is empty if nothing is tested."""
    tests = []
    if spec.contains:
        tests.append(_any([f"{literal(each)} in {text}" for each in spec.contains]))
    if spec.matches:
        tests.append(_any([f"re.search({_pattern(each)}, {text})" for each in spec.matches]))
    tests += [_where(path, wanted, text, reply, model) for path, wanted in (spec.where or {}).items()]
    if spec.unless and (inner := expression(spec.unless, text, reply, model)):
        tests.append(negated(inner))
    options = [expression(each, text, reply, model) for each in spec.any_of or ()]
    if options and all(options):
        tests.append(_any(options))
    return " and ".join(tests)


def negated(test: str) -> str:
    outside_text = re.sub(r'"(?:[^"\\]|\\.)*"' + r"|'(?:[^'\\]|\\.)*'", "''", test)
    if re.fullmatch(r"'' in [\w.\[\]()-]+", outside_text):
        return " not in ".join(test.rsplit(" in ", 1))
    if re.fullmatch(r"not re\.search\([^ ]+, [^ ]+\)", outside_text):
        return test.removeprefix("not ")
    if re.fullmatch(r"re\.search\([^ ]+, [^ ]+\)", outside_text):
        return f"not {test}"
    for sign, opposite in ((" is ", " is not "), (" == ", " != ")):
        if re.fullmatch(rf"[\w.\[\]-]+{sign}[^ ]+", outside_text):
            return test.replace(sign, opposite, 1)
    return f"not ({test})"


def _any(tests: list[str]) -> str:
    return tests[0] if len(tests) == 1 else f"({' or '.join(tests)})"


def _pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error:
        raise Unwritable(f"the pattern {pattern}, which Python's re does not take") from None
    return pattern_literal(pattern)


def _where(path: str, wanted: Any, text: str, reply: str, model: Model | None) -> str:
    value, guards, is_optional = text if path == "content" else reply, [], False
    for key in data_path(path) or ([] if path == "content" else [""]):
        if model is None or key not in model.fields:
            raise Unwritable(f"the path {path}")
        if is_optional:
            guards.append(f"{value} is not None")
        field = model.fields[key]
        value, is_optional = f"{value}.{field.name}", field.is_optional
        model = None if field.annotation.startswith("list") else field.inner
    tests = []
    for name, bound in wanted.items() if isinstance(wanted, dict) else [("in", wanted)]:
        options = bound if isinstance(bound, list) else [bound]
        if name != "in":
            if is_optional:
                guards.append(f"{value} is not None")
            tests.append(f"{value} {_SIGNS[name]} {literal(bound)}")
        elif len(options) != 1:
            tests.append(f"{value} in {literal(options)}")
        else:
            tests.append(f"{value} {'is' if isinstance(options[0], bool | None) else '=='} {literal(options[0])}")
    return " and ".join(dict.fromkeys([*guards, *tests]))
