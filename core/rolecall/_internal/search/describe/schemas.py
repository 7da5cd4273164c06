"""A JSON Schema without what frameworks add to it, or write differently."""

from typing import Any

from rolecall._internal.samples import kind_of, resolved

_LIMITS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "pattern")
_MOST_DEPTH = 8


def plain_schema(schema: Any) -> Any:
    """A type's name, a list of the allowed values, or a mapping for a type with parts, limits or a description."""
    return _plain(schema or {"type": "object"}, schema, "", 0)


def _plain(given: Any, root: Any, name: str, depth: int) -> Any:
    schema = resolved(given, root)
    if not schema or depth > _MOST_DEPTH:
        return "any"
    kind = kind_of(schema) if {"type", "properties", "enum", "const"} & schema.keys() else "any"
    found: dict[str, Any] = {"type": kind} | {key: schema[key] for key in _LIMITS if key in schema}
    if values := [schema["const"]] if "const" in schema else schema.get("enum"):
        found = {"one_of": list(values)}
    elif kind == "object":
        fields = schema.get("properties", {})
        found = {"fields": {key: _plain(each, root, key, depth + 1) for key, each in fields.items()}}
        if optional := [key for key, each in fields.items() if _is_optional(key, each, schema)]:
            found["optional"] = optional
    elif kind == "array":
        found = {"list_of": _plain(schema.get("items"), root, "", depth + 1)}
    description = str(given.get("description") or "") if name and isinstance(given, dict) else ""
    if description and description != name:  # AutoGen gives a parameter its name, if it has no description
        found["description"] = description
    return kind if found.keys() == {"type"} else found


def _is_optional(key: str, field: Any, schema: dict[str, Any]) -> bool:
    """A strict schema lists every field as required, and lets an optional one be null."""
    field = field if isinstance(field, dict) else {}
    may_be_null = {"type": "null"} in field.get("anyOf", ()) or "null" in (field.get("type") or ())
    is_example = not {"required", "title", "additionalProperties"} & schema.keys()  # which says nothing of that
    return not (is_example or key in schema.get("required", ())) or may_be_null or "default" in field
