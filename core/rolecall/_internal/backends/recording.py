"""The backends that write down what a real model and the tools answered, and that replay it."""

import difflib
import json
import re
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from typing import Any

from rolecall._internal.backends import recording_file
from rolecall._internal.backends.backend import Backend
from rolecall._internal.backends.matching import difference
from rolecall._internal.backends.recorded_secrets import Answers, AsRecorded, Pairing, with_secrets, without_tags
from rolecall._internal.backends.recording_file import Recorded
from rolecall._internal.backends.tool_outcome import ToolOutcome
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import RECORDING, StrPath, check_writable
from rolecall._internal.names import fold
from rolecall._internal.providers.api import Payload, Request
from rolecall._internal.providers.exchange import Response
from rolecall._internal.secrets.printing import hide
from rolecall._internal.values import as_text, plain
from rolecall.redact import _Redactor
from rolecall.run import ToolCall

_Answers = Answers[tuple[int, Recorded]]  # each with its line
_BY_ORDER = (
    "some requests differ only in redacted values, and the recording was made under another key, so they were answered "
    "in its order; if they are concurrent, record and replay with the same ROLECALL_REDACT_KEY"
)


def _role(request: Request) -> str:
    """Not a name that was read from the app's code, or renaming a function would make a recording stale."""
    return request._caller.otherwise or request.role


_VECTOR_FIELDS = ("data", "embedding", "embeddings", "embeddingsByType", "predictions")


class Replay(Backend):
    """Answers by role and request, never by order, since concurrent calls arrive in any order.

    With `or_live`, what the recording lacks goes to the provider. With `tools`, no tool executes.
    """

    name = "replay"

    def __init__(self, path: StrPath, mask: Sequence[str], redact: Sequence[str], or_live: bool, tools: bool) -> None:
        recording, lines = recording_file.load(path)
        self.offline = self.sealed = self.strict = not or_live
        self.mask, self.redact = [*recording.mask, *mask], [*recording.redact, *redact]
        self._path, self.replays_tools = path, tools
        self._as_recorded, self._lock = AsRecorded(self.mask, self.redact, recording.format), threading.Lock()
        self._typed: deque[str] = deque()
        self._lacked: Counter[str] = Counter()  # what was done live
        pairing = Pairing()
        self._answers = defaultdict[str, _Answers](lambda: Answers(pairing))  # by role
        self._results = defaultdict[tuple[str, str], _Answers](lambda: Answers(pairing))  # by role and tool
        matcher = self._as_recorded.matcher
        for line, each in zip(lines, recording.exchanges, strict=True):
            if each.in_tool and tools:
                continue
            if each.typed is not None:
                self._typed.append(each.typed)
            elif each.tool is not None:
                self._results[fold(each.role), fold(each.tool)].add(matcher.masked(each.arguments), (line, each))
            else:
                self._answers[fold(each.role)].add(matcher.compared(each.request), (line, each))

    def answer(self, request: Request) -> Response | None:
        asked, secrets = self._as_recorded.request(request)
        with self._lock:
            found = self._answers[fold(_role(request))].take(self._as_recorded.matcher.compared(asked), secrets)
            if not found:
                if self.offline:
                    raise RolecallError(self._stale(_role(request), asked))
                self._lacked[f"{_role(request)}'s requests that were sent"] += 1
                return None
        (_, recorded), secrets = found
        return request._api.respond(request, with_secrets(recorded.response, secrets))

    def skip(self, request: Request, payload: Payload) -> None:
        self.answer(request)

    def tool_result(self, call: ToolCall, is_agent: bool) -> ToolOutcome | None:
        if is_agent or not self.replays_tools:
            return None
        arguments, secrets = self._as_recorded.arguments(call.arguments)
        with self._lock:
            found = self._results[fold(call.role or ""), fold(call.tool)].take(arguments, secrets)
        (line, recorded), secrets = found or ((0, None), {})
        if recorded and recorded.result:
            return ToolOutcome.load(with_secrets(recorded.result, secrets))
        if not self.offline:
            self._lacked[f"calls of {call.tool} that executed"] += 1
            return None
        if recorded:
            raise RolecallError(f"{self._path}:{line}: {call.tool} gave more than text, so it cannot be replayed")
        called = f"{call.role}'s call of {call.tool} with {hide(as_text(arguments))}"
        raise RolecallError(f"{self._path} is stale: it has no result for {called}; record it again")

    def _stale(self, role: str, asked: Payload) -> str:
        if not (own := self._answers[fold(role)].left()):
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
        both = matcher.normal(exchange.request), now
        untagged = [json.loads(without_tags(json.dumps(each))) for each in both]  # tags differ between machines
        shown = difference(*(both if untagged[0] == untagged[1] else untagged))
        return f"{shown}\n{self._path}:{line} is stale: {role}'s request changed; record it again, or mask that"

    def typed(self, prompt: str) -> str | None:
        with self._lock:
            if not self._typed and self.offline:
                raise RolecallError(f"{self._path} is stale: it has nothing more that the user typed; record it again")
            return self._typed.popleft() if self._typed else None

    def warnings(self) -> list[str]:
        roles = [each.role for answers in self._answers.values() for _, each in answers.left()]
        unused = [f"unused in the recording: {roles.count(role)} of {role}'s answers" for role in dict.fromkeys(roles)]
        return [*self.gaps(), *unused]

    def gaps(self) -> list[str]:
        """Where the recording did not settle the answer."""
        lacked = [f"{what}, since the recording lacks them: {count}" for what, count in self._lacked.items()]
        if any(each.went_by_order for each in (*self._answers.values(), *self._results.values())):
            return [*lacked, _BY_ORDER]
        return lacked


