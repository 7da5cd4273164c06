"""Joins a model request to the capture that it belongs to: who asked, who answers, what is recorded."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from rolecall._internal.errors import RolecallError, describe
from rolecall._internal.intercept import aiohttp_clients, httpx_clients, urllib3_clients
from rolecall._internal.intercept.http import Exchange, Tap, json_body
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.intercept.sockets import OtherClients
from rolecall._internal.journal.entries import JournalledRequest
from rolecall._internal.providers import endings
from rolecall._internal.providers.api import BrokenStream, Caller, Payload, Request, path_of
from rolecall._internal.providers.detect import DUMMY_KEY, count_tokens, foreign_api, known_api, refusal
from rolecall._internal.providers.exchange import Answer, Response, Usage, estimate_tokens
from rolecall._internal.providers.hosts import provider_of
from rolecall._internal.providers.prices import list_price
from rolecall._internal.runtime.failures import Attempt
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.values import as_text, clean, parse_arguments
from rolecall.run import Message, ModelCall, ToolCall, ToolResult, _AnyEvent

offline_scopes: list[Scope] = []  # of the offline captures that are open
_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_STOPPED = "Rolecall stopped the run"


def install(patches: Patches) -> None:
    for name in ("httpx", "httpx2"):
        patches.on_import(name, partial(httpx_clients.install, _intercept, patches))
    patches.on_import("urllib3", partial(urllib3_clients.install, _intercept, patches))
    patches.on_import("aiohttp", partial(aiohttp_clients.install, _intercept, patches))
    _other_clients.watch(patches)


def _intercept(method: str, url: str, body: Any, headers: Mapping[str, Any]) -> Exchange | None:
    scope, path = current(), path_of(url)
    offline = scope.backend.offline if scope else bool(offline_scopes)
    api = known_api(path, body) if method == "POST" else None
    if scope and api:
        scope = scope if api.is_chat else scope.child(caller=Caller("system"))
        return KnownExchange(scope, Request(api, scope.caller, url, body, scope.in_recorded_tool))
    if counted := count_tokens(path, body):
        return FixedExchange(counted) if offline else None
    name = api.name if api else foreign_api(path, body) if method == "POST" else None
    if not (offline or (scope and name and scope.backend.strict)):
        return OpaqueExchange(scope, _model_of(path, body)) if scope and name else None
    keys = (value for header, value in headers.items() if header.lower() in _KEY_HEADERS)
    # AWS signs requests for every service with its key, also for those that are mocked on loopback.
    if not (name or any(DUMMY_KEY in str(key) and "AWS4-" not in str(key) for key in keys)):
        return None
    error = _refuse_foreign(scope, name, path) if scope else _refuse_ownerless(path)
    return FixedExchange(api.refuse(400, str(error)) if api else refusal(400, str(error)))


def _check_other_client(url: str, body: Any, client: str) -> None:
    """We can neither answer its model requests nor read what they get. Offline they are refused, even to loopback."""
    scope, path = current(), path_of(url)
    if (name := foreign_api(path, body)) is None:
        return
    if scope is None:
        if offline_scopes:
            raise _refuse_ownerless(path)
    elif scope.backend.offline or scope.backend.strict:
        raise _refuse_foreign(scope, f"{name} through {client}", path)
    else:
        exchange = OpaqueExchange(scope, _model_of(path, body))
        exchange.answer()
        scope.raise_if_halted()
        exchange.record(Usage())


_other_clients = OtherClients(_check_other_client)


def _model_of(path: str, body: Any) -> str | None:
    in_path = path.partition("/model/")[2].rpartition("/")[0]  # Bedrock
    return str((body.get("model") if isinstance(body, dict) else None) or in_path) or None


def _refuse_ownerless(path: str) -> RolecallError:
    error = RolecallError(
        f"a model request ({path}) came from a thread or task that was started before the capture, so it was not sent"
    )
    for scope in list(offline_scopes):
        scope.warn(str(error))
    return error


def _refuse_foreign(scope: Scope, name: str | None, path: str) -> RolecallError:
    """A model's API stops the Run. What else the app asks of a provider, such as a list of models, it may not need."""
    what = f"{scope.role} called {name or 'a provider'} ({path}), which Rolecall does not speak, so it was not sent"
    if name is None:
        scope.warn(what)
        return RolecallError(what)
    error = RolecallError(
        f"{what}; use the provider's OpenAI-compatible API if it has one, or run live with no recording"
    )
    scope.fail(error)
    return error


