"""The input for a team or a function that the app does not start itself."""

import re
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from typing import Any

from rolecall._internal.samples import kind_of, resolved, value_for
from rolecall._internal.values import parse_json

_FOR_THE_TASK = re.compile(r"task|topic|query|question|input|prompt|request|goal|subject|^(user_)?message$", re.I)


@dataclass(frozen=True)
class Task:
    """Text, which is fitted into whatever is asked for, or a JSON object, which names the values."""

    given: str
    on_use: Callable[[], None] = lambda: None  # called when any of it is taken, so take only what the app will get

    @property
    def fields(self) -> dict[str, Any]:
        data = parse_json(self.given)
        if not isinstance(data, dict):
            return {}
        self.on_use()
        return data

    @property
    def text(self) -> str:
        self.on_use()
        return next((value for value in self.fields.values() if isinstance(value, str)), self.given)

    def fitting(self, schema: dict[str, Any]) -> Any:
        value = value_for(schema, lambda path: "user" if path[-1:] == ("role",) else self.text)
        is_open = isinstance(value, dict) and not resolved(schema, schema).get("properties")
        if is_open and not self.fields:
            return dict.fromkeys(("message", "query", "topic", "input"), self.text)
        return value | self.fields if isinstance(value, dict) else value

    def state(self, schemas: Mapping[str, Any], required: Container[str]) -> dict[str, Any]:
        """A team's first state. The text goes where a task would, and the other required fields start empty."""
        parts = {name: resolved(schema, schema) for name, schema in schemas.items()}
        texts = [name for name, part in parts.items() if part and kind_of(part) == "string" and "enum" not in part]
        chosen = [name for name in texts if _FOR_THE_TASK.search(name)]
        if not chosen and "messages" not in schemas:
            chosen = texts[:1]
        empty = {"string": "", "array": [], "object": {}, "boolean": False, "integer": 0, "number": 0}
        state: dict[str, Any] = {}
        for name, part in parts.items():
            if name.endswith("model"):  # the app has its own default, which an empty name would replace
                continue
            if name in chosen:
                state[name] = self.text
            elif name in required and ("enum" in part or "properties" in part):
                state[name] = self.fitting(schemas[name])
            elif name in required and re.match("max_|limit", name):  # with 0, no loop would run
                state[name] = 3
            elif name in required:
                state[name] = empty.get(kind_of(part)) if part else None
        return state | self.fields
