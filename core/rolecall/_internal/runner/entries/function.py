"""Calls a function of the app's with the command's arguments and the input."""

from collections.abc import Callable
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from rolecall._internal.errors import RolecallError
from rolecall._internal.intercept.declarations import signature_of
from rolecall._internal.kit.task import Task
from rolecall._internal.runner.entries.entry import Entry, Turn
from rolecall._internal.runner.entries.fields import Visitor, place_for_input, purpose_of
from rolecall._internal.samples import schema_of


class Function:
    def __init__(self, name: str, function: Callable[..., Any], entry: Entry) -> None:
        self._name, self._function, self._entry = name, function, entry
        try:
            parameters = list(signature_of(function).parameters.values())
        except ValueError:
            parameters = []
        self._named = {
            each.name: each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        }
        try:
            self._kinds = get_type_hints(function)
        except Exception:  # names that it imports only for type checkers
            self._kinds = {}
        required = [key for key, each in self._named.items() if each.default is each.empty]
        # With no required parameter, the arguments are for `sys.argv` alone.
        self._given = dict(zip(self._named, entry.arguments, strict=False)) if required else {}
        self._missing = [key for key in required if key not in self._given]

    def call_first(self) -> Any:
        entry = self._entry
        if entry.input is None:
            if self._missing:
                needs = ", ".join(self._missing)
                raise RolecallError(f"{self._name} needs {needs}: give that after --, or with --input TEXT-OR-JSON")
            return self._call_with(self._given)
        taken, turn = entry.taken, entry.first_turn(f"the function {self._name}")
        uses, values = turn.uses, self._values(turn.task)
        entry.takes_input = turn.uses > uses
        if not entry.takes_input:
            entry.taken = taken
        return self._call_with(values)

    def call(self, turn: Turn) -> Any:
        return self._call_with(self._values(turn.task))

    def _values(self, task: Task) -> dict[str, Any]:
        optional = [] if self._given else [key for key in self._named if purpose_of(key) == "task"]
        schemas = {key: self._schema(key) for key in (*self._missing, *optional)}
        definitions = {name: each for schema in schemas.values() for name, each in schema.get("$defs", {}).items()}
        whole = {"type": "object", "properties": schemas, "required": self._missing, "$defs": definitions}
        values: dict[str, Any] = Visitor().fill(whole, task) if schemas else {}
        if self._missing and not place_for_input(whole):  # such as a lone `ticket_id`
            values |= {key: task.fitting(schemas[key]) for key in self._missing[:1]}
        for key in self._missing:
            if isinstance(values[key], dict):
                values[key] |= task.fields
        return self._given | values | {name: value for name, value in task.fields.items() if name in self._named}

    def _schema(self, key: str) -> dict[str, Any]:
        default = self._named[key].default
        kind = type(default) if isinstance(default, int | float | list | dict) else str
        return schema_of(self._kinds.get(key, list if key.endswith("history") else kind))

    def _call_with(self, values: dict[str, Any]) -> Any:
        typed = {key: _as(self._kinds.get(key, Any), value, f"{self._name}'s {key}") for key, value in values.items()}
        by_position = [key for key, each in self._named.items() if each.kind is each.POSITIONAL_ONLY and key in typed]
        return self._entry.finish(self._function(*[typed.pop(key) for key in by_position], **typed))


def _as(kind: Any, value: Any, what: str) -> Any:
    if not schema_of(kind):
        return value
    adapter = TypeAdapter(kind)
    try:
        return adapter.validate_python(value)
    except ValidationError as invalid:
        try:
            return adapter.validate_json(value)
        except ValidationError:
            raise RolecallError(f"{what} cannot be {value!r}: {invalid.errors()[0]['msg']}") from None
