"""What the reply at a turn of the state machine must be, in the reference and in a port alike."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

from pydantic import BaseModel

from rolecall._internal import tables
from rolecall._internal.contract import schema as schemas
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.machine import Machine, Turn
from rolecall._internal.contract.model import SelectorSpec
from rolecall._internal.contract.selector import parts
from rolecall._internal.names import fold
from rolecall._internal.samples import kind_of, resolved, with_value
from rolecall.run import Message

MOST_ATTEMPTS = 3  # at one reply; then the work is rejected


def is_usable(contract: Contract, machine: Machine, turn: Turn, message: Message, schema: Any) -> bool:
    """`schema` is that of `schema_for`."""
    text = message.content or ""
    demands = filter(None, map(_of_content, turn.demands))
    if not text.strip() or not all(machine.fits(each, message) for each in demands):
        return False
    if is_object(schema):
        problem = schemas.validator(schema, contract._document.folder)(message.data)
        return message.data is not None and (problem is None or problem.is_of_format)
    if (wanted := turn.delivers) and wanted.form == "table":
        table = tables.of_text(text)
        if table is None or table.rows < (1 if wanted.min_rows is None else wanted.min_rows):
            return False
        return {*map(fold, wanted.columns or ())} <= {*map(fold, table.columns)}
    return True


def _of_content(spec: SelectorSpec) -> SelectorSpec | None:
    """The part that is up to a model, if there is one. Who gets a message, say, is not."""
    options = [_of_content(each) for each in spec.any_of or ()]
    tests: dict[str, Any] = {
        "contains": spec.contains,
        "matches": spec.matches,
        "where": {path: wanted for path, wanted in (spec.where or {}).items() if path == "content" or data_path(path)},
        "unless": spec.unless and _of_content(spec.unless),
        "any_of": options if all(options) else None,
    }
    given = {name: test for name, test in tests.items() if test}
    return SelectorSpec.model_construct(**given) if given else None


def is_object(schema: Any) -> bool:
    return schema is not None and kind_of(resolved(schema, schema)) == "object"


def schema_for(contract: Contract, machine: Machine, turn: Turn, samples: Sequence[dict[str, Any]] = ()) -> Any:
    """Its message's schema, with the fields that rules read. `samples` are the role's JSON replies in a script."""
    stated = next((shape for each in turn.demands if (shape := getattr(each, "shape", None)) is not None), None)
    shape = schemas.load(stated, contract._document.folder)
    shape = shape.model_json_schema() if isinstance(shape, type) and issubclass(shape, BaseModel) else deepcopy(shape)
    read: Any = {}
    for path, value in _fields_read(contract, machine, turn):
        read = with_value(read, tuple(path), value)
    if shape is None and not read:
        return None
    keys = [*read, *(shape or {}).get("required", ())]
    fitting = [each for each in samples if all(key in each for key in keys)]
    sample = fitting[0] if fitting else {}
    if shape is None:
        has_words = any(part.contains or part.matches for each in turn.demands for part in parts(each))
        shape = _schema_like(sample or read | ({"note": ""} if has_words else {}))
        shape["required"] = [key for key in shape["required"] if all(key in each for each in fitting)]
        return shape
    if "$ref" not in shape and shape.get("type", "object") == "object":
        known = shape.setdefault("properties", {})
        known |= {key: _schema_like((read | sample).get(key)) for key in (*keys, *sample) if key not in known}
    return shape


def vetoes_of(machine: Machine, turn: Turn) -> list[SelectorSpec]:
    """The replies of this turn that forbid a later one."""
    return [when for each in machine.turns for source, when in each.vetoes if source is turn]


def _fields_read(contract: Contract, machine: Machine, turn: Turn) -> Iterator[tuple[list[str], Any]]:
    for rule in contract._spec.rules:
        is_about = any(fold(turn.type or "") in map(fold, item.type or ()) for item in rule.agree or ())
        if is_about and (path := data_path(rule.field or "")):
            yield path, True
    vetoes = vetoes_of(machine, turn)
    for spec in (*turn.demands, *vetoes, *(edge.when for edge in turn.edges if edge.when)):
        for dotted, wanted in (pair for part in parts(spec) for pair in (part.where or {}).items()):
            if path := data_path(dotted):
                yield path, value_meeting(wanted)


def data_path(path: str) -> list[str]:
    """Empty if it does not lead into a reply's data."""
    if path == "accepted":
        return [path]
    return path.split(".")[1:] if path.startswith("data.") else []


def value_meeting(want: Any) -> Any:
    if isinstance(want, dict):
        name, bound = next(iter(want.items()))
        return bound[0] if name == "in" else bound + {"lt": -1, "gt": 1}.get(name, 0)
    return want[0] if isinstance(want, list) and want else want


def _schema_like(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return {
            "type": "object",
            "properties": {key: _schema_like(item) for key, item in value.items()},
            "required": [*value],
        }
    if isinstance(value, list):
        return {"type": "array", "items": _schema_like(value[0]) if value else {}}
    kinds = {bool: "boolean", int: "number", float: "number", str: "string"}
    return next(({"type": name} for kind, name in kinds.items() if isinstance(value, kind)), {})
