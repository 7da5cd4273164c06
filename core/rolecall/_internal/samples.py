"""Small values that fit a JSON Schema, a type or a pattern of the common kinds."""

import re
from collections.abc import Callable, Iterator
from typing import Any

Path = tuple[str | int, ...]  # into JSON data

_CLASSES = {"CATEGORY_DIGIT": "1", "CATEGORY_SPACE": " "}
_FORMATS = {
    "date": "2030-01-02",
    "date-time": "2030-01-02T03:04:05Z",
    "time": "03:04:05",
    "email": "someone@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000001",
}
_MOST_DEPTH = 12


def resolved(schema: Any, root: Any) -> dict[str, Any]:
    """Follows references, and takes the first of several options that is not null."""
    for _ in range(_MOST_DEPTH):
        if not isinstance(schema, dict):
            break
        if "$ref" in schema:
            target = root
            for part in schema["$ref"].split("/")[1:]:
                target = target.get(part, {})
            schema = target
        elif options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            schema = next((each for each in options if each != {"type": "null"}), {})
        else:
            return schema
    return {}


def kind_of(schema: dict[str, Any]) -> str:
    kind = schema.get("type", "object" if {"properties", "required"} & schema.keys() else "string")
    if isinstance(kind, list):
        kind = next((each for each in kind if each != "null"), "null")
    return str(kind).lower()


def value_for(
    schema: Any, text: Callable[[Path], str] = lambda path: "text", number: int = 1, whole: bool = False
) -> Any:
    """`text` gives each free string. With `whole`, an object gets its optional fields too."""

    def fill(part: Any, path: Path) -> Any:
        part = resolved(part, schema)
        if "const" in part:
            return part["const"]
        if part.get("enum"):
            return part["enum"][0]
        kind, is_deep = kind_of(part), len(path) > _MOST_DEPTH // 2
        if len(path) > _MOST_DEPTH:
            return None
        if kind == "object":
            shapes, required = part.get("properties", {}), part.get("required", ())
            keys = required if is_deep or (required and not whole) else [*shapes, *required]
            return {key: fill(shapes.get(key, {}), (*path, key)) for key in keys}
        if kind == "array":
            count = part.get("minItems") or (0 if is_deep else 1)
            return [fill(part.get("items", {}), (*path, n)) for n in range(count)]
        if kind == "string":
            if "pattern" in part:
                return text_for(part["pattern"])
            free = text(path).ljust(part.get("minLength", 0), ".")[: part.get("maxLength")]
            return _FORMATS.get(part.get("format", ""), free)
        if kind == "boolean":
            return True
        if kind == "null":
            return None
        least = part.get("minimum", part["exclusiveMinimum"] + 1 if "exclusiveMinimum" in part else number)
        most = part.get("maximum", part["exclusiveMaximum"] - 1 if "exclusiveMaximum" in part else None)
        return max(least, number) if most is None else min(max(least, number), most)

    return fill(schema, ())


def schema_of(kind: Any) -> dict[str, Any]:
    """Of a Python type. One that pydantic cannot describe allows anything."""
    from pydantic import TypeAdapter

    try:
        return TypeAdapter(kind).json_schema()
    except Exception:
        return {}


def leaves(data: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(data, dict | list):
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            yield from leaves(item, (*path, key))
    else:
        yield path, data


def value_at(data: Any, path: Path) -> Any:
    for step in path:
        data = data[step]
    return data


def with_value(data: Any, path: Path, value: Any) -> Any:
    """A copy that has this value at that path."""
    if not path:
        return value
    key, rest = path[0], path[1:]
    if key == "*":  # as in a contract's paths
        return [with_value(item, rest, value) for item in (data if isinstance(data, list) and data else [None])]
    if isinstance(data, list):
        return [with_value(item, rest, value) if n == key else item for n, item in enumerate(data)]
    fields = data if isinstance(data, dict) else {}
    return {**fields, key: with_value(fields.get(key), rest, value)}


def invented(value: str) -> str:
    """Another value of the same shape, as a model would make it up."""
    if "@" in value:
        return "made.up@" + value.rpartition("@")[2]
    changed = re.sub(r"[0-9]", lambda digit: str((int(digit[0]) + 7) % 10), value)
    return changed if changed != value else f"{value}9"


def text_for(pattern: str) -> str:
    return next(iter(texts_for(pattern, least=0)), "")


def texts_for(pattern: str, least: int = 1, free_text: str = "x") -> list[str]:
    """A short match for each of its alternatives. What may repeat comes at least `least` times.

    `free_text` stands in each group that takes any text.
    """
    try:
        return _spell(re._parser.parse(pattern), least, free_text)  # type: ignore[attr-defined]
    except re.error:
        return []


def _takes_any_text(nodes: Any) -> bool:
    if len(nodes) != 1 or not nodes[0][0].name.endswith("REPEAT"):
        return False
    _, most, repeated = nodes[0][1]
    if most < 100 or not repeated:
        return False
    code, value = repeated[0]
    is_open_set = code.name == "IN" and (value[0][0].name == "NEGATE" or ("NOT_SPACE" in str(value) and len(value) > 1))
    return code.name in ("ANY", "NOT_LITERAL") or is_open_set


def _spell(nodes: Any, least: int, free_text: str = "x") -> list[str]:
    texts = [""]
    for code, value in nodes:
        if code.name in ("LITERAL", "RANGE"):
            options = [chr(value if code.name == "LITERAL" else value[0])]
        elif code.name == "IN":
            options = ["x"] if value[0][0].name == "NEGATE" else _spell(value[:1], least)
        elif code.name in ("ANY", "NOT_LITERAL", "CATEGORY"):
            options = [_CLASSES.get(getattr(value, "name", ""), "x")]
        elif code.name == "BRANCH":
            options = [text for branch in value[1] for text in _spell(branch, least, free_text)]
        elif code.name == "SUBPATTERN":
            options = [free_text] if least and _takes_any_text(value[-1]) else _spell(value[-1], least, free_text)
        elif code.name.endswith("REPEAT"):
            fewest, most, repeated = value
            count = max(fewest, least) if most > 1 else fewest
            options = [text * count for text in _spell(repeated, least, free_text)]
        else:
            continue
        texts = list(dict.fromkeys(text + option for text in texts for option in options))[:8]
    return texts
