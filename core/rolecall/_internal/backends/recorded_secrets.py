"""How a recording that has no secrets is matched with requests that have them.

Another machine has another key, so it gives the same value another tag, and its variables have other values. So a
request is matched by the text around its placeholders. That pairs each recorded placeholder with a value, which it must
then have for the rest of the replay, and which goes back into the answers.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Generic, TypeVar

from rolecall._internal.backends.matching import MASKED, Matcher
from rolecall._internal.providers.api import Payload, Request
from rolecall._internal.secrets import forms, variables
from rolecall._internal.secrets.placeholders import KEYED, PLACEHOLDER, Span, key_name_in, kind_of, shared_key, tag_of
from rolecall._internal.values import plain
from rolecall.redact import _EarlierRedactor, _Redactor

Secrets = dict[str, str]  # the value of each placeholder
_Answer = TypeVar("_Answer")

# A variable that was set only after its value had been recorded has no tag.
_SLOT = re.compile(rf"({KEYED.pattern}|\[redacted-variable\]|{MASKED})")
_ONE_WORD = re.compile(r"(?:[^\s\"\\]|\\[^nrt])*")  # in a JSON string
_IN_A_NAME = re.compile(r'\[redacted-[^"]*": ')


def _kind(kind: str, value: str, matcher: Matcher) -> str:
    """A mask hides a secret whole."""
    return "masked" if kind != "variable" and matcher.masked(value) != value else kind


class _Recording(_Redactor):
    def __init__(self, patterns: Sequence[str], matcher: Matcher) -> None:
        super().__init__(patterns)
        self._matcher, self._creates_key = matcher, True

    def _identify(self, kind: str, value: str) -> tuple[str, str]:
        kind, value = super()._identify(kind, value)
        return _kind(kind, value, self._matcher), value


class _Replaying(_Redactor):
    """It leaves the values of variables in, since the machine that recorded may not have had the same ones."""

    def __init__(self, patterns: Sequence[str], matcher: Matcher) -> None:
        super().__init__(patterns)
        self._matcher = matcher

    def _identify(self, kind: str, value: str) -> tuple[str, str]:
        return _kind(kind, value, self._matcher), value

    def _spans(self, raw: bytes) -> list[Span]:
        return [*forms.find(raw), *self._own_spans(raw)]


class AsRecorded:
    """Redacts and masks what is asked. Each request repeats the messages of the last, so those are remembered."""

    def __init__(self, mask: Sequence[str], redact: Sequence[str], replayed_format: int | None = None) -> None:
        """Without `replayed_format`, it is for a new recording."""
        self.matcher, self._patterns, self._format = Matcher(mask), redact, replayed_format
        self._redacted = lru_cache(maxsize=20_000)(self._redact)

    def redactor(self) -> _Redactor:
        if self._format in (1, 2):
            return _EarlierRedactor(self._patterns, shared_key())
        return (_Replaying if self._format else _Recording)(self._patterns, self.matcher)

    def _redact(self, text: str) -> tuple[Any, Secrets]:
        return self.redactor().value_and_secrets(plain(json.loads(text)))

    def request(self, request: Request) -> tuple[Payload, Secrets]:
        body, key = request._identity, request._api.history_key
        history = body[key] if isinstance(body.get(key), list) else None
        asked, secrets = self._redacted(json.dumps(body if history is None else body | {key: []}))
        if history is not None:
            messages = [self._redacted(json.dumps(message)) for message in history]
            asked = asked | {key: [message for message, _ in messages]}
            secrets = secrets | {name: secret for _, own in messages for name, secret in own.items()}
        if self._format in (1, 2):
            for placeholder, secret in secrets.items():
                if self.matcher.masked(secret) != secret:
                    asked = json.loads(json.dumps(asked).replace(placeholder, MASKED))
        return self.matcher.normal(asked), secrets

    def arguments(self, arguments: Any) -> tuple[Any, Secrets]:
        redacted, secrets = self._redacted(json.dumps(arguments))
        return self.matcher.masked(redacted), secrets


def without_tags(text: str) -> str:
    return KEYED.sub(lambda found: _untagged(found[0]), text)


def _untagged(slot: str) -> str:
    return MASKED if slot == MASKED or kind_of(slot) == "masked" else f"[redacted-{kind_of(slot)}]"


def _text_of(data: Any) -> str:
    text = json.dumps(data, sort_keys=True)
    return json.dumps(_in_order(data)) if _IN_A_NAME.search(text) else text


def _in_order(data: Any) -> Any:
    """Names that differ only in their tags keep the order that they came in."""
    if isinstance(data, dict):
        return {name: _in_order(data[name]) for name in sorted(data, key=without_tags)}
    return [_in_order(item) for item in data] if isinstance(data, list) else data


@dataclass(eq=False)
class _Entry(Generic[_Answer]):
    text: str
    answer: _Answer
    is_used: bool = False

    @cached_property
    def parts(self) -> list[str]:
        """Text and slots in turn, with text at both ends."""
        return _SLOT.split(self.text)

    def fillings(self, asked: str) -> list[tuple[str, str]] | None:
        """What is asked in the place of each slot, or None if the rest differs."""
        if not asked.startswith(self.parts[0]):
            return None
        found, position = [], len(self.parts[0])
        for slot, after in zip(self.parts[1::2], self.parts[2::2], strict=True):
            if slot.startswith("[redacted-variable"):
                end = _end_of_variable(asked, position, after)
            elif (other := _SLOT.match(asked, position)) and _untagged(other[0]) == _untagged(slot):
                end = other.end()
            else:
                return None
            if end is None or not asked.startswith(after, end):
                return None
            found.append((slot, json.loads(f'"{asked[position:end]}"')))
            position = end + len(after)
        return found if position == len(asked) else None


def _end_of_variable(asked: str, start: int, after: str) -> int | None:
    """Here it may have any value of one word, such as a dummy, or that of one of this machine's own variables."""
    end = asked.find(after, start)
    if end >= 0 and _ONE_WORD.fullmatch(asked, start, end):
        return end
    own = (json.dumps(spelling)[1:-1] for spelling in variables.known().spellings)
    return next((start + len(each) for each in own if asked.startswith(each + after, start)), None)


