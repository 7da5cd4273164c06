"""Users' names and text, made safe for generated Python."""

import ast
import json
import keyword
import re
from typing import Any

PYTHON_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}  # by JSON's


def literal(value: Any) -> str:
    """JSON data as a Python literal, and nothing more."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str):
        quote = "'" if value.count('"') > value.count("'") else '"'
        return quote + escaped(value).replace(quote, "\\" + quote) + quote
    return repr(json.loads(json.dumps(value)))


def escaped(text: str) -> str:
    """As it stands in a string literal, but for its quotes."""
    return "".join(each if each.isprintable() and each != "\\" else repr(each)[1:-1] for each in text)


def truth(expression: str) -> str:
    """It gives a bool, and may stand beside `and`."""
    node = ast.parse(expression, mode="eval").body
    return expression if isinstance(node, ast.Compare) else f"bool({expression})"


def pattern_literal(pattern: str) -> str:
    is_plain = pattern.isprintable() and '"' not in pattern and not pattern.endswith("\\")
    return f'r"{pattern}"' if is_plain else literal(pattern)


def identifier(name: str, taken: set[str]) -> str:
    """A new ASCII name that is as near to the given one as Python allows."""
    base = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:48]
    base = base if base[:1].isalpha() else f"n_{base}".rstrip("_")
    while keyword.iskeyword(base) or base in taken:
        base += "_"
    taken.add(base)
    return base


def class_name(name: str, taken: set[str]) -> str:
    base = identifier(name, set()).title().replace("_", "")
    while keyword.iskeyword(base) or base in taken:
        base += "Reply"
    taken.add(base)
    return base
