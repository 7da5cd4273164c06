"""Takes secrets and personal data out of whatever is about to be written to disk."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from rolecall._internal.errors import RolecallError
from rolecall._internal.patterns import compile_pattern
from rolecall._internal.samples import invented
from rolecall._internal.secrets import forms, placeholders, variables
from rolecall._internal.secrets.placeholders import PLACEHOLDER, Span
from rolecall._internal.values import as_text, clean, parse_json
from rolecall.run import Run, _AnyEvent
from rolecall.verdict import Finding, Verdict

__all__: list[str] = []

_UNTOUCHED = {
    *("kind", "at", "turn", "status", "decision", "form", "rows"),
    *("input_tokens", "output_tokens", "usd", "provider", "seconds"),
}
_MADE_UP = re.compile(rb"made\.up@.*|(planted|someone)@example\.(com|net)")


class _Redactor:
    """Under one key, equal values get equal placeholders in every file, so that rules and diffs can compare them.

    The user's key is made when a Run first needs it. A report alone leaves nothing in the home folder.
    """

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        try:
            self._own = [compile_pattern(pattern) for pattern in patterns]
        except ValueError as error:
            raise RolecallError(str(error)) from None
        self._keys: dict[bool, bytes] = {}
        self._creates_key = False
        self._removed: dict[str, str] | None = None
        variables.read_files()

    def _replace(self, kind: str, value: str) -> str:
        placeholder = self._placeholder(kind, value)
        if self._removed is not None:
            self._removed[placeholder] = value
        return placeholder

    def _placeholder(self, kind: str, value: str) -> str:
        if self._creates_key not in self._keys:
            self._keys[self._creates_key] = placeholders.current_key(self._creates_key)
        return placeholders.placeholder(*self._identify(kind, value), self._keys[self._creates_key])

    def _identify(self, kind: str, value: str) -> tuple[str, str]:
        """A variable's value is the same secret under any label, and in any encoding."""
        spellings = variables.known().spellings
        return ("variable", spellings[value]) if value in spellings else (kind, value)

    def _spans(self, raw: bytes) -> list[Span]:
        return [*variables.known().find(raw), *forms.find(raw), *self._own_spans(raw)]

    def _own_spans(self, raw: bytes) -> Iterator[Span]:
        return ((found.start(), found.end(), "custom") for pattern in self._own for found in pattern.finditer(raw))

    def text(self, text: str) -> str:
        text = clean(text)
        in_place = self._in_place(text)
        if text.lstrip().startswith(("{", "[")) and isinstance(data := parse_json(text), dict | list):
            # In place it reads as it does within a later prompt, which a replay needs. But JSON must stay JSON, and
            # lose what only its structure shows: an escaped address, or all that a sensitive field holds.
            redacted = self.value(data)
            parsed = data if in_place == text else parse_json(in_place)
            if redacted not in (data, parsed):
                return json.dumps(redacted, ensure_ascii=False)
            if parsed is None and not self._own:  # a sensitive field that holds nothing secret
                return text
        return in_place

    def _in_place(self, text: str) -> str:
        raw = text.encode()
        spans = self._spans(raw)
        return placeholders.replace_spans(raw, spans, self._replace).decode(errors="replace") if spans else text

    def value(self, value: Any) -> Any:
        """A copy of JSON data."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, dict):
            return {self.text(key): self._field(key, item) for key, item in value.items()}
        if isinstance(value, int) and 10**7 <= value < 10**19 and (text := self._number(value)) != str(value):
            return text
        return value

    def value_and_secrets(self, value: Any) -> tuple[Any, dict[str, str]]:
        """Also what each of its new placeholders stands for."""
        self._removed = {}
        return self.value(value), self._removed

    def _number(self, value: int) -> str:
        """It may be a card, or a password."""
        text = str(value)
        return self.text(text) if value > 10**12 or text in variables.known().spellings else text

    def _field(self, name: str, value: Any) -> Any:
        return self._secret(value) if forms.is_sensitive(name) else self.value(value)

    def _secret(self, value: Any) -> Any:
        """It keeps its shape, so that a replayed answer still parses."""
        if isinstance(value, list):
            return [self._secret(item) for item in value]
        if isinstance(value, dict):
            return {self.text(key): self._secret(item) for key, item in value.items()}
        if not value or value is True or PLACEHOLDER.fullmatch(as_text(value)):
            return value
        return self._replace("secret", as_text(value))

    def event(self, event: _AnyEvent) -> _AnyEvent:
        self._creates_key = True
        fields = {name: value for name, value in event if value and name not in _UNTOUCHED}
        changed = {name: new for name, value in fields.items() if (new := self.value(value)) != value}
        return event.model_copy(update=changed | {"redacted": True}) if changed else event

    def run(self, run: Run) -> Run:
        self._creates_key = True
        names = ("task_id", "tenant", "actor", "trace_id", "thread", "state")
        fields = {name: self.value(getattr(run, name)) for name in names}
        stop = run.stop.model_copy(update={name: self.value(getattr(run.stop, name)) for name in ("by", "detail")})
        return run.model_copy(update={**fields, "stop": stop, "events": [self.event(event) for event in run.events]})

    def verdict(self, verdict: Verdict) -> Verdict:
        fields = {name: self.value(getattr(verdict, name)) for name in ("warnings", "error")}
        return verdict.model_copy(update={**fields, "findings": list(map(self.finding, verdict.findings))})

    def finding(self, finding: Finding) -> Finding:
        """Without its value, which may be secret only by the name of the field that it came from."""
        texts = {name: self.value(getattr(finding, name)) for name in ("message", "detail", "role", "rule", "fix")}
        return finding.model_copy(update={**texts, "value": None})


class _ScriptRedactor(_Redactor):
    """For a script that must show again what a try showed, which a placeholder for an address would not.

    It leaves personal data that is made up, or that the user has written into a script. Secrets go all the same.
    """

    def __init__(self, patterns: Sequence[str], good_script: Any, is_users_own: bool) -> None:
        super().__init__(patterns)
        found = _Redactor().value_and_secrets(good_script)[1].values()
        self._kept = {*map(invented, found), *(found if is_users_own else ())}

    def _spans(self, raw: bytes) -> list[Span]:
        return [span for span in super()._spans(raw) if not self._keeps(raw[span[0] : span[1]], span[2])]

    def _keeps(self, value: bytes, kind: str) -> bool:
        return kind in forms.PERSONAL and (value.decode() in self._kept or bool(_MADE_UP.fullmatch(value)))


class _EarlierRedactor(_Redactor):
    """Redacts as the releases with short tags did, to look things up in their recordings and stores."""

    def __init__(self, patterns: Sequence[str], shared_key: str) -> None:
        super().__init__(patterns)
        self._shared_key = shared_key

    def _placeholder(self, kind: str, value: str) -> str:
        return placeholders.short_placeholder(kind, value, self._shared_key)

    def _identify(self, kind: str, value: str) -> tuple[str, str]:
        return kind, value

    def _spans(self, raw: bytes) -> list[Span]:
        return [*forms.find(raw, "earlier"), *self._own_spans(raw)]


def _could_be_removed(literal: str, placeholder: str) -> bool:
    """Whether a rule's literal may have been in the text that a placeholder stands for."""
    kind = placeholder and placeholders.kind_of(placeholder)
    if kind in ("custom", "variable", "masked"):
        return True
    if kind == "secret" and (forms.is_random(literal.encode()) or _may_stand_for(placeholder, literal)):
        return True
    return _looks_secret(literal)


def _may_stand_for(placeholder: str, secret: str) -> bool:
    if not (key_name := placeholders.key_name_in(placeholder)):
        return any(
            placeholder == placeholders.short_placeholder("secret", secret, key)
            for key in (placeholders.shared_key(), "")
        )
    key = placeholders.current_key()
    return key_name != placeholders.name_of_key(key) or placeholder == placeholders.placeholder("secret", secret, key)


def _has_placeholder(value: Any) -> bool:
    return value is not None and bool(PLACEHOLDER.search(value if type(value) is str else as_text(value)))


@lru_cache(maxsize=1024)
def _looks_secret(literal: str) -> bool:
    is_part = re.search(r"@|\d{3}|\w\.\w\w|^\w{2,6}[-_]$|^(sk|AKIA|eyJ)\b", literal)
    return bool(is_part) or any(forms.find(clean(literal).encode()))
