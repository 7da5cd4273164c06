"""The backends that write down what a real model and the tools answered, and that replay it."""

import difflib
import json
import re
import threading
from collections import Counter, deque
from collections.abc import Container, Sequence
from functools import lru_cache
from typing import Any

from rolecall._internal.backends import recording_file
from rolecall._internal.backends.backend import Backend
from rolecall._internal.backends.matching import MASKED, Matcher, difference
from rolecall._internal.backends.recording_file import Recorded
from rolecall._internal.backends.tool_outcome import ToolOutcome
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import StrPath, check_writable
from rolecall._internal.names import fold
from rolecall._internal.providers.api import Payload, Request
from rolecall._internal.providers.exchange import Response
from rolecall._internal.values import as_text, plain
from rolecall.redact import _PLACEHOLDER, _Redactor
from rolecall.run import ToolCall


class _AsRecorded:
    """Redacts and masks what is asked. Each request repeats the messages of the last, so those are remembered."""

    def __init__(self, mask: Sequence[str], redact: Sequence[str]) -> None:
        self.matcher, self._patterns = Matcher(mask), redact
        self._redacted = lru_cache(maxsize=20_000)(self._redact)

    def _redact(self, text: str) -> tuple[Any, dict[str, str]]:
        secrets: dict[str, str] = {}
        return _Redactor(self._patterns, secrets.__setitem__).value(plain(json.loads(text))), secrets

    def request(self, request: Request, kept: Container[str] = ()) -> tuple[Payload, dict[str, str]]:
        """Also gives what its placeholders stand for. Masks hide secrets whole, but for `kept`."""
        body, key = request._identity, request._api.history_key
        history = body[key] if isinstance(body.get(key), list) else None
        asked, secrets = self._redacted(json.dumps(body if history is None else body | {key: []}))
        if history is not None:
            messages = [self._redacted(json.dumps(message)) for message in history]
            asked = asked | {key: [message for message, _ in messages]}
            secrets = secrets | {name: secret for _, own in messages for name, secret in own.items()}
        for placeholder, secret in secrets.items():
            if placeholder not in kept and self.matcher.masked(secret) != secret:
                asked = json.loads(json.dumps(asked).replace(placeholder, MASKED))
        return self.matcher.normal(asked), secrets

    def arguments(self, call: ToolCall) -> tuple[Any, dict[str, str]]:
        arguments, secrets = self._redacted(json.dumps(call.arguments))
        return self.matcher.masked(arguments), secrets


def _with_secrets(value: Any, secrets: dict[str, str]) -> Any:
    """What was repeated from the question goes back in, so that tools get true values."""
    return json.loads(
        _PLACEHOLDER.sub(lambda found: json.dumps(secrets.get(found[0], found[0]))[1:-1], json.dumps(value))
    )


class Replay(Backend):
    """Answers by role and request, never by order, since concurrent calls arrive in any.

    With `or_live`, what the recording lacks goes to the provider. With `tools`, no tool executes.
    """

    name = "replay"

    def __init__(self, path: StrPath, mask: Sequence[str], redact: Sequence[str], or_live: bool, tools: bool) -> None:
        recording, lines = recording_file.load(path)
        self.offline = self.sealed = self.strict = not or_live
        self.mask, self.redact = [*recording.mask, *mask], [*recording.redact, *redact]
        self._path, self.replays_tools = path, tools
        self._as_recorded, self._lock = _AsRecorded(self.mask, self.redact), threading.Lock()
        self._typed: deque[str] = deque()
        self._lacked: Counter[str] = Counter()  # what was done live
        self._answers: dict[tuple[str, str], deque[tuple[int, Recorded]]] = {}
        self._results: dict[tuple[str, str, str], deque[tuple[int, Recorded]]] = {}
        matcher = self._as_recorded.matcher
        for line, each in zip(lines, recording.exchanges, strict=True):
            if each.in_tool and tools:
                continue
            if each.typed is not None:
                self._typed.append(each.typed)
            elif each.tool is not None:
                called = _call_key(each.role, each.tool, matcher.masked(each.arguments))
                self._results.setdefault(called, deque()).append((line, each))
            else:
                self._answers.setdefault((fold(each.role), matcher.key(each.request)), deque()).append((line, each))

    def answer(self, request: Request) -> Response | None:
        asked, secrets = self._as_recorded.request(request)
        with self._lock:
            left = self._answers.get((fold(request.role), self._as_recorded.matcher.key(asked)))
            if not left and self.offline:
                raise RolecallError(self._stale(request.role, asked))
            recorded = left.popleft()[1] if left else None
            self._lacked.update(() if recorded else [f"{request.role}'s requests that were sent"])
        return request._api.respond(request, _with_secrets(recorded.response, secrets)) if recorded else None

    def skip(self, request: Request, payload: Payload) -> None:
        self.answer(request)

    def tool_result(self, call: ToolCall, is_agent: bool) -> ToolOutcome | None:
        if is_agent or not self.replays_tools:
            return None
        arguments, secrets = self._as_recorded.arguments(call)
        with self._lock:
            left = self._results.get(_call_key(call.role or "", call.tool, arguments))
            line, recorded = left.popleft() if left else (0, None)
        if recorded and recorded.result:
            return ToolOutcome.load(_with_secrets(recorded.result, secrets))
        if not self.offline:
            self._lacked.update([f"calls of {call.tool} that executed"])
            return None
        if recorded:
            raise RolecallError(f"{self._path}:{line}: {call.tool} gave more than text, so it cannot be replayed")
        raise RolecallError(
            f"{self._path} is stale: it has no result for {call.role}'s call of {call.tool} with {as_text(arguments)}; "
            "record it again"
        )

    def _stale(self, role: str, asked: Payload) -> str:
        own = [entry for (name, _), left in self._answers.items() if name == fold(role) for entry in left]
        if not own:
            return f"{self._path} is stale: it has no more answers for {role}; record it again"
        matcher = self._as_recorded.matcher
        now = matcher.normal(asked)
        words = re.findall(r"\w+", json.dumps(now))
        line, exchange = max(
            sorted(own, key=lambda entry: entry[0])[:50],
            key=lambda entry: difflib.SequenceMatcher(
                None, words, re.findall(r"\w+", json.dumps(entry[1].request))
            ).quick_ratio(),
        )
        shown = difference(matcher.normal(exchange.request), now)
        return f"{shown}\n{self._path}:{line} is stale: {role}'s request changed; record it again, or mask that"

    def typed(self, prompt: str) -> str | None:
        with self._lock:
            if not self._typed and self.offline:
                raise RolecallError(f"{self._path} is stale: it has nothing more that the user typed; record it again")
            return self._typed.popleft() if self._typed else None

    def warnings(self) -> list[str]:
        roles = [each.role for left in self._answers.values() for _, each in left]
        unused = [f"unused in the recording: {roles.count(role)} of {role}'s answers" for role in dict.fromkeys(roles)]
        return [*self.lacked(), *unused]

    def lacked(self) -> list[str]:
        return [f"{what}, since the recording lacks them: {count}" for what, count in self._lacked.items()]