class Record(Backend):
    """Live, and writes down each answer. Headers are never seen here, and secrets in bodies are redacted.

    What an `earlier` recording can answer is not sent, and is written down again.
    """

    strict = records = True

    def __init__(self, path: StrPath, mask: Sequence[str], redact: Sequence[str], earlier: Replay | None) -> None:
        check_writable(path, kind=RECORDING)
        mask, redact = (earlier.mask, earlier.redact) if earlier else (mask, redact)
        self._path, self._mask, self._redact = path, list(dict.fromkeys(mask)), list(dict.fromkeys(redact))
        self._earlier = earlier or Backend()
        self.replays_tools = self._earlier.replays_tools
        self._as_recorded = AsRecorded(mask, redact)
        self._redactor = self._as_recorded.redactor()
        self._exchanges: list[dict[str, Any]] = []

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
        asked, _ = self._as_recorded.request(request)
        vectors = {} if request._api.is_chat else {key: payload[key] for key in _VECTOR_FIELDS if key in payload}
        rest = {key: value for key, value in payload.items() if key not in vectors}
        answered = self._redactor.value(plain(rest)) | vectors  # an answer may repeat the text that was embedded
        self._add(
            request._in_recorded_tool, role=_role(request), api=request._api.name, request=asked, response=answered
        )

    def observe_tool(self, call: ToolCall, outcome: ToolOutcome | None, in_tool: bool) -> None:
        result = {"result": self._redactor.value(outcome.dump())} if outcome else {}
        arguments, _ = self._as_recorded.arguments(call.arguments)
        self._add(in_tool, role=call.role, tool=call.tool, arguments=arguments, **result)

    def observe_typed(self, text: str, in_tool: bool) -> None:
        self._add(in_tool, role="user", typed=self._redactor.text(text))

    def _add(self, in_tool: bool, **fields: Any) -> None:
        if in_tool:
            fields["in_tool"] = True
        self._exchanges.append(fields)

    def warnings(self) -> list[str]:
        return self._earlier.gaps() if isinstance(self._earlier, Replay) else []

    def commit(self) -> None:
        # A pattern that spells its secret out stays where it was given, and a replay gets it from there.
        redactor = _Redactor(self._redact)
        patterns = [each for each in self._redact if redactor.text(each) == each]
        recording_file.write(self._path, self._mask, patterns, self._exchanges)
