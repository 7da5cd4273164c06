"""Values that differ in a Run, and may have been equal before they were redacted.

Placeholders that were made under one key are equal if their values were. But a replayed Run may have some from another
machine or an earlier release, beside its own or beside the true values.
"""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache

from rolecall._internal.contract.layers import stacked
from rolecall._internal.contract.view import EventView
from rolecall._internal.secrets.placeholders import PLACEHOLDER, key_name_in
from rolecall.redact import _Redactor

Key = tuple[str | None, ...]
_Origin = tuple[str, ...]  # the name of the key of each placeholder
_redactor = cache(_Redactor)


class Lookalikes:
    def __init__(self, earlier: Sequence["Lookalikes"] = ()) -> None:
        self._earlier = earlier  # layers, of the thread's earlier Runs
        self._added: list[tuple[Iterable[object], EventView]] = []
        self._has_redacted: bool = bool(earlier) and any(layer._has_redacted for layer in earlier)
        # Of the first so many that were added. In a Run with no placeholder, none is ever read.
        self._by_shape: dict[Key, dict[_Origin, list[EventView]]] = {}
        self._indexed = 0

    def __len__(self) -> int:
        return len(self._added)

    def branch(self) -> "Lookalikes":
        return Lookalikes(stacked([*self._earlier, self._merged(Lookalikes())], Lookalikes._merged))

    def _merged(self, newer: "Lookalikes") -> "Lookalikes":
        both = Lookalikes()
        both._added, both._has_redacted = self._added + newer._added, self._has_redacted or newer._has_redacted
        return both

    def add(self, keys: Iterable[object], view: EventView) -> None:
        """A key that is not a tuple has no value to compare."""
        self._added.append((keys, view))
        self._has_redacted = self._has_redacted or view.redacted

    def of(self, keys: Iterable[object], view: EventView) -> list[EventView]:
        """The events that were added with a key that cannot be told from one of these."""
        if not (self._has_redacted or view.redacted):
            return []
        return [
            earlier
            for shape, origin in (_read(key) for key in keys if isinstance(key, tuple))
            for layer in (*self._earlier, self)
            for other, views in layer._index().get(shape, {}).items()
            if other != origin
            for earlier in views
        ]

    def _index(self) -> dict[Key, dict[_Origin, list[EventView]]]:
        for keys, view in self._added[self._indexed :]:
            for shape, origin in (_read(key) for key in keys if isinstance(key, tuple)):
                self._by_shape.setdefault(shape, {}).setdefault(origin, []).append(view)
        self._indexed = len(self._added)
        return self._by_shape


def may_be_equal(one: str, other: str) -> bool:
    if not (PLACEHOLDER.search(one) or PLACEHOLDER.search(other)):
        return False
    (shape, origin), (other_shape, other_origin) = _read((one,)), _read((other,))
    return shape == other_shape and origin != other_origin


@lru_cache(maxsize=1024)
def _read(key: Key) -> tuple[Key, _Origin]:
    """Its shape is what is left without all that is or would be redacted, case and spacing aside."""
    texts = [part or "" for part in key]
    shape = ("".join(PLACEHOLDER.sub("\0", _redactor().text(text)).casefold().split()) for text in texts)
    return tuple(shape), tuple(key_name_in(each) for text in texts for each in PLACEHOLDER.findall(text))