def _call_key(role: str, tool: str, arguments: Any) -> tuple[str, str, str]:
    return fold(role), fold(tool), json.dumps(arguments, sort_keys=True)


class Record(Backend):
    """Live, and writes down each answer. Headers are never seen here, and secrets in bodies are redacted.

    What an `earlier` recording can answer is not sent, and is written down again.
    """

    strict = records = True

    def __init__(self, path: StrPath, mask: Sequence[str], redact: Sequence[str], earlier: Replay | None) -> None:
        check_writable(path)
        mask, redact = (earlier.mask, earlier.redact) if earlier else (mask, redact)
        self._path, self._mask, self._redact = path, list(dict.fromkeys(mask)), list(dict.fromkeys(redact))
        self._earlier = earlier or Backend()
        self.replays_tools = self._earlier.replays_tools
        self._as_recorded, self._redactor = _AsRecorded(mask, redact), _Redactor(redact)
        self._exchanges: list[dict[str, Any]] = []
        self._from_model: set[str] = set()  # placeholders whose values a replay will not know, and so cannot mask

    def answer(self, request: Request) -> Response | None:
        response = self._earlier.answer(request)
        if response and response.payload:
            self.observe(request, response.payload)
        return response

    def skip(self, request: Request, payload: Payload) -> None:
        self._earlier.skip(request, payload)
        self.observe(request, payload)

    def tool_result(self, call: ToolCall, is_agent: bool) -> ToolOutcome | None:
        return self._earlier.tool_result(call, is_agent)

    def typed(self, prompt: str) -> str | None:
        return self._earlier.typed(prompt)

    def observe(self, request: Request, payload: Payload) -> None:
        asked, secrets = self._as_recorded.request(request, self._from_model)
        answered = self._redactor.value(plain(payload)) if request._api.is_chat else payload
        self._from_model |= set(_PLACEHOLDER.findall(json.dumps(answered))) - secrets.keys()
        self._add(request._in_recorded_tool, role=request.role, api=request._api.name, request=asked, response=answered)

    def observe_tool(self, call: ToolCall, outcome: ToolOutcome | None, in_tool: bool) -> None:
        result = {"result": self._redactor.value(outcome.dump())} if outcome else {}
        self._add(in_tool, role=call.role, tool=call.tool, arguments=self._as_recorded.arguments(call)[0], **result)

    def observe_typed(self, text: str, in_tool: bool) -> None:
        self._add(in_tool, role="user", typed=self._redactor.text(text))

    def _add(self, in_tool: bool, **fields: Any) -> None:
        self._exchanges.append(fields | ({"in_tool": True} if in_tool else {}))

    def warnings(self) -> list[str]:
        return self._earlier.lacked() if isinstance(self._earlier, Replay) else []

    def commit(self) -> None:
        # A pattern that spells its secret out stays where it was given, and a replay gets it from there.
        patterns = [each for each in self._redact if self._redactor.text(each) == each]
        recording_file.write(self._path, self._mask, patterns, self._exchanges)
