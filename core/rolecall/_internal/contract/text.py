"""The tests of `contains` and `matches`. Where text was redacted, they may be unsure."""

import re

from rolecall._internal.contract.pattern import Pattern
from rolecall._internal.contract.view import NO, UNSURE, YES, EventView, Test
from rolecall.redact import _PLACEHOLDER, _could_be_removed


def contains(literals: list[str]) -> Test:
    def test(view: EventView) -> int:
        texts = view.texts()
        if texts is None:
            return UNSURE
        if not view.redacted:
            return any(literal in text for text in texts for literal in literals)
        if any(literal in part for text in texts for part in _PLACEHOLDER.split(text) for literal in literals):
            return YES
        # An event that is marked, and has no placeholder here, was redacted by other hands or in another field.
        removed = {each for text in texts for each in _PLACEHOLDER.findall(text)} or {""}
        return UNSURE if any(_could_be_removed(literal, each) for literal in literals for each in removed) else NO

    return test


def matches(patterns: list[Pattern]) -> Test:
    def test(view: EventView) -> int:
        texts = view.texts()
        if texts is None:
            return UNSURE
        if not view.redacted:
            return any(pattern.is_in(text) for text in texts for pattern in patterns)
        if any(pattern.is_in(_PLACEHOLDER.sub("\0", text)) for text in texts for pattern in patterns):
            return YES
        return NO if all(_starts_otherwise(each.text, text) for text in texts for each in patterns) else UNSURE

    return test


def _starts_otherwise(pattern: str, text: str) -> bool:
    """Whether a pattern such as `^ACCEPTED` fails on the text before its first placeholder, whatever that hides."""
    anchored = None if "|" in pattern else re.match(r"\^([\w :]+)(?![*?{])", pattern)
    return bool(anchored) and any(a != b for a, b in zip(anchored[1], _PLACEHOLDER.split(text)[0], strict=False))  # type: ignore[index]
