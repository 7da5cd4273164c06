"""The texts in what a team is started with."""

from collections.abc import Iterator, Mapping
from enum import Enum
from itertools import islice
from typing import Any

from rolecall._internal.values import clean

_MOST_TEXTS = 200  # the last are kept, since a conversation ends with its newest messages
_LONGEST_TEXT = 20_000
_MOST_VALUES = 10_000  # that are looked at
_DEEPEST = 12
_ROLES = ("user", "human", "assistant", "ai", "system", "developer")


def texts_in(given: Any) -> tuple[str, ...]:
    """Its string leaves, each once. Of a message, only what it says."""
    leaves = (each for each in islice(_values(given, 0), _MOST_VALUES) if isinstance(each, str))
    texts = dict.fromkeys(clean(each[:_LONGEST_TEXT]) for each in leaves if each.strip() and not isinstance(each, Enum))
    return tuple(texts)[-_MOST_TEXTS:]


def fields_of(value: Any) -> Mapping[Any, Any]:
    """Of a mapping, a pydantic model or a dataclass. Anything else has none."""
    if isinstance(value, Mapping):
        return value
    names = getattr(type(value), "__pydantic_fields__", None) or getattr(type(value), "__dataclass_fields__", ())
    return {name: getattr(value, name, None) for name in names if name not in ("id", "type")}


def _values(value: Any, depth: int) -> Iterator[Any]:
    yield value
    if depth < _DEEPEST and not isinstance(value, str):
        for part in _parts(value):
            yield from _values(part, depth + 1)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        is_message = len(value) == 2 and isinstance(value[0], str) and value[0] in _ROLES
        return _said(value[1]) if is_message else list(value[:_MOST_VALUES])
    fields = fields_of(value)
    if "content" in fields and _is_message(value, fields):
        return _said(fields["content"])
    if not fields and isinstance(text := getattr(value, "text", None), str):
        return [text]
    return list(islice(fields.values(), _MOST_VALUES))


def _is_message(value: Any, fields: Mapping[Any, Any]) -> bool:
    if any(kind.__name__.endswith("Message") for kind in type(value).__mro__):
        return True
    role = fields.get("role") or fields.get("type")
    return isinstance(role, str) and role in (*_ROLES, "tool")


def _said(content: Any) -> list[Any]:
    """A message's content may be blocks, of which some are text."""
    blocks = content if isinstance(content, list) else [content]
    return [each.get("text") if isinstance(each, Mapping) and "type" in each else each for each in blocks]
