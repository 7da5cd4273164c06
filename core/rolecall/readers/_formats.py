"""Picks a reader by what a file holds."""

from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from rolecall._document import explain
from rolecall.readers._stream import Damage, Item, documents
from rolecall.run import Run


def runs(lines: Iterator[bytes]) -> Iterator[Item]:
    for line, value in documents(lines):
        yield line, value if isinstance(value, Run | Damage) else _own(value)


def _own(value: Any) -> Run | Damage:
    try:
        return Run.model_validate(value)
    except ValidationError as invalid:
        return Damage(explain(invalid.errors()[0]))
