"""Made-up text carries a mark, by which it is found again in what the app compares."""

import re
import zlib
from typing import Any

from rolecall._internal.samples import Path
from rolecall._internal.search.plan import Asker
from rolecall._internal.search.trail import Said

NUMBER = 7  # made-up numbers are this, where they may be
# Letters only, to survive `.lower()` and filters, and no vowels, so that they spell no word.
_LETTERS = "bcdfghjklmnpqrstvwxz"
MARK = re.compile(f"zq[{_LETTERS}]{{3}}", re.I)
_MARKED_TEXT = re.compile(f"Sample text {MARK.pattern}")
_RECENT = 6


def marked_text(asker: Asker, path: Path = ()) -> str:
    """The same in every try. It has none of the words that apps look for, such as ok, no or end."""
    number = zlib.crc32(repr((tuple(asker), path)).encode())
    return "Sample text zq" + "".join(_LETTERS[number // 20**place % 20] for place in range(3))


def without_marks(text: str) -> str:
    return _MARKED_TEXT.sub("", text)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()


class Origins:
    """Which answer a value came from: by its mark or, where that was cut off, by its likeness to a recent one."""

    def __init__(self) -> None:
        self._by_mark: dict[str, tuple[Said, Path]] = {}
        self._recent: list[tuple[Said, dict[Path, str]]] = []

    @property
    def latest(self) -> Said | None:
        return self._recent[0][0] if self._recent else None

    def add(self, said: Said) -> None:
        texts = {path: value for path, value in said.move.values.items() if isinstance(value, str)}
        for path, text in texts.items():
            self._by_mark |= dict.fromkeys(MARK.findall(text), (said, path))
        self._recent = [(said, {path: _letters(text) for path, text in texts.items()}), *self._recent[: _RECENT - 1]]

    def by_mark(self, text: str) -> tuple[Said, Path] | None:
        marks = MARK.findall(text[-20_000:])
        return self._by_mark.get(marks[-1].lower()) if marks else None

    def of_text(self, text: str) -> tuple[Said, Path] | None:
        own = _letters(text[:2000])
        if whole := next((said for said, _ in self._recent if said.move.text == text and not MARK.search(text)), None):
            return whole, ()
        for said, texts in self._recent if own and not MARK.search(text) else ():
            for path, other in texts.items():
                if own == other or (min(len(own), len(other)) >= 3 and (own in other or other in own)):
                    return said, path
        return self.by_mark(text)

    def of_number(self, number: Any) -> tuple[Said, Path, bool] | None:
        """The last is True if the number is the length of that text."""
        for said, _ in self._recent:
            for path, value in said.move.values.items():
                if isinstance(value, str):
                    if number == len(value) > 3:
                        return said, path, True
                    if number in map(float, re.findall(r"\d+(?:\.\d+)?", value[:200])):
                        return said, path, False
                elif not isinstance(value, bool) and value == number:
                    return said, path, False
        return None
