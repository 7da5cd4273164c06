"""Pydantic models for generated code, from JSON Schemas."""

import keyword
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from rolecall._internal.samples import kind_of, resolved
from rolecall._internal.scaffold.code import PYTHON_TYPES, class_name, identifier, literal

_LIMITS = {"minimum": "ge", "maximum": "le", "exclusiveMinimum": "gt", "exclusiveMaximum": "lt", "pattern": "pattern"}
_LIMITS |= {"minLength": "min_length", "maxLength": "max_length", "minItems": "min_length", "maxItems": "max_length"}
_LIMITS |= {"multipleOf": "multiple_of", "description": "description"}
_UNWRITTEN = ("if", "not", "oneOf", "allOf", "patternProperties", "dependentRequired", "uniqueItems", "prefixItems")
# Names that the templates import or define
_TAKEN = (
    "Agent AgentContext Annotated Any AnyMessage AssistantAgent Awaitable BaseModel Callable Case ConfigDict Crew"
    " Default Field Flow FunctionTool HandoffMessage HumanMessage Literal Member Message ModelInfo ModelRequest"
    " ModelResponse Never Path Rejection Response Sequence State StopMessage StructuredMessage SystemMessage"
    " Task TaskOutput TeamFlow TextMessage TypedTask Workflow"
)
_MOST_DEPTH = 6


@dataclass
class ModelField:
    name: str
    annotation: str
    default: str  # with its `=`, or empty
    is_optional: bool
    inner: "Model | None"


@dataclass
class Model:
    name: str
    is_closed: bool
    fields: dict[str, ModelField] = field(default_factory=dict)  # by their keys in the JSON
    # Whether a provider's strict structured output can express it, and gives back just what the schema allows.
    is_strict: bool = True


class ReplyModels:
    def __init__(self, notes: list[str]) -> None:
        self.all: list[Model] = []  # each after those that it uses
        self._notes, self._taken = notes, set(_TAKEN.split())

    def add(self, name: str, schema: dict[str, Any], root: Any = None, depth: int = 0) -> Model:
        root = root or schema
        model = Model(class_name(name, self._taken), schema.get("additionalProperties") is False)
        shapes, required, taken = schema.get("properties", {}), schema.get("required", ()), set(dir(BaseModel))
        for key in dict.fromkeys([*shapes, *required]):
            own = _field_name(key, taken)
            annotation, inner = self._annotation(key, shapes.get(key), root, depth)
            shape, is_optional = resolved(shapes.get(key), root), key not in required
            default = _default(shape, is_optional, alias=key if own != key else None)
            if is_optional and not annotation.endswith(("None", "Any")):
                annotation += " | None"
            model.fields[key] = ModelField(own, annotation, default, annotation.endswith(("None", "Any")), inner)
            has_limits = any(each in shape for each in _LIMITS if each != "description")  # providers keep only some
            model.is_strict &= not (
                has_limits or is_optional or own != key or "Any" in annotation or (inner and not inner.is_strict)
            )
        parts = [part for part in (schema, *shapes.values()) if isinstance(part, dict)]
        if left := [each for part in parts for each in _UNWRITTEN if each in part]:
            self._notes.append(f"the model {model.name} does not check its schema's {left[0]}; add a validator")
        model.is_strict &= bool(model.fields)
        self.all.append(model)
        return model

    def _annotation(self, name: str, given: Any, root: Any, depth: int) -> tuple[str, Model | None]:
        if not isinstance(given, dict) or depth > _MOST_DEPTH:
            return "Any", None
        kinds = given.get("type")
        options = given.get("anyOf") or [given | {"type": kind} for kind in (kinds if isinstance(kinds, list) else ())]
        if options:
            parts = [self._annotation(name, each, root, depth + 1) for each in options]
            names = sorted(dict.fromkeys(text for text, _ in parts), key=lambda text: text == "None")
            return " | ".join(names), next((inner for _, inner in parts if inner), None)
        schema = resolved(given, root)
        values = [schema["const"]] if "const" in schema else schema.get("enum", ())
        if values and all(isinstance(each, str | int | None) for each in values):
            return f"Literal{literal(values)}", None
        if not {"type", "properties", "required"} & schema.keys():
            return "Any", None
        if kind_of(schema) == "array":
            item, inner = self._annotation(f"{name} item", schema.get("items"), root, depth + 1)
            return f"list[{item}]", inner
        if kind_of(schema) == "object":
            inner = self.add(name, schema, root, depth + 1) if {"properties", "required"} & schema.keys() else None
            return inner.name if inner else "dict[str, Any]", inner
        return PYTHON_TYPES.get(kind_of(schema), "Any"), None


def _field_name(key: str, taken: set[str]) -> str:
    is_plain = key.isidentifier() and not (key.startswith(("_", "model_")) or keyword.iskeyword(key))
    is_free = key not in taken | {*PYTHON_TYPES.values(), "list", "dict"}
    name = key if is_plain and is_free else f"{identifier(key, taken)}_"
    taken.add(name)
    return name


def _default(shape: dict[str, Any], is_optional: bool, alias: str | None) -> str:
    """What follows a field's annotation."""
    options = ["default=None"] if is_optional else []
    if alias is not None:
        options.append(f"alias={literal(alias)}")
    options += [f"{option}={literal(shape[limit])}" for limit, option in _LIMITS.items() if limit in shape]
    if options == ["default=None"]:
        return " = None"
    return f" = Field({', '.join(options)})" if options else ""
