"""Joins a model request to the capture that it belongs to: who asked, who answers, what is recorded."""

from collections.abc import Iterator
from typing import Any

from rolecall._internal.errors import RolecallError, describe
from rolecall._internal.intercept.httpx_clients import Exchange
from rolecall._internal.journal.entries import JournalledRequest
from rolecall._internal.providers.api import Caller, Payload, Request
from rolecall._internal.providers.detect import APIS, DUMMY_KEY, count_tokens, foreign_api, known_api
from rolecall._internal.providers.exchange import Response, Usage
from rolecall._internal.runtime.failures import Attempt
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.values import as_text, clean, parse_arguments
from rolecall.run import Message, ModelCall, ToolCall, ToolResult, _AnyEvent

offline_scopes: list[Scope] = []  # of the offline captures that are open
_refuse = APIS["openai-chat"].refuse
_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")


def intercept(method: str, path: str, body: Any, headers: Any) -> Exchange | None:
    scope = current()
    offline = scope.backend.offline if scope else bool(offline_scopes)
    api = known_api(path, body) if method == "POST" else None
    if scope and api:
        scope = scope if api.is_chat else scope.child(caller=Caller("system"))
        return KnownExchange(scope, Request(api, scope.caller, path, body))
    if counted := count_tokens(path, body):
        return FixedExchange(counted) if offline else None
    name = api.name if api else foreign_api(path, body) if method == "POST" else None
    if not (offline or (scope and name and scope.backend.strict)):
        return OpaqueExchange(scope, body.get("model") if isinstance(body, dict) else None) if scope and name else None
    if not (name or any(DUMMY_KEY in headers.get(header, "") for header in _KEY_HEADERS)):
        return None
    error = refuse_foreign(scope, name, path) if scope else refuse_ownerless(path)
    return FixedExchange(_refuse(400, str(error)))


def refuse_ownerless(path: str) -> RolecallError:
    error = RolecallError(
        f"a model request ({path}) came from a thread or task that was started before the capture, so it was not sent"
    )
    for scope in list(offline_scopes):
        scope.warn(str(error))
    return error


def refuse_foreign(scope: Scope, name: str | None, path: str) -> RolecallError:
    """A model's API stops the Run. What else the app asks of a provider, such as a list of models, it may not need."""
    what = name or "a provider"
    error = RolecallError(f"{scope.role} called {what} ({path}), which Rolecall does not speak, so it was not sent")
    if name:
        scope.fail(error)
    else:
        scope.warn(str(error))
    return error


class FixedExchange(Exchange):
    def __init__(self, response: Response) -> None:
        self.response = response

    def answer(self) -> Response:
        return self.response


class OpaqueExchange(Exchange):
    """A live request in a format that we do not speak. It counts, though its tokens are not known."""

    def __init__(self, scope: Scope, model: Any) -> None:
        self.scope = scope
        self.call = ModelCall(role=scope.role, model=str(model) if model else None, at=scope.now())

    def answer(self) -> Response | None:
        # An exception raised here would be retried or swallowed. A 400 is neither, and the latch has the cause.
        scope = self.scope
        for tool in scope.journalled:
            tool.happened_inside(None)  # a tool that asked a model may have been cut short by our refusal
        for live in scope.runs:
            if live.guard and not scope.halted:
                live.objections(Message(sender=scope.role))  # a turn that the budget has no room for must not start
                if route := next((each for each in live.objections(self.call) if each.code != "budget"), None):
                    live.block(route)
        return _refuse(400, "Rolecall stopped the run") if scope.halted else None

    def observe(self, status: int, body: bytes) -> None:
        if status == 200:
            self.record(Usage())

    def record(self, usage: Usage, fault: str | None = None) -> None:
        scope, call = self.scope, self.call
        call.input_tokens, call.output_tokens = usage.input_tokens, usage.output_tokens
        call.fault = "truncated" if usage.truncated else fault
        scope.caller.answered += 1
        self._record(call)

    def _record(self, event: _AnyEvent) -> None:
        self.scope.record(event)
        for session in self.scope.sessions:
            if all(live.host is not session for live in self.scope.runs):
                session.outside(event)


class KnownExchange(OpaqueExchange):
    def __init__(self, scope: Scope, request: Request) -> None:
        super().__init__(scope, request.model)
        self.request = request
        # Memory's chores depend on what earlier runs left behind, so they would never come the same way twice.
        is_chore = scope.caller.default_reply is not None or not request._api.is_chat
        checkpoint = None if is_chore else scope.checkpoint
        self.entry = checkpoint and JournalledRequest(checkpoint, request, scope.journalled)
        self.buffers = self.entry is not None
        scope.offered_in_tool.update(request.tools if scope.in_tool else ())
        self.attempt = Attempt(scope.role, request._gist)
        if not (is_chore or scope.backstage):  # a framework may do without its own calls
            scope.failed(self.attempt)  # until it is answered, since nothing tells us of a connection that broke

    def waits(self) -> Iterator[float]:
        try:
            if self.entry:
                yield from self.entry.waits(lambda: self.scope.halted)
        except RolecallError as error:
            self.scope.fail(error)

    def answer(self) -> Response | None:
        if refusal := super().answer():
            return refusal
        try:
            response = self._answer()
        except Exception as error:
            ours = error if isinstance(error, RolecallError) else None
            self.scope.fail(
                ours or RolecallError(f"cannot answer {self.scope.role}'s model request: {describe(error)}")
            )
            return self.request._api.refuse(400, "Rolecall stopped the run: " + describe(error).splitlines()[-1])
        if response and response.usage:
            self._answered(response.payload, response.usage)
        return response

    def _answer(self) -> Response | None:
        if earlier := self.entry and self.entry.resume(self.scope.backend):
            return earlier
        response = self.scope.backend.answer(self.request)
        if self.entry and response and response.usage:
            self.entry.answered(response.payload, response.usage)
        return response

    def observe(self, status: int, body: bytes) -> None:
        if status != 200:
            return
        payload = self.request._api.parse(body)
        if payload is None:  # it may have been cut off, and can be neither recorded nor journalled
            self._answered(None, Usage())
            return
        usage = self.request._api.usage(payload)
        try:
            self.scope.backend.observe(self.request, payload)
            if self.entry:
                self.entry.answered(payload, usage)
        except RolecallError as error:
            self.scope.fail(error)
        self._answered(payload, usage)

    def _answered(self, payload: Payload | None, usage: Usage) -> None:
        self.scope.succeeded(self.attempt)
        self.record(usage, "unparsed" if payload is None else None)
        for hosted in self.request._api.hosted_calls(payload) if payload else ():  # the guard can only stop the Run
            call: Any = {"role": self.scope.role, "tool": clean(hosted.tool), "call_id": hosted.id}
            self._record(ToolCall(**call, arguments=parse_arguments(hosted.arguments), hosted=True))
            self._record(ToolResult(**call, status="error" if hosted.failed else "ok", content=as_text(hosted.result)))
