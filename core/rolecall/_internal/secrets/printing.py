"""Hides secrets in what is printed. Personal data stays: whoever approves a payment must see to whom it goes."""

import json
from collections.abc import Callable
from typing import Any

from rolecall._internal.secrets import forms, variables
from rolecall._internal.secrets.placeholders import Span, current_key, placeholder, replace_spans


def _spans(raw: bytes) -> list[Span]:
    return [*variables.known().find(raw), *forms.find(raw, "printed")] if len(raw) >= forms.SHORTEST - 1 else []


def _untagged(kind: str, secret: str) -> str:
    return f"[redacted-{kind}]"


def _tagged(kind: str, secret: str) -> str:
    return placeholder(kind, secret, current_key())


def hide_bytes(raw: bytes) -> bytes:
    return replace_spans(raw, _spans(raw), _untagged)


def hide(text: str) -> str:
    return _replaced(text, _spans, _untagged)


def hide_variables(text: str) -> str:
    """Only the values of secret variables."""
    return _replaced(text, lambda raw: list(variables.known().find(raw)), _untagged)


def _replaced(text: str, find: Callable[[bytes], list[Span]], stand_in: Callable[[str, str], str]) -> str:
    raw = text.encode(errors="backslashreplace")
    spans = find(raw)
    return replace_spans(raw, spans, stand_in).decode(errors="replace") if spans else text


def hide_in_json(lines: bytes) -> bytes:
    """JSON Lines stay valid. A program reads them, so a placeholder has its tag, and a Run's event its mark."""
    if not _spans(lines):
        return lines
    return b"\n".join(_hidden_line(line) if _spans(line) else line for line in lines.split(b"\n"))


def _hidden_line(line: bytes) -> bytes:
    data = json.loads(line)
    hidden = _hidden(data)
    for event, before in zip(hidden.get("events", ()), data.get("events", ()), strict=True):
        if event != before:
            event["redacted"] = True
    return json.dumps(hidden, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def _hidden(value: Any) -> Any:
    if isinstance(value, dict):
        return {_hidden(key): _hidden_field(key, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_hidden(item) for item in value]
    if isinstance(value, int) and str(value) in variables.known().spellings:
        return _tagged("variable", str(value))
    return _replaced(value, _spans, _tagged) if isinstance(value, str) else value


def _hidden_field(name: str, value: Any) -> Any:
    hidden = _hidden(value)
    if isinstance(hidden, str) and forms.is_sensitive(name):
        labelled = f"{name}={hidden}"
        if hide(labelled) != labelled:
            return _tagged("secret", value)
    return hidden
