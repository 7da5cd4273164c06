"""`same`: whether two events are about the same thing."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from rolecall._internal.contract.view import GARBLED, NOT_KEPT, EventView, is_absent, items_of
from rolecall._internal.contract.where import identity, is_number
from rolecall._internal.values import as_text, excerpt

Path = tuple[str, ...]


class Keys:
    """What one side of `same` compares. Two events are alike if they have a key in common."""

    def __init__(self, paths: Sequence[Path] = (), is_lenient: bool = False) -> None:
        """With `is_lenient`, 7 is "7": a value of the wrong type escapes no `never`."""
        self.paths, self._is_lenient = paths, is_lenient
        lists: dict[Path, list[int]] = {}  # paths into the same list are read item by item, side by side
        for n, path in enumerate(paths):
            lists.setdefault(path[: len(path) - path[::-1].index("*")] if "*" in path else (), []).append(n)
        self._lists = list(lists.values())
        by_list = [n for numbers in self._lists for n in numbers]
        self._places = [by_list.index(n) for n in range(len(paths))]

    def __str__(self) -> str:
        return ", ".join(".".join(path) for path in self.paths)

    def of(self, view: EventView) -> list[Any]:
        """One for each item under `*`. An absent value gives none, and one that cannot be read NOT_KEPT or GARBLED."""
        if not self.paths:
            return [""]
        columns = [items_of(view.get(path)) for path in self.paths]
        if len(columns) == 1:
            rows: Any = zip(*columns, strict=True)
        else:
            lists = (zip(*(columns[n] for n in numbers), strict=False) for numbers in self._lists)
            rows = ([row[n] for n in self._places] for row in (sum(items, ()) for items in product(*lists)))
        keys = []
        for values in rows:
            if NOT_KEPT in values or GARBLED in values:
                keys.append(NOT_KEPT if NOT_KEPT in values else GARBLED)
            elif not any(map(is_absent, values)):
                keys.append(tuple(map(self._key, values)))
        return keys

    def _key(self, value: Any) -> str:
        if isinstance(value, str):
            return f'"{value}'
        return f'"{identity(value)}' if self._is_lenient and is_number(value) else identity(value)

    def shown(self, view: EventView) -> str:
        """The event's values, for a finding."""
        values = [item for path in self.paths for item in items_of(view.get(path))]
        return excerpt(", ".join(as_text(each) for each in values if not is_absent(each) and each is not NOT_KEPT))
