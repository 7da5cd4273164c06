"""A contract's patterns: RE2's syntax and linear time, with Python's meanings for `\\b`, `\\w`, `\\d`, `\\s` and `$`.

RE2 knows those for ASCII alone. The classes are written out as ranges. A word boundary cannot be, so for a pattern
that has one, text in other scripts is padded: each character stands between two ASCII characters that are a word
character, a line end or neither, as it is itself. Each atom of the pattern then takes three characters.
"""

import re
import sys
import unicodedata
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import Any

from rolecall._internal.patterns import compile_pattern
from rolecall._internal.values import clean

_PARTS = re.compile(
    r"""(?P<syntax> \(\?P?<\w+> | \(\?[a-zA-Z-]*[:)] | \{\d+(?:,\d*)?\} | [()|*+?^] | \\[AzbB] )
      | \\Q(?P<quoted>.*?)(?:\\E|\Z)
      | \[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]
      | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\[0-7]{1,3} | \\. | .""",
    re.VERBOSE | re.DOTALL,
)
_MAX_MEMORY = 256 << 20  # bytes that RE2 may use, since `\w{500}` is large for all scripts
_ASCII, _UNICODE = 128, sys.maxunicode + 1


class Pattern:
    def __init__(self, text: str) -> None:
        """Raises ValueError, with the cause, for a pattern that RE2 does not accept."""
        self.text = text
        self._parts = list(_PARTS.finditer(text))
        compile_pattern("".join(r"\z" if part[0] == r"\Z" else part[0] for part in self._parts))
        self._has_boundary = any(part[0] in (r"\b", r"\B") for part in self._parts)
        self._for_ascii = compile_pattern(self._rewritten(_ASCII, "{}"), _MAX_MEMORY)

    @cached_property
    def _for_any_script(self) -> Any:
        if not self._has_boundary:
            return compile_pattern(self._rewritten(_UNICODE, "{}"), _MAX_MEMORY)
        return compile_pattern(f"(?s:...)*?({self._rewritten(_UNICODE, '(?:(?s:.){}(?s:.))')})", _MAX_MEMORY)

    def _rewritten(self, characters: int, atom: str) -> str:
        """`atom` is the form in which it takes one character of the text."""
        rewritten = []
        for part in self._parts:
            if part["syntax"] or part[0] == r"\Z":
                rewritten.append(part["syntax"] or r"\z")
            elif part["quoted"] is not None:
                rewritten += [atom.format(_escaped(ord(each))) for each in part["quoted"]]
            elif part[0] == "$":  # also before a last line end
                rewritten.append("(?:$|" + atom.format(r"\n") + r"\z)")
            else:
                rewritten.append(atom.format(_with_ranges(part[0], characters)))
        return "".join(rewritten)

    def is_in(self, text: str) -> bool:
        if text.isascii():  # on bytes, RE2's wrapper has no offsets to convert
            return self._for_ascii.search(text.encode()) is not None
        return next(self.spans(text), None) is not None

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Where each match starts and ends."""
        text = clean(text)
        if text.isascii() or not self._has_boundary:
            compiled = self._for_ascii if text.isascii() else self._for_any_script
            yield from (found.span() for found in compiled.finditer(text))
            return
        padded, offset, index = "".join(map(_padded, text)).encode(), 0, 0
        while found := self._for_any_script.match(padded, offset):
            start = index + len(padded[offset : found.start(1)].decode()) // 3
            offset, index = found.end(1), start + len(found[1].decode()) // 3
            yield start, index
            if index == len(text):
                return
            if start == index:
                offset, index = offset + len(_padded(text[index]).encode()), index + 1


def _is_word(character: str) -> bool:
    """Unlike Python, it takes accents and vowel signs for part of their word, but not the marks of an emoji."""
    if unicodedata.category(character) in ("Mn", "Mc"):
        return not "\ufe00" <= character <= "\ufe0f"
    return character.isalnum() or character == "_"


@lru_cache(maxsize=8192)
def _padded(character: str) -> str:
    if character == "\n":
        return "\n\n\n"
    pad = "_" if _is_word(character) else " "
    return pad + character + pad


def _with_ranges(atom: str, characters: int) -> str:
    def written_out(escape: re.Match[str]) -> str:
        if escape[1] not in "wWdDsS":
            return escape[0]
        ranges = _ranges(escape[1], characters)
        if atom == escape[0]:
            return f"[{ranges}]"
        return ranges + r"\-" if escape[2] else ranges  # a dash after them must not start another range

    return re.sub(r"\\(.)(-?)", written_out, atom, flags=re.DOTALL)


@cache
def _ranges(letter: str, characters: int) -> str:
    belongs = {"w": _is_word, "d": str.isdecimal, "s": str.isspace}[letter.lower()]
    # Past the first four planes there are no letters, digits or spaces.
    members = bytes(map(belongs, map(chr, range(min(characters, 0x40000))))).ljust(characters, b"\0")
    stretches = re.finditer(b"\1+" if letter.islower() else b"\0+", members)
    return "".join(f"{_escaped(each.start())}-{_escaped(each.end() - 1)}" for each in stretches)


def _escaped(code: int) -> str:
    return f"\\x{{{code:x}}}"
