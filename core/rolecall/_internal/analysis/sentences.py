"""A prompt as sentences, with a name in place of each text that it only passes on, and where two such lists differ."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from rolecall._internal.patterns import without_ids_and_times
from rolecall._internal.samples import leaves
from rolecall._internal.values import as_text, parse_result, shared_start

QUOTE = "\ue000"  # stands for a text that is passed on
_BREAK = re.compile(r"\n|(?<=[.!?])(?<!^\d\.)\s|(?<=[\u3002\uff01\uff1f])", re.MULTILINE)
_CONTEXT = 12  # words that are shown on each side of a change
_MOST_WORDS = 80


@dataclass(frozen=True)
class Sentence:
    key: str  # what is compared: it has QUOTE for what is passed on, and no id or time
    shown: str  # with `{researcher}` for the researcher's text
    sent: str

    @property
    def has_own_words(self) -> bool:
        return QUOTE not in self.key or any(map(str.isalnum, self.key))


def comparable(text: str) -> str:
    return " ".join(without_ids_and_times(text).split())


def split(text: str) -> list[str]:
    return [part for part in map(str.strip, _BREAK.split(text)) if part]


def only_value(text: str) -> str:
    """Of JSON with one value in it. Any other text stays as it is."""
    data = parse_result(text)
    values = list(_value_texts(data)) if isinstance(data, dict) else []
    return values[0] if len(values) == 1 else text


def spellings(text: str) -> set[str]:
    """The forms in which an app passes a text on: as it is, inside JSON or a `repr`, or field by field."""
    data = parse_result(text)
    found = {text, *_value_texts(data)} if isinstance(data, dict | list) else {text}
    found |= {form for each in found for form in (json.dumps(each)[1:-1], repr(each)[1:-1])}
    if isinstance(data, dict | list):
        found |= {as_text(data), repr(data), json.dumps(data, ensure_ascii=False, separators=(",", ":"))}
    return {each.strip() for each in found} - {""}


def _value_texts(data: Any) -> Iterator[str]:
    return (text for _, value in leaves(data) for text in {as_text(value), str(value)})


def sentences(text: str, said: Mapping[str, str]) -> list[Sentence]:
    """`said` has the name of the author of each text that this one may pass on."""
    text = text.replace(QUOTE, " ")
    marked, quotes, position = "", [], 0
    for start, end in _quoted_spans(text, said):
        marked += text[position:start] + QUOTE
        quotes.append(text[start:end])
        position = end
    found, left = [], iter(quotes)
    for part in split(marked + text[position:]):
        shown, *rest = part.split(QUOTE)
        sent = shown
        for words in rest:
            quote = next(left)
            shown, sent = f"{shown}{{{said[quote]}}}{words}", sent + quote + words
        found.append(Sentence(comparable(part), shown, sent))
    return found


def _quoted_spans(text: str, said: Iterable[str]) -> list[tuple[int, int]]:
    """The longest texts come first, and none starts or ends inside a word."""
    taken, spans = bytearray(len(text)), []
    for each in sorted((each for each in said if each in text), key=len, reverse=True):
        start = text.find(each)
        while start >= 0:
            end = start + len(each)
            if not (_is_in_word(text, start) or _is_in_word(text, end)) and taken.find(1, start, end) < 0:
                taken[start:end] = b"\1" * len(each)
                spans.append((start, end))
            start = text.find(each, end)
    return sorted(spans)


def _is_in_word(text: str, at: int) -> bool:
    pair = text[max(at - 1, 0) : at + 1]
    return len(pair) == 2 and pair.isascii() and pair.isalnum()


def changed_runs(
    ours: Sequence[Sentence], theirs: Sequence[Sentence], by_sent: bool = False
) -> Iterator[tuple[Sequence[Sentence], Sequence[Sentence]]]:
    """Each stretch of sentences that differs, with what the other side has in its place."""
    left, right = [[comparable(each.sent) if by_sent else each.key for each in side] for side in (ours, theirs)]
    for tag, i, j, k, m in SequenceMatcher(None, left, right).get_opcodes():
        if tag != "equal":
            yield ours[i:j], theirs[k:m]


def changed_words(one: str, other: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What is left of each without the words that both begin and end with."""
    ours, theirs = (re.findall(r"\w+|\S", comparable(text)) for text in (one, other))
    start, end = _shared_ends(ours, theirs)
    return tuple(ours[start : len(ours) - end]), tuple(theirs[start : len(theirs) - end])


def excerpts(one: str, other: str) -> tuple[str, str]:
    """Both texts, or of long ones the words around the change."""
    sides = one.split(), other.split()
    start, end = _shared_ends(*sides)

    def excerpt(words: list[str]) -> str:
        if len(words) <= 3 * _CONTEXT:
            return " ".join(words)
        first = max(start - _CONTEXT, 0)
        last = min(len(words) - end + _CONTEXT, first + _MOST_WORDS)
        return ("… " if first else "") + " ".join(words[first:last]) + (" …" if last < len(words) else "")

    return excerpt(sides[0]), excerpt(sides[1])


def _shared_ends(ours: list[str], theirs: list[str]) -> tuple[int, int]:
    start = shared_start(ours, theirs)
    return start, shared_start(ours[start:][::-1], theirs[start:][::-1])
