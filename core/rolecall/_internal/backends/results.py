"""`$result` in a script: what a tool has returned, for a reply that needs it."""

import threading
from typing import Any

from rolecall._internal.errors import ScriptRanDry
from rolecall._internal.names import fold, near_miss, nearest
from rolecall._internal.values import parse_result, shorten

KEY = "$result"


def check_references(value: Any) -> Any:
    """Raises ValueError for a malformed `$result` reference."""
    if isinstance(value, dict) and KEY in value:
        if not (isinstance(value[KEY], str) and value.keys() <= {KEY, "path"}):
            raise ValueError(f"expected {{{KEY}: TOOL}}, and perhaps a path")
    elif isinstance(value, dict | list):
        if misspelt := next((key for key in value if isinstance(key, str) and _is_misspelt(key)), None):
            raise ValueError(f"{misspelt}: did you mean {{{KEY}: TOOL}}?")
        for item in value.values() if isinstance(value, dict) else value:
            check_references(item)
    return value


def _is_misspelt(key: str) -> bool:
    return key.startswith("$") and (fold(key) == fold(KEY) or near_miss(key, [KEY]) is not None)


class LatestResults:
    def __init__(self) -> None:
        self._texts: dict[str, tuple[str, str]] = {}
        self._lock = threading.Lock()

    def take(self, tool: str, text: str) -> None:
        with self._lock:
            self._texts[fold(tool)] = tool, text

    def filled(self, value: Any, role: str) -> Any:
        if isinstance(value, list):
            return [self.filled(item, role) for item in value]
        if not isinstance(value, dict):
            return value
        if KEY not in value:
            return {key: self.filled(item, role) for key, item in value.items()}
        tool, what = value[KEY], f"the script has {role} use the result of {value[KEY]}"
        with self._lock:
            if fold(tool) not in self._texts:
                hint = (
                    nearest(tool, dict(self._texts.values())) if self._texts else "nor has any, and `serve` sees none"
                )
                raise ScriptRanDry(f"{what}, which has given none; {hint}")
            text = self._texts[fold(tool)][1]
        if "path" not in value:
            return text
        found = parse_result(text)
        try:
            for step in str(value["path"]).split("."):
                found = found[int(step)] if isinstance(found, list) else found[step]
        except (LookupError, TypeError, ValueError):
            raise ScriptRanDry(f"{what}, which is not JSON with {value['path']} in it: {shorten(text)}") from None
        return found
