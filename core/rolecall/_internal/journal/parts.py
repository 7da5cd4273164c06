"""Keeps each stretch of a job's model requests once, since every request repeats most of an earlier one.

A request's JSON is cut into pieces, at places that its own text decides, so that what was inserted moves no later cut.
The pieces' names are grouped in the same way, and so are the groups' names, up to one root. A request then adds its
new text and a few groups on each level, wherever it differs: in a list of messages, or inside one long prompt.

How a part is named is a stored format. Where the cuts are is not.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

Part = str | list[str]  # text, or the names of other parts

_PIECE = re.compile(r".{1,32}[^\\}]{0,2000}")  # up to the end of a line or of an object
_LARGEST_GROUP = 24


def _name(part: Part) -> str:
    text = f"t{part}" if isinstance(part, str) else f"g{''.join(part)}"
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()


def _groups(names: list[str]) -> Iterator[list[str]]:
    group: list[str] = []
    for name in names:
        group.append(name)
        if len(group) == _LARGEST_GROUP or (len(group) > 1 and name[0] in "012"):
            yield group
            group = []
    if group:
        yield group


class Parts:
    def __init__(self) -> None:
        self._known: dict[str, Part] = {}

    def add(self, parts: Iterable[Part]) -> None:
        self._known.update((_name(part), part) for part in parts)

    def split(self, value: Any) -> tuple[str, list[Part]]:
        """The name of the whole, and those of its parts that were not added yet."""
        new: dict[str, Part] = {}
        level: list[Part] = _PIECE.findall(json.dumps(value, ensure_ascii=False))
        while True:
            names = [_name(part) for part in level]
            new.update(pair for pair in zip(names, level, strict=True) if pair[0] not in self._known)
            if len(names) == 1:
                return names[0], list(new.values())
            level = list(_groups(names))

    def join(self, name: str) -> Any:
        return json.loads(self._text(name))

    def _text(self, name: str) -> str:
        part = self._known[name]
        return part if isinstance(part, str) else "".join(map(self._text, part))
