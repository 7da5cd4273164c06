"""Pydantic models for generated code, from JSON Schemas."""

import keyword
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from rolecall._internal.samples import kind_of, resolved
from rolecall._internal.scaffold.code import class_name, identifier, literal

_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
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
            is_plain = key.isidentifier() and not (key.startswith(("_", "model_")) or keyword.iskeyword(key))
            own = (
                key
                if is_plain and key not in taken | {*_TYPES.values(), "list", "dict"}
                else f"{identifier(key, taken)}_"
            )
            taken.add(own)
            annotation, inner = self._annotation(key, shapes.get(key), root, depth)
            shape, is_optional = resolved(shapes.get(key), root), key not in required
            options = [f"{_LIMITS[each]}={literal(shape[each])}" for each in _LIMITS if each in shape]
            options = ["default=None"] * is_optional + [f"alias={literal(key)}"] * (own != key) + options
            default = " = None" if options == ["default=None"] else f" = Field({', '.join(options)})" * bool(options)
            annotation += " | None" * (is_optional and not annotation.endswith(("None", "Any")))
            model.fields[key] = ModelField(own, annotation, default, annotation.endswith(("None", "Any")), inner)
            has_limits = any(each in shape for each in _LIMITS if each != "description")  # providers keep only some
            model.is_strict &= not (
                has_limits or is_optional or own != key or "Any" in annotation or (inner and not inner.is_strict)
            )
        if left := [
            each
            for part in (schema, *shapes.values())
            for each in _UNWRITTEN
            if isinstance(part, dict) and each in part
        ]:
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
        return _TYPES.get(kind_of(schema), "Any"), None