class FixedExchange(Exchange):
    def __init__(self, response: Response) -> None:
        self.response = response

    def answer(self) -> Response:
        return self.response


class OpaqueExchange(Exchange):
    """A live request in a format that we do not speak. It counts, though its tokens may not be known."""

    def __init__(self, scope: Scope, model: str | None) -> None:
        self.scope = scope
        self._began = scope.now()
        self.call = ModelCall(role=scope.role, model=model, at=self._began)
        self._tap: Tap | None = None

    def answer(self) -> Response | None:
        # An exception raised here would be retried or swallowed. A 400 is neither, and the latch has the cause.
        return refusal(400, _STOPPED) if self._is_stopped() else None

    def _is_stopped(self) -> bool:
        scope = self.scope
        for tool in scope.journalled:
            tool.has_inner_work = True  # a tool that asked a model may have been cut short by our refusal
        for live in scope.runs:
            if live.guard and not scope.halted:
                live.objections(Message(sender=scope.role))  # a turn that the budget has no room for must not start
                if route := next((each for each in live.objections(self.call) if each.code != "budget"), None):
                    live.block(route)
        return scope.halted is not None

    def receiving(self, tap: Tap) -> None:
        self._tap = tap
        self.scope.caller.answered += 1
        for session in self.scope.sessions:
            session.open_replies[tap] = self.scope.runs

    def observe(self, status: int, body: bytes, was_left: bool) -> None:
        if self._tap:
            for session in self.scope.sessions:
                session.open_replies.pop(self._tap, None)
        if status == 200:
            self._take(body, was_left)

    def _take(self, body: bytes, was_left: bool) -> None:
        counts = (json_body(body) or {}).get("usage")
        tokens = [counts.get(key) for key in ("input_tokens", "output_tokens")] if isinstance(counts, dict) else []
        self.record(Usage(*tokens) if all(isinstance(each, int) and each >= 0 for each in tokens) else Usage())

    def record(self, usage: Usage, fault: str | None = None) -> None:
        self.call.input_tokens, self.call.output_tokens, self.call.fault = (
            usage.input_tokens,
            usage.output_tokens,
            fault,
        )
        self.call.seconds = round(max((self.scope.now() - self._began).total_seconds(), 0), 6)
        self.scope.caller.answered += 1
        self._record(self.call)

    def _record(self, event: _AnyEvent) -> None:
        self.scope.record(event)
        for session in self.scope.sessions:
            if all(live.host is not session for live in self.scope.runs):
                session.outside(event)


