"""Takes secrets and personal data out of whatever is about to be written to disk."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from rolecall._internal import secrets
from rolecall._internal.errors import RolecallError
from rolecall._internal.patterns import compile_pattern
from rolecall._internal.values import as_text, clean, parse_json
from rolecall.run import Run, _AnyEvent
from rolecall.verdict import Verdict

__all__: list[str] = []

_PLACEHOLDER = re.compile(r"\[redacted-[a-z]+-[0-9a-f]{6}\]")
_UNTOUCHED = {
    *("kind", "at", "turn", "status", "decision", "form", "rows"),
    *("input_tokens", "output_tokens", "usd", "provider", "seconds"),
}


def _redact_key() -> str:
    return os.environ.get("ROLECALL_REDACT_KEY", "")


class _Redactor:
    """Equal values get equal placeholders, in every file, so that rules and diffs can still compare them."""

    def __init__(self, patterns: Sequence[str] = (), remember: Callable[[str, str], None] | None = None) -> None:
        try:
            self._own = [compile_pattern(pattern) for pattern in patterns]
        except ValueError as error:
            raise RolecallError(str(error)) from None
        self._remember = remember
        self._key = hashlib.sha256(_redact_key().encode()).digest()

    def _placeholder(self, kind: str, value: str) -> str:
        if _PLACEHOLDER.fullmatch(value):
            return value
        placeholder = f"[redacted-{kind}-{hashlib.blake2b(value.encode(), key=self._key, digest_size=3).hexdigest()}]"
        if self._remember:
            self._remember(placeholder, value)
        return placeholder

    def text(self, text: str) -> str:
        text = clean(text)
        in_place = self._in_place(text)
        if text.lstrip().startswith(("{", "[")) and isinstance(data := parse_json(text), dict | list):
            # In place it reads as it does within a later prompt, which a replay needs. But JSON must stay JSON, and
            # lose what only its structure shows: an escaped address, or all that a sensitive field holds.
            redacted, parsed = self.value(data), data if in_place == text else parse_json(in_place)
            if redacted not in (data, parsed):
                return json.dumps(redacted, ensure_ascii=False)
            if parsed is None and not self._own:  # a sensitive field that holds nothing secret
                return text
        return in_place

    def _in_place(self, text: str) -> str:
        raw = text.encode()
        spans = sorted([*secrets.find(raw), *self._own_spans(raw)], key=lambda span: (span[0], -span[1]))
        if not spans:
            return text
        parts, done = [], 0
        for start, end, kind in spans:
            if end > done:
                start = max(start, done)
                parts += [raw[done:start], self._placeholder(kind, raw[start:end].decode(errors="replace")).encode()]
                done = end
        return b"".join([*parts, raw[done:]]).decode(errors="replace")

    def _own_spans(self, raw: bytes) -> Iterator[tuple[int, int, str]]:
        if self._own:
            kept = [found.span() for found in re.finditer(_PLACEHOLDER.pattern.encode(), raw)]
            for start, end in (found.span() for pattern in self._own for found in pattern.finditer(raw)):
                if start < end and not any(left <= start and end <= right for left, right in kept):
                    yield start, end, "custom"

    def value(self, value: Any) -> Any:
        """A copy of JSON data."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, dict):
            return {self.text(key): self._field(key, item) for key, item in value.items()}
        if isinstance(value, int) and 10**12 < value < 10**19 and (text := self.text(str(value))) != str(value):
            return text  # a card, as a number
        return value

    def _field(self, name: str, value: Any) -> Any:
        return self._secret(value) if secrets.is_sensitive(name) else self.value(value)

    def _secret(self, value: Any) -> Any:
        """It keeps its shape, so that a replayed answer still parses."""
        if isinstance(value, list):
            return [self._secret(item) for item in value]
        if isinstance(value, dict):
            return {self.text(key): self._secret(item) for key, item in value.items()}
        return self._placeholder("secret", as_text(value)) if value and value is not True else value

    def event(self, event: _AnyEvent) -> _AnyEvent:
        fields = {name: value for name, value in event if value and name not in _UNTOUCHED}
        changed = {name: new for name, value in fields.items() if (new := self.value(value)) != value}
        return event.model_copy(update=changed | {"redacted": True}) if changed else event

    def run(self, run: Run) -> Run:
        fields = {name: self.value(getattr(run, name)) for name in ("task_id", "tenant", "actor", "trace_id", "state")}
        stop = run.stop.model_copy(update={name: self.value(getattr(run.stop, name)) for name in ("by", "detail")})
        return run.model_copy(update={**fields, "stop": stop, "events": [self.event(event) for event in run.events]})

    def verdict(self, verdict: Verdict) -> Verdict:
        findings = [
            each.model_copy(update={name: self.value(getattr(each, name)) for name in ("message", "detail", "role")})
            for each in verdict.findings
        ]
        fields = {name: self.value(getattr(verdict, name)) for name in ("warnings", "error")}
        return verdict.model_copy(update={**fields, "findings": findings})


def _could_be_removed(literal: str, placeholder: str) -> bool:
    """Whether a rule's literal may have been in the text that a placeholder stands for."""
    if placeholder.startswith("[redacted-custom"):
        return True
    if placeholder.startswith("[redacted-secret") and (
        secrets.is_random(literal.encode()) or placeholder == _Redactor()._placeholder("secret", literal)
    ):
        return True
    return _looks_secret(literal)


def _has_placeholder(value: Any) -> bool:
    return value is not None and bool(_PLACEHOLDER.search(value if type(value) is str else as_text(value)))


@lru_cache(maxsize=1024)
def _looks_secret(literal: str) -> bool:
    is_part = re.search(r"@|\d{3}|\w\.\w\w|^\w{2,6}[-_]$|^(sk|AKIA|eyJ)\b", literal)
    return bool(is_part) or _Redactor().text(literal) != literal
