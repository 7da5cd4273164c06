"""What stands in for a secret: `[redacted-KIND-TAG]`.

A tag is 6 hex digits that name a key, and 16 that are the value's hash under that key. Tags can be compared only if
they name the same key. Files from earlier releases have tags of 6 digits in all, which name none.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from rolecall._internal.secrets.key_files import KEY_BYTES, key_path, read_key

PLACEHOLDER = re.compile(r"\[redacted-[a-z]+-[0-9a-f]{6}(?:[0-9a-f]{16})?\]")
KEYED = re.compile(r"\[redacted-[a-z]+-[0-9a-f]{22}\]")
_ANY = re.compile(rb"\[redacted-[a-z]+(?:-[0-9a-f]{6}(?:[0-9a-f]{16})?)?\]")  # a printed one has no tag
_PROCESS_KEY = os.urandom(KEY_BYTES)  # made at import, so that forks share it

Span = tuple[int, int, str]  # where a secret starts and ends in UTF-8 text, and its kind


def shared_key() -> str:
    return os.environ.get("ROLECALL_REDACT_KEY", "")


def current_key(create: bool = False) -> bytes:
    """The shared key, or else the user's own. Without either, it is one that ends with this process."""
    if shared := shared_key():
        return os.fsencode(shared)
    try:
        saved = read_key(key_path("redact.key"), create)
    except (OSError, RuntimeError):  # the latter if there is no home
        return _PROCESS_KEY
    return saved if len(saved) >= KEY_BYTES else _PROCESS_KEY


@lru_cache(maxsize=8)
def name_of_key(key: bytes) -> str:
    return hashlib.blake2b(key, person=b"rolecall key", digest_size=3).hexdigest()


def placeholder(kind: str, value: str, key: bytes) -> str:
    digest = hashlib.blake2b(value.encode(), key=hashlib.sha256(key).digest(), digest_size=8)
    return f"[redacted-{kind}-{name_of_key(key)}{digest.hexdigest()}]"


def short_placeholder(kind: str, value: str, shared: str) -> str:
    """As earlier releases wrote it. It is only ever made to be compared with what they stored."""
    digest = hashlib.blake2b(value.encode(), key=hashlib.sha256(shared.encode()).digest(), digest_size=3)
    return f"[redacted-{kind}-{digest.hexdigest()}]"


def kind_of(placeholder: str) -> str:
    return placeholder.split("-")[1].rstrip("]")


def tag_of(placeholder: str) -> str:
    return placeholder.rpartition("-")[2].rstrip("]")


def key_name_in(placeholder: str) -> str:
    """Empty for a short tag."""
    return tag_of(placeholder)[:-16]


def replace_spans(raw: bytes, spans: Iterable[Span], stand_in: Callable[[str, str], str]) -> bytes:
    """`stand_in` takes a kind and a secret. Of two spans that start alike the longer wins, and then the first."""
    ordered = sorted(spans, key=lambda span: (span[0], -span[1]))
    if not ordered:
        return raw
    # A tag may look like an IBAN, or fit a user's pattern.
    placeholder_ends = {at: found.end() for found in _ANY.finditer(raw) for at in range(*found.span())}
    parts, done = [], 0
    for start, end, kind in ordered:
        if end > max(start, done, placeholder_ends.get(start, 0)):
            start = max(start, done)
            parts += [raw[done:start], stand_in(kind, raw[start:end].decode(errors="replace")).encode()]
            done = end
    return b"".join([*parts, raw[done:]])
