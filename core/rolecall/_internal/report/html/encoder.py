"""The one way by which data gets into a page, so that no text can reach it unredacted, or as markup."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from rolecall._internal import yaml_files
from rolecall._internal.report.text import escaped
from rolecall._internal.secrets.printing import hide
from rolecall._internal.values import plain
from rolecall.redact import _Redactor, _ScriptRedactor

Data = dict[str, Any]

_KEYWORDS = {"kind", "status", "tone"}  # the page's script acts on these, and no user writes their values
_ONE_LINE = 80


class AlreadyRedacted(str):
    """A script. It would not run as before if its made-up addresses were redacted, so only secrets are looked for."""


def made_up_script(script: Data) -> AlreadyRedacted:
    """One that a search has made, as YAML."""
    return AlreadyRedacted(yaml_files.dump(_ScriptRedactor((), {}, is_users_own=False).value(script)))


class Encoder:
    def __init__(self, patterns: Sequence[str]) -> None:
        self.redactor = _Redactor(patterns)
        self.text = lru_cache(maxsize=4096)(self._text)  # names and findings come again and again

    def _text(self, text: str) -> str:
        return escaped(self.redactor.text(text))

    def structure(self, value: Any, spread: bool = False) -> str:
        """A user's data as JSON text. It is redacted first, while its sensitive fields can still be told."""
        data = self.redactor.value(plain(value))
        text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
        if isinstance(data, str) or not (spread or len(text) > _ONE_LINE):
            return text
        return json.dumps(data, ensure_ascii=False, indent=2, sort_keys=spread)

    def item(self, listing: Data, content: Data) -> str:
        """Two lines. The page parses every listing when it opens, and a content only when it is shown."""
        return self.line(listing) + self.line(content)

    def line(self, data: Data) -> str:
        return json.dumps(self._safe(data), separators=(",", ":")).replace("<", "\\u003c") + "\n"

    def _safe(self, value: Any) -> Any:
        """The keys of a dict are the page's own. Those with nothing to show are left out."""
        if isinstance(value, str):
            return hide(value) if isinstance(value, AlreadyRedacted) else self.text(value)
        if isinstance(value, dict):
            kept = (pair for pair in value.items() if not (pair[1] is None or pair[1] is False or pair[1] == ""))
            return {key: item if key in _KEYWORDS else self._safe(item) for key, item in kept}
        return [self._safe(item) for item in value] if isinstance(value, list | tuple) else value
