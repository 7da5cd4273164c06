"""Compares the sentences of two texts, and quotes them in a message."""

import json

from rolecall._internal.values import shorten

_LONGEST_QUOTE = 200


def lacking(sentences: list[str], others: list[str]) -> list[str]:
    """Those that the others lack. One side may run two texts together, or end one with other punctuation."""
    whole = " " + " ".join(each.rstrip(".:") for each in others) + " "
    return [each for each in sentences if f" {each.rstrip('.:')} " not in whole]


def quoted(text: str) -> str:
    return json.dumps(shorten(text, _LONGEST_QUOTE), ensure_ascii=False)


def quoted_together(sentences: list[str]) -> list[str]:
    """One quote with all of them, or none if there are none."""
    return [quoted(" ".join(sentences))] if sentences else []