class KnownExchange(OpaqueExchange):
    def __init__(self, scope: Scope, request: Request) -> None:
        super().__init__(scope, request.model)
        self.request, self.api = request, request._api
        self.call.provider = provider_of(request)
        self._keeper = next((each for each in scope.sessions if each.keeps_prompts), None)
        if self._keeper and (prompt := self.api.prompt(request, self._keeper.conversations)) is not None:
            self.call.prompt = clean(prompt)
        # Memory's chores depend on what earlier runs left behind, so they would never come the same way twice.
        is_chore = scope.caller.default_reply is not None or not self.api.is_chat
        checkpoint = None if is_chore else scope.checkpoint
        self.entry = checkpoint and JournalledRequest(checkpoint, request, scope.journalled)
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
        if self._is_stopped():
            return self.api.refuse(400, _STOPPED)
        try:
            response = self._answer()
        except Exception as error:
            ours = error if isinstance(error, RolecallError) else None
            self.scope.fail(
                ours or RolecallError(f"cannot answer {self.scope.role}'s model request: {describe(error)}")
            )
            return self.api.refuse(400, f"{_STOPPED}: {describe(error).splitlines()[-1]}")
        if response and response.payload:
            self._answered(response.payload, self.api.read(response.payload))
        return response

    def _answer(self) -> Response | None:
        if earlier := self.entry and self.entry.resume(self.scope.backend):
            return earlier
        response = self.scope.backend.answer(self.request)
        if self.entry and response and response.payload:
            self.entry.answered(response.payload)
        return response

    def _take(self, body: bytes, was_left: bool) -> None:
        scope = self.scope
        try:
            payload = self.api.parse(self.request, body)
        except BrokenStream:  # as after an error status, another try makes up for it
            self.record(Usage())
            return
        answer = payload and self.api.read(payload)
        is_unfinished = not answer or None in answer.endings
        if not (payload and answer) or (was_left and is_unfinished):  # it can be neither recorded nor journalled
            scope.miss_in_recording("was not read to its end" if was_left else "could not be read")
            scope.succeeded(self.attempt)
            self.record(Usage(), None if was_left else "unparsed")
            return
        try:
            scope.backend.observe(self.request, payload)
            if self.entry:
                self.entry.answered(payload)
        except RolecallError as error:
            scope.fail(error)
        self._answered(payload, answer)

    def _answered(self, payload: Payload, answer: Answer) -> None:
        scope, usage = self.scope, answer.usage
        scope.succeeded(self.attempt)
        scope.caller.last_called = answer.called
        self.call.finish_reasons = [clean(str(ending or "error")) for ending in answer.endings]
        if self._keeper:
            self._keeper.conversations |= self.api.keeps(self.request, payload, self._keeper.conversations)
        if scope.backend.is_made_up:
            fault = self._objection() or self._fault(answer)
            # Some embeddings come with no counts.
            usage = Usage(estimate_tokens(len(self.request.text)), 0) if usage.input_tokens is None else usage
        else:
            fault, self.call.usd = self._fault(answer), list_price(self.request, payload, answer)
        self.record(usage, fault)
        for hosted in answer.hosted:  # the guard can only stop the Run after it
            call: Any = {"role": scope.role, "tool": clean(hosted.tool), "call_id": hosted.id}
            self._record(ToolCall(**call, arguments=parse_arguments(hosted.arguments), hosted=True))
            self._record(ToolResult(**call, status="error" if hosted.failed else "ok", content=as_text(hosted.result)))

    def _fault(self, answer: Answer) -> str | None:
        scope, paused = self.scope, self.attempt._replace(fault="truncated")
        for ending in (each for each in answer.endings if each and not endings.is_known(str(each))):
            scope.warn(f"{scope.role}'s model reply ended with {ending!r}, which Rolecall takes for a finished answer")
        if scope.team_failures:  # the provider paused its turn, which is no fault if the app sends it back
            if answer.endings == ("pause_turn",):
                scope.team_failures.failed(paused)
                return None
            scope.team_failures.succeeded(paused)
        return endings.fault_of(answer.endings) or ("truncated" if None in answer.endings else None)

    def _objection(self) -> str | None:
        """What a real provider would have made of the request."""
        try:
            rejection, doubt = self.api.rejection(self.request.body), self.api.doubt(self.request.body)
        except (LookupError, TypeError, AttributeError):
            rejection, doubt = None, "its messages are not of the usual shape"
        if rejection or doubt:
            who = "a real provider would" if rejection else "some providers would"
            self.scope.warn(f"{who} refuse {self.scope.role}'s request: {rejection or doubt}")
        return "failed" if rejection else None
