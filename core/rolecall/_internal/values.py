"""Makes an app's values safe to keep. pydantic writes NaN and deep nesting that it cannot read back."""

import ast
import json
import math
import re
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any

MAX_DEPTH = 190  # pydantic reads 200 levels, and a Run adds a few of its own


def clean(text: str) -> str:
    """The text without lone surrogates, which no encoder and no pattern accepts."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def plain(value: Any, _within: tuple[int, ...] = ()) -> Any:
    """A copy of any value as JSON data. What JSON cannot hold becomes text."""
    if isinstance(value, Enum):
        return plain(value.value, _within)
    if isinstance(value, str):
        return clean(str(value))
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if id(value) in _within or len(_within) >= MAX_DEPTH:
        return "(nested too deeply)"
    within = (*_within, id(value))
    if isinstance(value, Mapping):
        return {clean(str(key)): plain(item, within) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, within) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((plain(item, within) for item in value), key=str)
    if (fields := _fields(value)) is not None:
        return plain(fields, within)
    try:
        return clean(value.isoformat() if hasattr(value, "isoformat") else str(value))
    except Exception:  # the app's own __str__
        return f"<{type(value).__name__}>"


def _fields(value: Any) -> Any:
    """The declared fields of a model or dataclass. `model_dump` would drop those of a subclass."""
    kind = type(value)
    if getattr(kind, "__pydantic_root_model__", False):
        return value.root
    if (declared := getattr(kind, "__pydantic_fields__", None)) is not None:
        fields = {name: getattr(value, name, None) for name, field in declared.items() if not field.exclude}
        return fields | (getattr(value, "__pydantic_extra__", None) or {})
    if hasattr(kind, "__dataclass_fields__"):
        return {name: getattr(value, name, None) for name in kind.__dataclass_fields__}
    return None


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    data = plain(value)
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def parse_json(text: str, otherwise: Any = None) -> Any:
    try:
        return plain(json.loads(text))
    except (ValueError, RecursionError):
        return otherwise


def parse_result(text: str, otherwise: Any = None) -> Any:
    """A tool's result as data: JSON, or a dict or list as Python prints it, which is what AutoGen and CrewAI do."""
    if (data := parse_json(text, otherwise)) is not otherwise or not text.startswith(("{", "[")):
        return data
    try:
        return plain(ast.literal_eval(text))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return otherwise


def parse_arguments(arguments: Any) -> Any:
    """A tool call's arguments as data. What a model wrote that is not JSON stays text."""
    if not isinstance(arguments, str):
        return plain(arguments)
    return parse_json(arguments, clean(arguments)) if arguments.strip() else {}


def reports_error(result: str) -> bool:
    """Whether a tool's result says that it failed, for where the framework cannot tell us."""
    text = result.lstrip()
    data = parse_json(text) if text.startswith("{") else None
    return text.startswith("Error:") or (isinstance(data, dict) and bool(data.get("error")))


def shorten(text: str, width: int = 60) -> str:
    line = " ".join(text[: width * 8].split())
    return line if len(line) <= width and len(text) <= width * 8 else line[: width - 1] + "…"


def excerpt(text: str, width: int = 60) -> str:
    """`shorten`, for what may be redacted later: half of a key or of a card's number would not be recognised."""
    short = shorten(text, width)
    if short == " ".join(text.split()):
        return short
    return re.sub(r"[\d -]*[\w@.%+/=-]*…$", " …", short, count=1, flags=re.A).lstrip()


def shared_start(one: Sequence[object], other: Sequence[object]) -> int:
    """How many items both begin with."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((number for number, (ours, theirs) in pairs if ours != theirs), min(len(one), len(other)))


def joined_with_and(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def first_few(names: Sequence[str], most: int) -> str:
    """Such as `a, b and 3 more`."""
    named = ", ".join(names[:most])
    return f"{named} and {len(names) - most} more" if len(names) > most else named
