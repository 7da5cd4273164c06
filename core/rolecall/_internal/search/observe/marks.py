"""Made-up text carries a mark, by which it is found again wherever it goes."""

import hashlib
import re
from collections.abc import Container
from itertools import count

NUMBER = 7  # made-up numbers are this, where they may be
# Letters only, to survive `.lower()` and filters, and no vowels, so that they spell no word.
_LETTERS = "bcdfghjklmnpqrstvwxz"
_LENGTH = 5
MARK = re.compile(f"zq[{_LETTERS}]{{{_LENGTH}}}", re.I)
# A plan has this mark, and the try gives each answer and field its own in that place.
PLACEHOLDER = "zq" + "b" * _LENGTH
SAMPLE = f"Sample text {PLACEHOLDER}"  # it has none of the words that apps look for, such as ok, no or end
_SAMPLE = re.compile(f"Sample text {MARK.pattern}")


def mark_for(place: object, taken: Container[str] = ()) -> str:
    """The same in every try, unless another place has it already."""
    for salt in count():
        digest = hashlib.blake2s(repr((place, salt)).encode(errors="replace"), digest_size=_LENGTH).digest()
        mark = "zq" + "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest)
        if mark not in taken and mark != PLACEHOLDER:
            break
    return mark


def as_planned(text: str) -> str:
    """The text with the placeholder for each mark."""
    return MARK.sub(PLACEHOLDER, text)


def without_samples(text: str, stand_in: str = "") -> str:
    return _SAMPLE.sub(stand_in, text)
