"""Where the bytes of users' files become text.

A file is in the Unicode encoding that its first bytes show, and nothing is guessed. A byte that is no UTF-8 stays in
the text as a lone surrogate, as in Python's file names, so that whoever needs every character can refuse it.
"""

import io
import json
import re

_UNDECODED = re.compile("[\udc80-\udcff]")


def open_text(file: io.BufferedReader) -> io.TextIOWrapper:
    """Without its byte order mark, and with its line ends as they are. Broken UTF-16 raises `UnicodeError`."""
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), "surrogateescape", newline="")


def decode(raw: bytes) -> str:
    return open_text(io.BufferedReader(io.BytesIO(raw))).read()


def undecoded_line(text: str) -> int | None:
    """The first that has a byte which is no UTF-8."""
    found = _UNDECODED.search(text)
    return text.count("\n", 0, found.start()) + 1 if found else None