@dataclass
class Pairing:
    """What one replay has learnt of its recording's placeholders."""

    values: Secrets = field(default_factory=dict)
    likely: Secrets = field(default_factory=dict)  # from requests that more than one entry fitted
    _placeholders: dict[tuple[str, str], str] = field(default_factory=dict)  # by the name of their key, and value

    def pairs(self, fillings: list[tuple[str, str]], secrets: Secrets) -> Secrets | None:
        """The value for each recorded placeholder, or None if that contradicts what is known."""
        pairs: Secrets = {}
        owners: dict[tuple[str, str], str] = {}
        for recorded, asked in fillings:
            if not KEYED.fullmatch(recorded) or asked == MASKED or (asked == recorded and asked not in secrets):
                continue  # the last is a placeholder that the app was given, and has passed on
            value = _put_back(asked, secrets)
            if asked != recorded and not _may_vary(recorded):
                owner = key_name_in(recorded), value
                if (
                    key_name_in(asked) == key_name_in(recorded)
                    or pairs.get(recorded, self.values.get(recorded, value)) != value
                    or tag_of(owners.setdefault(owner, self._placeholders.get(owner, recorded))) != tag_of(recorded)
                ):
                    return None
            pairs[recorded] = value
        return pairs

    def is_likely(self, pairs: Secrets) -> bool:
        return all(self.likely.get(name, value) == value for name, value in pairs.items() if not _may_vary(name))

    def settle(self, pairs: Secrets) -> None:
        self.values |= pairs
        self._placeholders |= {(key_name_in(name), value): name for name, value in pairs.items() if not _may_vary(name)}


def _may_vary(placeholder: str) -> bool:
    return kind_of(placeholder) in ("variable", "masked")


def _put_back(text: str, secrets: Secrets) -> str:
    return PLACEHOLDER.sub(lambda found: secrets.get(found[0], found[0]), text)


def with_secrets(value: Any, secrets: Secrets) -> Any:
    """What was repeated from a question goes back in, so that tools get true values."""
    return json.loads(
        PLACEHOLDER.sub(lambda found: json.dumps(secrets.get(found[0], found[0]))[1:-1], json.dumps(value))
    )


class Answers(Generic[_Answer]):
    """The recorded answers that one role got from a model, or from one tool. Each is given once."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self._by_text: dict[str, list[_Entry[_Answer]]] = {}  # without its tags
        self._with_variables: list[_Entry[_Answer]] = []
        self.went_by_order = False  # whether only the order of the recording told two of them apart

    def add(self, asked: Any, answer: _Answer) -> None:
        entry = _Entry(_text_of(asked), answer)
        if "[redacted-variable" in entry.text:
            self._with_variables.append(entry)
        else:
            self._by_text.setdefault(without_tags(entry.text), []).append(entry)

    def left(self) -> list[_Answer]:
        groups = (*self._by_text.values(), self._with_variables)
        return [entry.answer for entries in groups for entry in entries if not entry.is_used]

    def take(self, asked: Any, secrets: Secrets) -> tuple[_Answer, Secrets] | None:
        """The answer, and the values of the placeholders that it may have."""
        text, pairing = _text_of(asked), self._pairing
        entries = [*self._by_text.get(without_tags(text), ()), *self._with_variables]

        def pairs_of(entry: _Entry[_Answer]) -> Secrets | None:
            return None if (fillings := entry.fillings(text)) is None else pairing.pairs(fillings, secrets)

        best = None
        for entry in entries:
            if not entry.is_used and (pairs := pairs_of(entry)) is not None:
                if pairing.is_likely(pairs):
                    best = entry, pairs
                    break
                best = best or (entry, pairs)
        if best is None:
            return None
        entry, pairs = best
        entry.is_used = True
        new = {name for name in pairs if not (_may_vary(name) or name in secrets or name in pairing.values)}
        others = (pairs_of(other) for other in entries if other is not entry)
        if new and any(other is not None and not new <= other.keys() for other in others):
            pairing.likely |= pairs
            self.went_by_order = True
        else:
            pairing.settle(pairs)
        return entry.answer, pairing.values | secrets | pairs
