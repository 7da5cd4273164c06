"""What an adapter's `port` template is given: a contract as the parts of an app, with names that are safe in code."""

import json
import keyword
import re
from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Tool:
    function: str
    parameters: dict[str, str]  # name -> annotation


@dataclass(frozen=True)
class Role:
    name: str
    identifier: str
    model: str
    tools: list[Tool]
    hands_off_to: list[str]  # identifiers


@dataclass(frozen=True)
class Stage:
    role: Role
    type: str | None
    identifier: str
    phrases: list[list[str]]  # its text has one out of each list
    patterns: list[list[str]]
    sample: str  # what the script has it say


@dataclass
class Blueprint:
    roles: list[Role]
    stages: list[Stage]
    most_turns: int
    output: str | None  # the form of the result
    coordinator: Role | None  # the role that the contract also calls `flow`
    notes: list[str] = field(default_factory=list)


def literal(value: str | Iterable[str] | Iterable[Iterable[str]] | None) -> str:
    """Users' text as a Python literal, and nothing more."""
    if value is None:
        return "None"
    if not isinstance(value, str):
        return f"[{', '.join(map(literal, value))}]"
    return json.dumps(value, ensure_ascii=False) if value.isprintable() else repr(value)


def identifier(name: str, taken: set[str]) -> str:
    """A new ASCII name that is as near to the given one as Python allows."""
    base = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:48]
    base = base if base[:1].isalpha() else f"n_{base}".rstrip("_")
    while keyword.iskeyword(base) or base in taken:
        base += "_"
    taken.add(base)
    return base
