"""Message schemas: a JSON Schema, inline or in a file, or a pydantic class."""

import json
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from rolecall._internal.contract.imports import find
from rolecall._internal.document import Document
from rolecall._internal.errors import describe
from rolecall._internal.patterns import compile_pattern
from rolecall._internal.values import excerpt

Validate = Callable[[Any], str | None]  # data -> what is wrong with it

_pattern = lru_cache(maxsize=256)(compile_pattern)


def load(shape: Any, folder: Path) -> Any:
    """The JSON Schema or the class that a contract names."""
    if isinstance(shape, str):
        if "://" in shape:
            raise ValueError(f"a schema is never fetched; save {shape} beside the contract")
        is_file = shape.endswith((".json", ".yaml", ".yml")) or ":" not in shape
        return Document.load(folder / shape, "schema").data if is_file else find(shape, folder)
    return shape


def validator(shape: Any, folder: Path) -> Validate:
    """Raises ValueError or RolecallError for a schema that cannot be used."""
    shape = load(shape, folder)
    if isinstance(shape, type) and issubclass(shape, BaseModel):
        return _pydantic(shape)
    if isinstance(shape, dict):
        return _json_schema(shape)
    raise ValueError("a schema is a JSON Schema, the path of one, or a pydantic class")


def _problem(path: Any, cause: str) -> str:
    return ": ".join(filter(None, [".".join(map(str, path)), excerpt(cause, 120)]))


def _pydantic(model: type[BaseModel]) -> Validate:
    def validate(data: Any) -> str | None:
        try:
            model.model_validate_json(json.dumps(data), strict=True)  # "yes" is no bool, as in JSON Schema
        except ValidationError as invalid:
            return _problem(invalid.errors()[0]["loc"], invalid.errors()[0]["msg"])
        except Exception as error:  # the class's own validator
            return describe(error)
        return None

    return validate


def _json_schema(schema: dict[str, Any]) -> Validate:
    import jsonschema
    from referencing import Registry

    base = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
    try:
        base.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"not a valid JSON Schema: {_problem(error.path, error.message)}") from None
    schema = json.loads(json.dumps(schema))
    _vet(schema, base)

    # jsonschema gives patterns to `re`, which one message can keep busy for ever.
    def pattern(check: Any, text: str, instance: Any, _: Any) -> Iterator[Any]:
        if isinstance(instance, str) and not _pattern(text).search(instance):
            yield jsonschema.ValidationError(f"{instance!r} does not match {text!r}")

    def pattern_properties(check: Any, shapes: Any, instance: Any, _: Any) -> Iterator[Any]:
        for key in instance if isinstance(instance, dict) else ():
            for text, shape in shapes.items():
                if _pattern(text).search(key):
                    yield from check.descend(instance[key], shape, path=key)

    def additional(check: Any, shape: Any, instance: Any, parent: Any) -> Iterator[Any]:
        if isinstance(instance, dict):
            texts = parent.get("patternProperties", ())
            rest = {key: item for key, item in instance.items() if not any(_pattern(t).search(key) for t in texts)}
            known = {"properties": parent.get("properties", {})}
            yield from base.VALIDATORS["additionalProperties"](check, shape, rest, known)

    keywords = {"pattern": pattern, "patternProperties": pattern_properties, "additionalProperties": additional}
    extended = jsonschema.validators.extend(base, keywords)  # type: ignore[no-untyped-call]
    checker = extended(schema, registry=Registry())  # an empty registry fetches nothing

    def validate(data: Any) -> str | None:
        try:
            error = jsonschema.exceptions.best_match(checker.iter_errors(data))
        except RecursionError:
            return "the schema refers to itself without end"
        return None if error is None else _problem(error.absolute_path, error.message)

    return validate


def _vet(schema: dict[str, Any], base: Any) -> None:
    """Refuses now what would fail, or check nothing, later: a bad pattern or reference, a misspelt keyword."""
    from difflib import get_close_matches

    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import specification_with

    root = specification_with(base.META_SCHEMA["$schema"]).create_resource(schema)
    notes = ["id", "title", "default", "examples", "description", "definitions", "then", "else", "minContains"]
    known = [*base.VALIDATORS, *notes, "maxContains", "exclusiveMinimum", "exclusiveMaximum", "deprecated"]
    todo = [(root, Registry().resolver_with_root(root))]
    while todo:
        resource, resolver = todo.pop()
        part = resource.contents
        if not isinstance(part, dict):
            continue
        part.pop("$schema", None)  # it would bring the stock keywords back
        for key in part:
            if key not in known and key[:1] != "$" and (close := get_close_matches(key, known, 1, cutoff=0.82)):
                raise ValueError(f"unknown schema keyword {key}; did you mean {close[0]}?")
        for text in [*part.get("patternProperties", ()), *([part["pattern"]] if "pattern" in part else ())]:
            _pattern(text)
        for reference in filter(None, (part.get("$ref"), part.get("$dynamicRef"))):
            try:
                resolver.lookup(reference)
            except Unresolvable:
                raise ValueError(f"$ref {reference} is not in the schema itself, and nothing is fetched") from None
        todo += [(inner, resolver.in_subresource(inner)) for inner in resource.subresources()]
