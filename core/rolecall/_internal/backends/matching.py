"""When two requests are the same one, and how they differ if they are not."""

import difflib
import json
import os
from collections.abc import Sequence
from typing import Any

from rolecall._internal import yaml_files
from rolecall._internal.errors import RolecallError
from rolecall._internal.patterns import compile_pattern
from rolecall._internal.secrets.placeholders import KEYED
from rolecall._internal.secrets.printing import hide

_IGNORED_KEYS = ("stream", "stream_options", "user", "metadata", "safety_identifier", "prompt_cache_key")
_TOOL_LISTS = ("tools", "toolConfig", "functionDeclarations", "function_declarations")
MASKED = "<masked>"


class Matcher:
    def __init__(self, masks: Sequence[str]) -> None:
        try:
            self._masks = [compile_pattern(mask) for mask in dict.fromkeys(masks)]
        except ValueError as error:
            raise RolecallError(f"mask: {error}") from None

    def normal(self, body: Any) -> Any:
        return {key: self.masked(body[key]) for key in sorted(body) if key not in _IGNORED_KEYS}

    def key(self, body: Any) -> str:
        return json.dumps(self.compared(body), sort_keys=True)

    def compared(self, body: Any) -> Any:
        return _with_tools_sorted(self.normal(body))

    def masked(self, value: Any) -> Any:
        if not self._masks:
            return value
        if isinstance(value, dict):
            return {key: self.masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.masked(item) for item in value]
        if isinstance(value, str):
            for mask in self._masks:
                value = MASKED.join(_masked(mask, part) for part in value.split(MASKED))
        return value


def _masked(mask: Any, text: str) -> str:
    """A mask for digits or ids must leave a placeholder's tag whole."""
    inside = {at for found in KEYED.finditer(text) for at in range(found.start() + 1, found.end())}
    return str(mask.sub(lambda found: MASKED if inside.isdisjoint(found.span()) else found[0], text))


def _with_tools_sorted(value: Any) -> Any:
    """An app may build its tools from a set, whose order differs from one process to the next."""
    if isinstance(value, list):
        return sorted(map(_with_tools_sorted, value), key=lambda each: json.dumps(each, sort_keys=True))
    if isinstance(value, dict):
        return {key: _with_tools_sorted(item) if key in _TOOL_LISTS else item for key, item in value.items()}
    return value


def difference(before: Any, now: Any) -> str:
    """A short unified diff. Of a long line it keeps the part around the change."""
    texts = [yaml_files.dump(json.loads(json.dumps(each, sort_keys=True))) for each in (before, now)]
    old, new = [hide(text).splitlines() for text in texts]
    lines = list(difflib.unified_diff(old, new, "recorded", "now", n=1, lineterm=""))
    if not lines:
        return "(the two differ only in a secret)"
    changed = [line[1:] for line in lines[2:] if line[0] in "+-"]
    skip = max(len(os.path.commonprefix(changed)) - 60, 0) if len(changed) > 1 else 0  # noqa: RUF071  # text, not paths
    shown = [line[0] + "…" + line[skip:][:200] if skip and len(line) > 200 else line[:400] for line in lines]
    if len(shown) > 40:
        shown = [*shown[:40], "…"]
    return "\n".join(shown)
