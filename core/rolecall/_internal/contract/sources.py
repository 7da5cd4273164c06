"""Whether a value stands, whole, in any of many texts. A look-up does not read those that cannot have it."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import pairwise
from math import inf
from typing import Any

from rolecall._internal.contract.layers import stacked
from rolecall._internal.contract.where import is_number

# In scripts without spaces, each character is a word: Thai to Myanmar, Khmer, kana and Han. In Hangul, a
# particle follows its word without one.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_LETTERS = f"(?:[^\\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])++"  # with accents and vowel signs
# What makes one word of two: `jo.ann@x.org`, `A-17`, `10:30`, `O'Neil`, but not `Ann's`.
_JOINT = r"(?:[.@+/-]++(?<!\.\.)(?<!--)|(?<=\d):(?=\d)|['\u2019](?!s\b))"
_WHOLE = r"[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})++|[1-9]\d*+|0|(?<![\w.])(?=\.\d)"  # also grouped as in India, or left out
_WORD = re.compile(
    rf"""(?:\d++[十百千万亿萬億만천억]++)++\d*+  # not the number that it starts with
       | \d{{4}}-\d\d-\d\d(?=t\d\d:)  # the date of a time
       | (?P<with_comma> (?<!,)(?:(?<![\w-])-)?\d++,\d\d? ) (?![\w,])
       | (?P<number> (?:(?<![\w-])-)? (?:{_WHOLE}) (?:\.\d++)?+ ) (?!{_JOINT}?{_LETTERS})
       | {_LETTERS}(?:{_JOINT}{_LETTERS})*+
       | \S""",
    re.VERBOSE,
)


def words_of(value: Any) -> list[str]:
    """Text or a number in the form in which it is compared: case and spacing aside, and numbers by their value."""
    text = f"{Decimal(repr(value)):f}" if is_number(value) else str(value)
    if not text.isascii():
        text = re.sub(r"(?![0-9])\d", lambda digit: str(int(digit[0])), unicodedata.normalize("NFKC", text))
    words = []
    for word in _WORD.finditer(text.casefold()):
        if word.lastgroup:
            number = f"{Decimal(word[0].replace(',', '' if word['number'] else '.')):f}"
            words.append(number.rstrip("0").rstrip(".") if "." in number else number)
        else:
            words.append(word[0])
    return words


def scalars(data: Any, with_keys: bool = False) -> Iterator[Any]:
    if isinstance(data, dict):
        if with_keys:
            yield from data
        data = list(data.values())
    if isinstance(data, list):
        for item in data:
            yield from scalars(item, with_keys)
    else:
        yield data


class Sources:
    def __init__(self, earlier: Sequence["_Index"] = ()) -> None:
        self._layers = [*earlier, _Index()]
        self.add = self._layers[-1].add

    def branch(self) -> "Sources":
        return Sources(stacked(self._layers, _Index.merged))

    def first(self, words: list[str]) -> float:
        """The number of the first text that has them, or infinity."""
        for layer in self._layers:
            if (number := layer.first(words)) != inf:
                return number
        return inf

    def has(self, words: list[str]) -> bool:
        return self.first(words) != inf


class _Index:
    def __init__(self) -> None:
        self._size = 0  # in words
        self._first_with: dict[str, int] = {}  # by word
        self._texts_with: dict[tuple[str, str], list[tuple[int, str]]] = {}  # by two words that follow each other

    def __len__(self) -> int:
        return self._size

    def merged(self, newer: "_Index") -> "_Index":
        both = _Index()
        both._size = self._size + newer._size
        both._first_with = newer._first_with | self._first_with
        both._texts_with = self._texts_with | newer._texts_with
        for pair in self._texts_with.keys() & newer._texts_with.keys():
            both._texts_with[pair] = self._texts_with[pair] + newer._texts_with[pair]
        return both

    def add(self, data: Any, number: int = 0) -> None:
        """Texts are added in the order of their numbers."""
        for value in scalars(data, with_keys=True):
            words = [] if value is None else words_of(value)
            self._size += len(words)
            for word in words:
                self._first_with.setdefault(word, number)
            entry = number, _joined(words)
            for pair in set(pairwise(words)):
                self._texts_with.setdefault(pair, []).append(entry)

    def first(self, words: list[str]) -> float:
        if len(words) < 2:
            return self._first_with.get(words[0], inf) if words else inf
        wanted = _joined(words)
        fewest = min((self._texts_with.get(pair, []) for pair in pairwise(words)), key=len)
        return next((number for number, text in fewest if wanted in text), inf)


def _joined(words: list[str]) -> str:
    return f" {' '.join(words)} "
