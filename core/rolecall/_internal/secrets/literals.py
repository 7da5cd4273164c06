"""Finds given values in a text: whole, in the encodings that they routinely get, or cut short."""

import html
import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote, quote_plus

from rolecall._internal.secrets import forms
from rolecall._internal.secrets.placeholders import Span

# A traceback or a panel may show any piece of a key. A piece of _PIECE characters has one of the key's anchors in it:
# the _ANCHOR characters at each _STRIDE-th place.
_PIECE, _ANCHOR, _STRIDE = 12, 8, 4
_LONGEST = 4096  # of a value, only so many bytes are searched for. A match is then followed to its end.
_LONGEST_CUT = 32  # a longer start is found as a piece, or is no key's
_WORD = re.compile(rb"[\w+/=-]{16,}")
_RANDOM = re.compile(rb"\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z]")


class Literals:
    def __init__(self, values: tuple[str, ...]) -> None:
        self.values = values

    @cached_property
    def spellings(self) -> dict[str, str]:
        """With the value of each."""
        return {spelling: value for value in self.values for spelling in _spellings(value)}

    @cached_property
    def _whole(self) -> dict[bytes, bytes]:
        """Each spelling, by what is searched for. Cut short, even four characters say too much."""
        starts = {value[:length] for value in self.values for length in range(4, min(len(value), _LONGEST_CUT))}
        # A start that is all letters may be a word: "Loading..."
        cut = [f"{start}…" for start in starts] + [f"{start}..." for start in starts if not start.isalpha()]
        return {raw[:_LONGEST]: raw for raw in map(str.encode, (*cut, *self.spellings))}

    @cached_property
    def _anchors(self) -> dict[bytes, list[tuple[bytes, int]]]:
        """With the random words that each is in, and where."""
        anchors: dict[bytes, list[tuple[bytes, int]]] = {}
        for word in {word for value in self.values for word in _WORD.findall(value.encode()[:_LONGEST])}:
            if len(_RANDOM.findall(word)) >= 3:
                for at in range(0, len(word) - _ANCHOR + 1, _STRIDE):
                    anchors.setdefault(word[at : at + _ANCHOR], []).append((word, at))
        return anchors

    @cached_property
    def _pattern(self) -> Any:
        import re2

        longest_first = sorted({*self._whole, *self._anchors}, key=len, reverse=True)
        return re2.compile(b"|".join(map(re2.escape, longest_first)), forms.byte_options(64 << 20))

    def find(self, raw: bytes) -> Iterator[Span]:
        position = 0
        while self.values and (found := self._pattern.search(raw, position)):
            start, end = found.span()
            if span := self._extent(raw, start, end):
                yield *span, "variable"
            position = span[1] if span else start + 1

    def _extent(self, raw: bytes, start: int, end: int) -> tuple[int, int] | None:
        if whole := self._whole.get(raw[start:end]):
            return start, start + _common_length(raw[start : start + len(whole)], whole)
        for word, at in self._anchors[raw[start:end]]:
            before = _common_length(raw[max(start - at, 0) : start][::-1], word[:at][::-1])
            after = _common_length(raw[start : start + len(word) - at], word[at:])
            if before + after >= _PIECE and _RANDOM.search(raw, start - before, start + after):
                return start - before, start + after
        return None


def _spellings(value: str) -> set[str]:
    quoted = {quote(value), quote(value, safe=""), quote_plus(value)}
    in_json = {json.dumps(value, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)}
    once = {value, " ".join(value.split()), repr(value)[1:-1], html.escape(value), value.replace("/", "\\/"), *in_json}
    twice = {json.dumps(each, ensure_ascii=is_ascii)[1:-1] for each in once for is_ascii in (True, False)}
    return quoted | once | twice


def _common_length(one: bytes, other: bytes) -> int:
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
