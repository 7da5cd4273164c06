"""Recordings: what a real model answered, in a file that a person can review, and its replay."""

import difflib
import json
import re
import threading
from collections import deque
from collections.abc import Container, Sequence
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from rolecall._internal import yaml_files
from rolecall._internal.backends.backend import Backend
from rolecall._internal.backends.matching import MASKED, Matcher, difference
from rolecall._internal.document import Document, Strict, Text
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import StrPath, check_writable, write_text
from rolecall._internal.names import fold
from rolecall._internal.providers.api import Payload, Request
from rolecall._internal.providers.detect import APIS
from rolecall._internal.providers.exchange import Response
from rolecall._internal.values import plain
from rolecall.redact import _PLACEHOLDER, _Redactor

MAX_BYTES = 256 << 20


class _RecordedExchange(Strict):
    role: Text
    typed: Text | None = None
    api: str | None = None
    request: dict[str, Any] | None = None
    response: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if self.typed is None:
            if self.api not in APIS or self.request is None or self.response is None:
                raise ValueError(f"an exchange needs request, response and an api out of {', '.join(APIS)}")
            if APIS[self.api].parse(json.dumps(self.response).encode()) is None:
                raise ValueError(f"this response is not one of {self.api}")
        return self


class _Recording(Strict):
    format: Literal[1]
    mask: list[Text] = Field(default=[])
    redact: list[Text] = Field(default=[])
    exchanges: list[_RecordedExchange]
    count: int  # comes last, so that a file which was cut short is known


def _as_recorded(
    request: Request, patterns: Sequence[str], matcher: Matcher, kept: Container[str] = ()
) -> tuple[Payload, dict[str, str]]:
    """The request as it is recorded, and what its placeholders stand for. Masks hide secrets whole, but for `kept`."""
    secrets: dict[str, str] = {}
    text = json.dumps(_Redactor(patterns, secrets.__setitem__).value(plain(request.body)))
    for placeholder, secret in secrets.items():
        if placeholder not in kept and matcher.masked(secret) != secret:
            text = text.replace(placeholder, MASKED)
    return matcher.normal(json.loads(text)), secrets


class Record(Backend):
    """Live, and writes down each answer. Headers are never seen here, and secrets in bodies are redacted."""

    strict = records = True

    def __init__(self, path: StrPath, mask: Sequence[str], redact: Sequence[str]) -> None:
        check_writable(path)
        self._path, self._mask, self._redact = path, list(mask), list(redact)
        self._matcher, self._redactor = Matcher(mask), _Redactor(redact)
        self._exchanges: list[dict[str, Any]] = []
        self._from_model: set[str] = set()  # placeholders whose values a replay will not know, and so cannot mask

    def observe(self, request: Request, payload: Payload) -> None:
        asked, secrets = _as_recorded(request, self._redact, self._matcher, self._from_model)
        answered = self._redactor.value(plain(payload)) if request._api.is_chat else payload
        self._from_model |= set(_PLACEHOLDER.findall(json.dumps(answered))) - secrets.keys()
        self._exchanges.append({"role": request.role, "api": request._api.name, "request": asked, "response": answered})

    def observe_typed(self, text: str) -> None:
        self._exchanges.append({"role": "user", "typed": self._redactor.text(text)})

    def commit(self) -> None:
        # A pattern that spells its secret out stays where it was given, and a replay gets it from there.
        patterns = [each for each in self._redact if self._redactor.text(each) == each]
        head = {key: value for key, value in (("mask", self._mask), ("redact", patterns)) if value}
        write_text(
            self._path,
            yaml_files.dump({"format": 1, **head, "exchanges": self._exchanges, "count": len(self._exchanges)}),
        )


class Replay(Backend):
    """Answers by role and request, never by order, since concurrent calls arrive in any."""

    name = "replay"
    offline = sealed = strict = True

    def __init__(self, path: StrPath, mask: Sequence[str], redact: Sequence[str]) -> None:
        document = Document.load(path, "recording", MAX_BYTES)
        if isinstance(version := document.data.get("format"), int) and version > 1:
            raise RolecallError(f"{path}:1: the recording has format {version}; upgrade Rolecall")
        if "count" not in document.data and "exchanges" in document.data:
            raise RolecallError(f"{path}:{max(document.lines.values())}: the recording is cut short: it has no count")
        recording = document.validate(_Recording)
        self._path, self._redact = path, [*recording.redact, *redact]
        self._matcher = Matcher([*recording.mask, *mask])
        self._lock = threading.Lock()
        self._typed = deque(each.typed for each in recording.exchanges if each.typed is not None)
        self._left: dict[tuple[str, str], deque[tuple[int, _RecordedExchange]]] = {}
        for index, each in enumerate(recording.exchanges):
            if each.request is not None:
                key = fold(each.role), self._matcher.key(each.request)
                self._left.setdefault(key, deque()).append((document.line(("exchanges", index)), each))

    def answer(self, request: Request) -> Response:
        asked, secrets = _as_recorded(request, self._redact, self._matcher)
        with self._lock:
            left = self._left.get((fold(request.role), self._matcher.key(asked)))
            if not left:
                raise RolecallError(self._stale(request.role, asked))
            _, exchange = left.popleft()
        # What the model repeated from the request goes back in, so that tools get true values.
        text = _PLACEHOLDER.sub(
            lambda found: json.dumps(secrets.get(found[0], found[0]))[1:-1], json.dumps(exchange.response)
        )
        payload, api = json.loads(text), request._api
        return api.respond(request, payload, api.usage(payload))

    def _stale(self, role: str, asked: Payload) -> str:
        own = [entry for (name, _), left in self._left.items() if name == fold(role) for entry in left]
        if not own:
            return f"{self._path} is stale: it has no more answers for {role}; record it again"
        now = self._matcher.normal(asked)
        words = re.findall(r"\w+", json.dumps(now))
        line, exchange = max(
            sorted(own, key=lambda entry: entry[0])[:50],
            key=lambda entry: difflib.SequenceMatcher(
                None, words, re.findall(r"\w+", json.dumps(entry[1].request))
            ).quick_ratio(),
        )
        shown = difference(self._matcher.normal(exchange.request), now)
        return f"{shown}\n{self._path}:{line} is stale: {role}'s request changed; record it again, or mask that"

    def typed(self, prompt: str) -> str:
        with self._lock:
            if not self._typed:
                raise RolecallError(f"{self._path} is stale: it has nothing more that the user typed; record it again")
            return self._typed.popleft()

    def warnings(self) -> list[str]:
        roles = [each.role for left in self._left.values() for _, each in left]
        return [f"unused in the recording: {roles.count(role)} of {role}'s answers" for role in dict.fromkeys(roles)]
