"""The tests of `contains` and `matches`. Where text was redacted, they may be unsure."""

import json
import re
from unicodedata import normalize

from rolecall._internal.contract.pattern import Pattern
from rolecall._internal.contract.view import NO, UNSURE, YES, EventView, Test
from rolecall._internal.secrets.placeholders import PLACEHOLDER
from rolecall.redact import _could_be_removed

_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")


def _spellings(texts: list[str]) -> list[str]:
    """With each text as a reader would see it: JSON's escapes undone, and accents joined to their letters."""
    for text in texts:
        if not text.isascii() or "\\u" in text:
            read = (normalize("NFC", _ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), each)) for each in texts)
            return list(dict.fromkeys([*texts, *read]))
    return texts


def contains(literals: list[str]) -> Test:
    literals = _spellings(literals) if not any("\\u" in each for each in literals) else literals

    def test(view: EventView) -> int:
        if (texts := view.texts()) is None:
            return UNSURE
        texts = _spellings(texts)
        if not view.redacted:
            return any(literal in text for text in texts for literal in literals)
        if any(literal in part for text in texts for part in PLACEHOLDER.split(text) for literal in literals):
            return YES
        # An event that is marked, and has no placeholder here, was redacted by other hands or in another field.
        removed = {each for text in texts for each in PLACEHOLDER.findall(text)} or {""}
        return UNSURE if any(_could_be_removed(literal, each) for literal in literals for each in removed) else NO

    return test


def matches(patterns: list[Pattern]) -> Test:
    def test(view: EventView) -> int:
        if (texts := view.texts()) is None:
            return UNSURE
        texts = _spellings(texts)
        if not view.redacted:
            return any(pattern.is_in(text) for text in texts for pattern in patterns)
        if any(pattern.is_in(PLACEHOLDER.sub("\0", text)) for text in texts for pattern in patterns):
            return YES
        return NO if all(_starts_otherwise(each.text, text) for text in texts for each in patterns) else UNSURE

    return test


def _starts_otherwise(pattern: str, text: str) -> bool:
    """Whether a pattern such as `^ACCEPTED` fails on the text before its first placeholder, whatever that hides."""
    anchored = None if "|" in pattern else re.match(r"\^([\w :]+)(?![*?{])", pattern)
    if anchored is None:
        return False
    return any(a != b for a, b in zip(anchored[1], PLACEHOLDER.split(text)[0], strict=False))
