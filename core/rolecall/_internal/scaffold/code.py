"""Users' names and text, made safe for generated Python."""

import json
import keyword
import re
from typing import Any


def literal(value: Any) -> str:
    """JSON data as a Python literal, and nothing more."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if value.isprintable() else repr(value)
    return repr(json.loads(json.dumps(value)))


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
