"""`same`: whether two events are about the same thing."""

import re
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from rolecall._internal.contract.view import GARBLED, MISSING, NO, NOT_KEPT, YES, EventView, is_absent, items_of
from rolecall._internal.contract.where import all_of, identity, is_number
from rolecall._internal.values import as_text, excerpt

FieldPath = tuple[str, ...]
Condition = tuple[FieldPath, Callable[[Any], int]]
_TAG = re.compile(r"(\[redacted-(?!card|phone|id)[a-z]+)-[0-9a-f]+\]")  # those three kinds are digits


def without_tags(key: Any) -> tuple[str, ...] | None:
    """What is left of a key without the tags of its placeholders, or None if it has none that hides letters.

    A tag stands for one spelling, so two keys that differ only in their tags may be one value in two cases.
    """
    if not isinstance(key, tuple):
        return None
    untagged = tuple(_TAG.sub(r"\1]", part) for part in key)
    return None if untagged == key else untagged


def _list_of(path: FieldPath) -> FieldPath:
    """Up to its last `*`."""
    return path[: len(path) - path[::-1].index("*")] if "*" in path else ()


class Keys:
    """What one side of `same` compares. Two events are alike if they have a key in common."""

    def __init__(
        self, paths: Sequence[FieldPath] = (), conditions: Sequence[Condition] = (), is_lenient: bool = False
    ) -> None:
        """`conditions` are its selector's `where`. Of a list that both speak of, only the items that meet them count.

        With `is_lenient`, 7 is "7" and "a1" is "A1", so that no other spelling escapes a `never`.
        """
        self.paths, self._is_lenient = paths, is_lenient
        self._conditions = [each for each in conditions if _list_of(each[0]) in {*map(_list_of, paths)} - {()}]
        self._read = [*paths, *(path for path, _ in self._conditions)]
        lists: dict[FieldPath, list[int]] = {}  # paths into the same list are read item by item, side by side
        for n, path in enumerate(self._read):
            lists.setdefault(_list_of(path), []).append(n)
        self._lists = list(lists.values())
        by_list = [n for numbers in self._lists for n in numbers]
        self._places = [by_list.index(n) for n in range(len(self._read))]

    def __str__(self) -> str:
        return ", ".join(".".join(path) for path in self.paths)

    def of(self, view: EventView) -> list[Any]:
        """One for each item under `*`. An absent value gives none, and one that cannot be read NOT_KEPT or GARBLED."""
        if not self.paths:
            return [""]
        columns = [items_of(view.get(path)) for path in self._read]
        if len(columns) == 1:
            rows: Any = zip(*columns, strict=True)
        else:
            lists = (zip(*(columns[n] for n in numbers), strict=False) for numbers in self._lists)
            rows = ([row[n] for n in self._places] for row in (sum(items, ()) for items in product(*lists)))
        keys = []
        for row in rows:
            values, tested = row[: len(self.paths)], zip(self._conditions, row[len(self.paths) :], strict=True)
            answer = all_of(holds(value) for (_, holds), value in tested) if self._conditions else YES
            if answer == NO or (answer != YES and not self._is_lenient):
                continue
            if NOT_KEPT in values or GARBLED in values:
                keys.append(NOT_KEPT if NOT_KEPT in values else GARBLED)
            elif not any(map(is_absent, values)):
                keys.append(tuple(map(self._key, values)))
        return keys

    def lacks(self, view: EventView) -> bool:
        return any(view.get(path) is MISSING for path in self.paths)

    def _key(self, value: Any) -> str:
        if isinstance(value, str):
            return f'"{value.strip().casefold() if self._is_lenient else value}'
        return f'"{identity(value)}' if self._is_lenient and is_number(value) else identity(value)

    def value_in(self, view: EventView) -> Any:
        return view.values_at(self.paths)

    def shown(self, view: EventView) -> str:
        """The event's values, for a finding."""
        values = [item for path in self.paths for item in items_of(view.get(path))]
        return excerpt(", ".join(as_text(each) for each in values if not is_absent(each) and each is not NOT_KEPT))
