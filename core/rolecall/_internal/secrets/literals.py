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
from rolecall._internal.values import shared_start

# RE2 looks only for anchors, which keeps its pattern small. One is the first _ANCHOR bytes of a value. A traceback or a
# panel may show any piece of a random key, so that has one at every _STRIDE bytes, and each _PIECE bytes hold one.
_PIECE, _ANCHOR, _STRIDE = 8, 6, 3
_LONGEST_IN_PIECES = 2048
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
    def _wholes(self) -> dict[bytes, list[bytes]]:
        """By their anchor, longest first. Of a value that was cut short, even four characters say too much."""
        starts = {value[:length] for value in self.values for length in range(4, min(len(value), _LONGEST_CUT))}
        # A start that is all letters may be a word: "Loading..."
        cut = [f"{start}…" for start in starts] + [f"{start}..." for start in starts if not start.isalpha()]
        wholes: dict[bytes, list[bytes]] = {}
        for whole in sorted(map(str.encode, (*cut, *self.spellings)), key=len, reverse=True):
            wholes.setdefault(whole[:_ANCHOR], []).append(whole)
        return wholes

    @cached_property
    def _words(self) -> dict[bytes, list[tuple[bytes, int]]]:
        """The random words that each anchor is in, and where."""
        words: dict[bytes, list[tuple[bytes, int]]] = {}
        for word in {word for value in self.values for word in _WORD.findall(value.encode()[:_LONGEST_IN_PIECES])}:
            if len(_RANDOM.findall(word)) >= 3:
                for at in range(0, len(word) - _ANCHOR + 1, _STRIDE):
                    words.setdefault(word[at : at + _ANCHOR], []).append((word, at))
        return words

    @cached_property
    def _patterns(self) -> tuple[Any, Any]:
        """A set says much sooner that a text has no anchor, and the pattern says where one is."""
        import re2

        pattern = b"|".join(map(re2.escape, sorted({*self._wholes, *self._words})))
        options = forms.byte_options(64 << 20)
        as_set = re2.Set.SearchSet(options)
        as_set.Add(pattern)
        as_set.Compile()
        return as_set, re2.compile(pattern, options)

    def find(self, raw: bytes) -> Iterator[Span]:
        if not (self.values and self._patterns[0].Match(raw)):
            return
        position = 0
        while found := self._patterns[1].search(raw, position):
            if span := self._around(raw, *found.span()):
                yield *span, "variable"
            position = span[1] if span else found.start() + 1

    def _around(self, raw: bytes, start: int, end: int) -> tuple[int, int] | None:
        for whole in self._wholes.get(raw[start:end], ()):
            if raw.startswith(whole, start):
                return start, start + len(whole)
        for word, at in self._words.get(raw[start:end], ()):
            before = shared_start(raw[max(start - at, 0) : start][::-1], word[:at][::-1])
            after = shared_start(raw[start : start + len(word) - at], word[at:])
            if before + after >= _PIECE and _RANDOM.search(raw, start - before, start + after):
                return start - before, start + after
        return None


def _spellings(value: str) -> set[str]:
    quoted = {quote(value), quote(value, safe=""), quote_plus(value)}
    in_json = {json.dumps(value, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)}
    once = {value, repr(value)[1:-1], html.escape(value), value.replace("/", "\\/"), *in_json}
    twice = {json.dumps(each, ensure_ascii=is_ascii)[1:-1] for each in once for is_ascii in (True, False)}
    every = {*quoted, *once, *twice, " ".join(value.split())}
    return {each for each in every if len(each) >= _ANCHOR}
