"""Message schemas: a JSON Schema, inline or in a file, or a pydantic class."""

import json
from collections.abc import Callable, Iterator
from datetime import time, timedelta
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import AnyUrl, AwareDatetime, BaseModel, TypeAdapter, ValidationError

from rolecall._internal.contract.imports import find
from rolecall._internal.contract.pattern import Pattern
from rolecall._internal.document import Document
from rolecall._internal.errors import describe
from rolecall._internal.values import excerpt


class Problem(NamedTuple):
    text: str
    is_of_format: bool = False  # JSON Schema makes `format` a note, so it fails nothing


Validate = Callable[[Any], Problem | None]

_pattern = lru_cache(maxsize=256)(Pattern)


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
    def validate(data: Any) -> Problem | None:
        try:
            model.model_validate_json(json.dumps(data), strict=True)  # "yes" is no bool, as in JSON Schema
        except ValidationError as invalid:
            return Problem(_problem(invalid.errors()[0]["loc"], invalid.errors()[0]["msg"]))
        except Exception as error:  # the class's own validator
            return Problem(describe(error))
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
    _check_schema(schema, base)

    # jsonschema gives patterns to `re`, which one message can keep busy for ever.
    def pattern(check: Any, text: str, instance: Any, _: Any) -> Iterator[Any]:
        if isinstance(instance, str) and not _pattern(text).is_in(instance):
            yield jsonschema.ValidationError(f"{instance!r} does not match {text!r}")

    def pattern_properties(check: Any, shapes: Any, instance: Any, _: Any) -> Iterator[Any]:
        if not isinstance(instance, dict):
            return
        for key in instance:
            for text, shape in shapes.items():
                if _pattern(text).is_in(key):
                    yield from check.descend(instance[key], shape, path=key)

    def additional(check: Any, shape: Any, instance: Any, parent: Any) -> Iterator[Any]:
        if isinstance(instance, dict):
            texts = parent.get("patternProperties", ())
            rest = {key: item for key, item in instance.items() if not any(_pattern(t).is_in(key) for t in texts)}
            known = {"properties": parent.get("properties", {})}
            yield from base.VALIDATORS["additionalProperties"](check, shape, rest, known)

    keywords = {"pattern": pattern, "patternProperties": pattern_properties, "additionalProperties": additional}
    extended = jsonschema.validators.extend(base, keywords)  # type: ignore[no-untyped-call]
    checkers = [extended(schema, registry=Registry())]  # an empty registry fetches nothing
    if '"format"' in json.dumps(schema):
        checkers.append(extended(schema, registry=Registry(), format_checker=_formats()))

    def validate(data: Any) -> Problem | None:
        try:
            for checker in checkers:
                if error := jsonschema.exceptions.best_match(checker.iter_errors(data)):
                    return Problem(_problem(error.absolute_path, error.message), checker is not checkers[0])
        except RecursionError:
            return Problem("the schema refers to itself without end")
        return None

    return validate


@cache
def _formats() -> Any:
    """The same on every machine: jsonschema's own list depends on which other packages are installed."""
    import jsonschema

    def parses(adapter: TypeAdapter[Any], value: Any) -> bool:
        return not isinstance(value, str) or adapter.validate_json(json.dumps(value), strict=True) is not None

    formats = jsonschema.FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])
    for name, kind in {"date-time": AwareDatetime, "time": time, "duration": timedelta, "uri": AnyUrl}.items():
        formats.checks(name, raises=ValidationError)(partial(parses, TypeAdapter(kind)))
    return formats


def _check_schema(schema: dict[str, Any], base: Any) -> None:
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
