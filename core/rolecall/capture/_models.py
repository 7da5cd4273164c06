"""Joins a model request to the capture that it belongs to: who asked, who answers, what is recorded."""

import json
from datetime import UTC, datetime
from typing import Any

from rolecall._errors import RolecallError, describe
from rolecall.backends._exchange import Request, Response, Usage, estimate_tokens
from rolecall.backends._mock import Exchange
from rolecall.backends.wire._detect import DUMMY_KEY, FORMATS, counts_tokens, foreign, spoken
from rolecall.capture._scope import Scope, current
from rolecall.run import ModelCall

offline_scopes: list[Scope] = []  # of the offline captures that are open
_refuse = FORMATS["openai-chat"].refuse
_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")


def intercept(method: str, path: str, body: Any, headers: Any) -> Exchange | None:
    scope = current()
    offline = scope.backend.offline if scope else bool(offline_scopes)
    wire = spoken(path, body) if method == "POST" else None
    if scope and wire:
        return _Spoken(scope, Request(wire, scope.caller, path, body))
    if counts_tokens(path):
        count = {"input_tokens": estimate_tokens(len(json.dumps(body)))}
        return _Fixed(Response(body=json.dumps(count).encode())) if offline else None
    name = wire.name if wire else foreign(path, body) if method == "POST" else None
    if not offline:
        return _Unread(scope, body.get("model") if isinstance(body, dict) else None) if scope and name else None
    if not (name or any(DUMMY_KEY in headers.get(header, "") for header in _KEY_HEADERS)):
        return None
    error = refuse_foreign(scope, name, path) if scope else refuse_ownerless(path)
    return _Fixed(_refuse(400, str(error)))


def refuse_ownerless(path: str) -> RolecallError:
    error = RolecallError(
        f"a model request ({path}) came from a thread or task that was started before the capture, so it was not sent"
    )
    for scope in list(offline_scopes):
        scope.sessions[-1].warn(str(error))
    return error


def refuse_foreign(scope: Scope, name: str | None, path: str) -> RolecallError:
    """A model's API stops the Run. What else the app asks of a provider, such as a list of models, it may not need."""
    what = name or "a provider"
    error = RolecallError(f"{scope.role} called {what} ({path}), which Rolecall cannot answer, so it was not sent")
    if name:
        scope.fail(error)
    else:
        scope.sessions[-1].warn(str(error))
    return error


class _Fixed:
    def __init__(self, response: Response) -> None:
        self.response = response

    def answer(self) -> Response:
        return self.response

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
