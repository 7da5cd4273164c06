"""Which answer a value came from: by its mark or, where that was cut off, by its likeness to a recent one."""

import re
from typing import Any

from rolecall._internal.samples import Path
from rolecall._internal.search.observe.marks import MARK
from rolecall._internal.search.observe.trace import RecordedReply

_RECENT = 6


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()


class Origins:
    def __init__(self) -> None:
        self._by_mark: dict[str, tuple[RecordedReply, Path]] = {}
        self._recent: list[tuple[RecordedReply, dict[Path, str]]] = []

    @property
    def latest(self) -> RecordedReply | None:
        return self._recent[0][0] if self._recent else None

    def add(self, answer: RecordedReply) -> None:
        texts = {path: value for path, value in answer.reply.values.items() if isinstance(value, str)}
        for path, text in texts.items():
            self._by_mark |= dict.fromkeys(MARK.findall(text), (answer, path))
        self._recent = [(answer, {path: _letters(text) for path, text in texts.items()}), *self._recent[: _RECENT - 1]]

    def by_mark(self, text: str) -> tuple[RecordedReply, Path] | None:
        known = (self._by_mark.get(mark.lower()) for mark in reversed(MARK.findall(text[-20_000:])))
        return next(filter(None, known), None)

    def of_text(self, text: str) -> tuple[RecordedReply, Path] | None:
        if MARK.search(text):
            return self.by_mark(text)
        if whole := next((answer for answer, _ in self._recent if answer.reply.text == text), None):
            return whole, ()
        if not (own := _letters(text[:2000])):
            return None
        for answer, texts in self._recent:
            for path, other in texts.items():
                if own == other or (min(len(own), len(other)) >= 3 and (own in other or other in own)):
                    return answer, path
        return None

    def of_number(self, number: Any) -> tuple[RecordedReply, Path, bool] | None:
        """The last is True if the number is the length of that text."""
        for answer, _ in self._recent:
            for path, value in answer.reply.values.items():
                if isinstance(value, str):
                    if number == len(value) > 3:
                        return answer, path, True
                    if number in map(float, re.findall(r"\d+(?:\.\d+)?", value[:200])):
                        return answer, path, False
                elif not isinstance(value, bool) and value == number:
                    return answer, path, False
        return None
