"""What an adapter's `port` template is given: a contract as the parts of an app, with names that are safe in code."""

import json
import keyword
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from string import Template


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


_TURN = """@dataclass(frozen=True)
class Turn:
    name: str
    speaker: str
    type: str | None
    model: str
    prompt: str
    tools: list[Callable[..., str]]
    phrases: list[list[str]]  # the answer needs one out of each list
    patterns: list[list[str]]

    def validate(self, text: str) -> None:
        fits = all(any(p in text for p in options) for options in self.phrases) and all(
            any(re.search(p, text) for p in options) for options in self.patterns
        )
        if not (fits and text.strip()):
            raise ValueError(f"{self.speaker}'s answer is no {self.name}")
"""


def fill_turns(app: Template, plan: Blueprint) -> str:
    """For templates that list their turns as data."""
    has_tools = any(role.tools for role in plan.roles)
    turns = "".join(map(_turn_fields, plan.stages))
    return app.substitute(tools="import tools\n" * has_tools, most_turns=plan.most_turns, turn=_TURN, turns=turns)


def _turn_fields(stage: Stage) -> str:
    """A stage as one of `_TURN`, in a list."""
    role = stage.role
    fields = {
        "name": literal(stage.identifier),
        "speaker": literal(role.identifier),
        "type": literal(stage.type),
        "model": literal(role.model),
        "prompt": literal(f"You are the {role.name}. Write the {stage.type or 'answer'}."),
        "tools": f"[{', '.join(f'tools.{tool.function}' for tool in role.tools)}]",
        "phrases": literal(stage.phrases),
        "patterns": literal(stage.patterns),
    }
    return "    Turn(\n" + "".join(f"        {name}={value},\n" for name, value in fields.items()) + "    ),\n"
