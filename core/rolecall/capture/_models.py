"""Joins a model request to the capture that it belongs to: who asked, who answers, what is recorded."""

from datetime import UTC, datetime
from typing import Any

from rolecall._errors import RolecallError, describe
from rolecall.backends._exchange import Request, Response, Usage
from rolecall.backends._mock import Exchange
from rolecall.backends.wire._detect import DUMMY_KEY, FORMATS, foreign, spoken
from rolecall.capture._scope import Scope, current
from rolecall.run import ModelCall

offline_scopes: list[Scope] = []  # of the offline captures that are open
_refuse = FORMATS["openai-chat"].refuse
_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")


def intercept(method: str, path: str, body: Any, headers: Any) -> Exchange | None:
    wire = spoken(path, body) if method == "POST" else None
    name = wire.name if wire else foreign(path, body) if method == "POST" else None
    if name is None and any(DUMMY_KEY in headers.get(header, "") for header in _KEY_HEADERS):
        name = "a provider's API"
    if name is None:
        return None
    scope = current()
    if scope is None:
        return _Refused(refuse_ownerless(path)) if offline_scopes else None
    if wire:
        return _Spoken(scope, Request(wire, scope.caller, path, body))
    if scope.backend.offline:
        return _Refused(refuse_foreign(scope, name, path, fatal=method == "POST"))
    return _Unread(scope, body.get("model") if isinstance(body, dict) else None)


def refuse_ownerless(path: str) -> RolecallError:
    error = RolecallError(
        f"a model request ({path}) came from a thread or task that was started before the capture, so it was not sent"
    )
    for scope in list(offline_scopes):
        scope.sessions[-1].warn(str(error))
    return error


def refuse_foreign(scope: Scope, name: str, path: str, fatal: bool = True) -> RolecallError:
    error = RolecallError(f"{scope.role} called {name} ({path}), which Rolecall cannot answer, so it was not sent")
    if fatal:
        scope.fail(error)
    else:
        scope.sessions[-1].warn(str(error))
    return error


class _Refused:
    def __init__(self, error: RolecallError) -> None:
        self.error = error

    def answer(self) -> Response:
        return _refuse(400, str(self.error))

    def observe(self, status: int, body: bytes) -> None: ...


class _Unread:
    """A live request in a format that we do not speak. It counts, though its tokens are not known."""

    def __init__(self, scope: Scope, model: Any) -> None:
        self.scope = scope
        self.call = ModelCall(role=scope.role, model=str(model) if model else None, at=datetime.now(UTC))

    def answer(self) -> Response | None:
        return _refuse(400, "the run was stopped") if self.scope.halted else None

    def observe(self, status: int, body: bytes) -> None:
        if status == 200:
            self.record(Usage())

    def record(self, usage: Usage) -> None:
        scope, call = self.scope, self.call
        call.input_tokens, call.output_tokens = usage.input_tokens, usage.output_tokens
        call.fault = "truncated" if usage.truncated else None
        scope.caller.answered += 1
        scope.record(call)
        for session in scope.sessions:
            if all(draft.session is not session for draft in scope.drafts):
                session.outside(call)


class _Spoken(_Unread):
    def __init__(self, scope: Scope, request: Request) -> None:
        super().__init__(scope, request.model)
        self.request = request

    def answer(self) -> Response | None:
        # An exception raised here would be retried or swallowed. A 400 is neither, and the latch has the cause.
        scope, wire = self.scope, self.request._format
        if scope.halted:
            return wire.refuse(400, "Rolecall stopped the run")
        try:
            response = scope.backend.answer(self.request)
        except Exception as error:
            ours = error if isinstance(error, RolecallError) else None
            scope.fail(ours or RolecallError(f"cannot answer {scope.role}'s model request: {describe(error)}"))
            return wire.refuse(400, describe(error))
        if response and response.usage:
            self.record(response.usage)
        return response

    def observe(self, status: int, body: bytes) -> None:
        if status == 200:
            payload = self.request._format.parse(body)
            if payload is not None:
                self.scope.backend.observe(self.request, payload)
            self.record(Usage() if payload is None else self.request._format.usage(payload))
