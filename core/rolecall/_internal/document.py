"""A file that people write by hand (a contract, a script), checked so that every fault gets its line."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from rolecall._internal import yaml_files
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import StrPath, read_text
from rolecall._internal.names import nearest
from rolecall._internal.values import clean, shorten
from rolecall._internal.yaml_files import Place

MAX_BYTES = 16 << 20


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected text; put {str(value).lower()} in quotes")
    if isinstance(value, int | float):
        return getattr(value, "text", str(value))
    return clean(value) if isinstance(value, str) else value


def as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


Text = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float)]


def _without_nulls(schema: dict[str, Any]) -> None:
    for entry in schema.get("properties", {}).values():
        entry.pop("default", None)
        if "anyOf" in entry:
            entry["anyOf"] = [option for option in entry["anyOf"] if option != {"type": "null"}]


class Strict(BaseModel):
    """A mapping in which a typo cannot switch anything off: no unknown key, and no key without a value."""

    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        defer_build=True,
        allow_inf_nan=False,
        json_schema_extra=_without_nulls,
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        known = [info.alias or name for name, info in cls.model_fields.items()]
        faults = [
            (key, f"unknown key {key}; {nearest(str(key), known)}" if key not in known else f"{key} has no value")
            for key, value in data.items()
            if key not in known or value is None
        ]
        if faults:
            raise PydanticCustomError("keys", "bad keys", {"faults": faults})
        return dict(data)


_Model = TypeVar("_Model", bound=BaseModel)


@dataclass
class Document:
    """Parsed data, with the means to say where in its file a fault is."""

    data: Any
    source: str
    folder: Path
    lines: dict[Place, int] = field(default_factory=dict)
    faults: list[tuple[int, str]] = field(default_factory=list)
    odd_spaces: dict[int, str] = field(default_factory=dict)

    @classmethod
    def load(cls, source: StrPath | Mapping[str, Any], noun: str, limit: int = MAX_BYTES) -> Self:
        if isinstance(source, Mapping):
            return cls(source, noun, Path.cwd())
        if not isinstance(source, str | os.PathLike):
            raise RolecallError(f"a {noun} is a path or a dict, not {type(source).__name__}")
        text = read_text(source, limit)
        data, lines = yaml_files.load(text, str(source), all_numbers=noun in ("contract", "schema"))
        odd_spaces = yaml_files.odd_spaces(text)
        if data is None:
            raise RolecallError(f"{source}:1: the {noun} is empty")
        if not isinstance(data, dict):
            cause = f"a {noun} is a mapping of keys, not {shorten(repr(data))}"
            raise RolecallError(f"{source}:{lines[()]}: {cause}{yaml_files.odd_space_near(odd_spaces, lines[()])}")
        return cls(data, str(source), Path(source).absolute().parent, lines, odd_spaces=odd_spaces)

    def line(self, place: Place) -> int:
        return next((self.lines[place[:n]] for n in range(len(place), -1, -1) if place[:n] in self.lines), 0)

    def where(self, place: Place) -> str | None:
        """As `file:line`. None for data that did not come from a file."""
        return f"{self.source}:{line}" if (line := self.line(place)) else None

    def complain(self, place: Place, cause: str) -> None:
        line = self.line(place)
        where = f"{self.source}:{line}" if line else f"{self.source}, at {'.'.join(map(str, place)) or 'the top'}"
        self.faults.append((line, f"{where}: {cause}{yaml_files.odd_space_near(self.odd_spaces, line)}"))

    def raise_faults(self) -> None:
        """All at once, so that the file can be fixed in one go."""
        if self.faults:
            messages = list(dict.fromkeys(message for _, message in sorted(self.faults, key=lambda fault: fault[0])))
            raise RolecallError("\n".join(messages[:20]))

    def validate(self, model: type[_Model]) -> _Model:
        try:
            return model.model_validate(self.data)
        except ValidationError as invalid:
            for error in invalid.errors():
                if error["type"] == "keys":
                    for key, cause in error["ctx"]["faults"]:
                        self.complain((*error["loc"], key), cause)
                else:
                    self.complain(error["loc"], explain(error))
        self.raise_faults()
        raise AssertionError("pydantic refused the data without a reason")


_EXPECTED = {
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "model_attributes_type": "a mapping",
    "list_type": "a list",
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
}


def explain(error: ErrorDetails) -> str:
    """One of pydantic's errors in the words of the file, without its class names."""
    key = next((part for part in reversed(error["loc"]) if isinstance(part, str)), "")
    kind, given = error["type"], shorten(repr(error["input"]), 40)
    if kind == "value_error":
        cause = str(error["ctx"]["error"])
    elif kind == "literal_error":
        cause = _unknown_value(error["input"], error["ctx"]["expected"])
    elif kind in ("union_tag_invalid", "union_tag_not_found"):  # about the key that says what kind of thing it is
        key = error["ctx"]["discriminator"].strip("'")
        tag = error["input"].get(key) if isinstance(error["input"], Mapping) else None
        cause = "is missing" if tag is None else _unknown_value(tag, error["ctx"]["expected_tags"])
    elif kind in _EXPECTED:
        cause = f"expected {_EXPECTED[kind]}, not {given}"
    else:
        known = {"missing": "is missing", "extra_forbidden": "unknown key"}
        own_words = error["msg"][:1].lower() + error["msg"][1:]
        cause = "is empty" if kind.endswith("too_short") else known.get(kind, own_words)
    return f"{key}: {cause}" if key else cause


def _unknown_value(value: Any, expected: str) -> str:
    """`expected` is pydantic's list of the allowed values, with text in quotes."""
    spelled = expected.replace(" or ", ", ").split(", ")
    options = {each.strip("'").casefold(): each.strip("'") for each in spelled}
    given = shorten(repr(value), 40)
    if isinstance(value, str) and value.strip() in spelled:
        return f"expected {value.strip()} without quotes, not the text {given}"
    if f"'{value}'" in spelled:
        return f"expected text; put {given} in quotes"
    meant = options.get(str(value).strip().casefold(), str(value))
    return f"unknown value {given}; {nearest(meant, options.values())}"
