"""One model call in its capture: who asked, who answers, and what is recorded."""

from collections.abc import Iterator, Mapping
from typing import Any

from rolecall._internal.errors import RolecallError, describe
from rolecall._internal.intercept.http import Exchange, Tap, json_body
from rolecall._internal.journal.entries import JournalledRequest
from rolecall._internal.providers import endings
from rolecall._internal.providers.api import BrokenStream, Payload, Request
from rolecall._internal.providers.detect import refusal
from rolecall._internal.providers.exchange import Answer, Response, Usage, estimate_tokens
from rolecall._internal.providers.hosts import provider_of
from rolecall._internal.providers.prices import list_price
from rolecall._internal.runtime.app_tools import wire
from rolecall._internal.runtime.failures import Attempt
from rolecall._internal.runtime.pauses import run_blocking
from rolecall._internal.runtime.plain import turns
from rolecall._internal.runtime.scope import Scope
from rolecall._internal.values import as_text, clean, parse_arguments
from rolecall.run import Message, ModelCall, ToolCall, ToolResult, _AnyEvent

_STOPPED = "Rolecall stopped the run"


class OpaqueExchange(Exchange):
    """A live request in a format that we do not speak. It counts, though its tokens may not be known."""

    def __init__(self, scope: Scope, model: str | None, hides_calls: str | None = None) -> None:
        self.scope = scope
        self.hides_calls = hides_calls  # what the role did, if that may have run tools which we cannot see
        self._began = scope.now()
        self.call = ModelCall(role=scope.role, model=model, at=self._began)
        self.call_as_seen: ModelCall | None = None  # for the guard, with the part of its prompt that we see
        self._tap: Tap | None = None

    def answer(self) -> Response | None:
        # An exception raised here would be retried or swallowed. A 400 is neither, and the Run's halt has the cause.
        return refusal(400, _STOPPED) if self._is_stopped() else None

    def _is_stopped(self) -> bool:
        scope = self.scope
        for tool in scope.journalled:
            tool.has_inner_work = True  # a tool that asked a model may have been cut short by our refusal
        for live in scope.runs:
            if live.guard and not scope.halted:
                live.objections(Message(sender=scope.role))  # a turn that the budget has no room for must not start
                found = (each for call in (self.call_as_seen, self.call) if call for each in live.objections(call))
                if route := next((each for each in found if each.code != "budget"), None):
                    live.block(route, at_once=route.code == "rule")  # a prompt that was sent cannot be taken back
        return scope.halted is not None

    def commit(self) -> None:
        run_blocking(self.acommit())

    async def acommit(self) -> None:
        self.withheld = await self.scope.committed() or self.withheld

    def receiving(self, tap: Tap) -> None:
        self._tap = tap
        self.scope.caller.answered += 1
        for session in self.scope.sessions:
            session.open_replies[tap] = self.scope.runs

    def observe(self, status: int, body: bytes, was_left: bool) -> None:
        if self._tap:
            for session in self.scope.sessions:
                session.open_replies.pop(self._tap, None)
        try:
            if 200 <= status < 300:
                self._take(body, was_left)
        except Exception as error:  # the SDK would take it for a broken connection, and its retry would hide this reply
            self.withheld = RolecallError(f"cannot record {self.scope.role}'s model reply: {describe(error)}")
            self.scope.fail(self.withheld)

    def _take(self, body: bytes, was_left: bool) -> None:
        counts = (json_body(body) or {}).get("usage")
        tokens = [counts.get(key) for key in ("input_tokens", "output_tokens")] if isinstance(counts, dict) else []
        self.record(Usage(*tokens) if all(isinstance(each, int) and each >= 0 for each in tokens) else Usage())

    def record(self, usage: Usage, fault: str | None = None) -> None:
        self.call.input_tokens, self.call.output_tokens = usage.input_tokens, usage.output_tokens
        self.call.fault = fault
        self.call.seconds = round(max((self.scope.now() - self._began).total_seconds(), 0), 6)
        self.scope.caller.answered += 1
        if self.hides_calls:
            self._mark_calls_as_lacking()
        self._record(self.call)

    def _mark_calls_as_lacking(self) -> None:
        """Rules about tools are then unproven."""
        scope = self.scope
        scope.warn(f"{scope.role} {self.hides_calls}, so tools may have run that Rolecall cannot see")
        for live in scope.runs or [live for session in scope.sessions for live in session.runs[-1:]]:
            live.mark_as_lacking("tool_call", "tool_result")

    def _record(self, event: _AnyEvent) -> None:
        self.scope.record(event)
        for session in self.scope.sessions:
            if all(live.host is not session for live in self.scope.runs):
                session.add_outside_team(event)


class KnownExchange(OpaqueExchange):
    def __init__(self, scope: Scope, request: Request) -> None:
        super().__init__(scope, request.model)
        self.request, self.api = request, request._api
        self.call.provider = provider_of(request)
        self._session_with_prompts = next((each for each in scope.sessions if each.keeps_prompts), None)
        if self._session_with_prompts:
            self._read_prompt(self._session_with_prompts.conversations)
        # Embeddings and the requests of a framework's memory depend on what earlier runs left behind. They would
        # never come the same way twice, so they are not journalled.
        is_housekeeping = scope.caller.default_reply is not None or not self.api.is_chat
        checkpoint = None if is_housekeeping else scope.checkpoint
        self.entry = checkpoint and JournalledRequest(checkpoint, request, scope.journalled)
        wire.take_request(scope, request)
        if wire.may_be_asked(scope, request._offer):
            self.hold_from = self.api.call_marker
        self.attempt = Attempt(scope.role, request._gist)
        if not (is_housekeeping or scope.framework_internal):  # a framework may do without its own calls
            scope.failed(self.attempt)  # until it is answered, since nothing tells us of a connection that broke

    def _read_prompt(self, kept: Mapping[str, str]) -> None:
        """The Run gets a prompt only if that is whole, since a rule could hold on a part by default."""
        prompt = clean("\n".join([self.api.prompt(self.request, kept), *self.request._declared]))
        if unseen := next(self.api.unseen(self.request, kept), None):
            self.scope.warn(f"a prompt of {self.scope.role} is not kept, since Rolecall cannot see {unseen}")
            self.call_as_seen = self.call.model_copy(update={"prompt": prompt})
        else:
            self.call.prompt = prompt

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
            if response and response.payload:
                self._answered(response.payload, self.api.read(response.payload))
        except Exception as error:
            ours = error if isinstance(error, RolecallError) else None
            self.scope.fail(
                ours or RolecallError(f"cannot answer {self.scope.role}'s model request: {describe(error)}")
            )
            return self.api.refuse(400, f"{_STOPPED}: {describe(error).splitlines()[-1]}")
        return response

    def unless_withheld(self, answer: Response) -> Response:
        return self.api.refuse(400, _STOPPED) if self.withheld and answer.status == 200 else answer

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
        except BrokenStream as broken:  # as after an error status, another try makes up for it
            self._withhold_unread_call()
            self._record_with_hosted(self.api.read(broken.earlier) if broken.earlier else None, Usage(), None)
            return
        answer = payload and self.api.read(payload)
        is_unfinished = not answer or None in answer.endings
        if not (payload and answer) or (was_left and is_unfinished):  # it can be neither recorded nor journalled
            scope.miss_in_recording("was not read to its end" if was_left else "could not be read")
            scope.succeeded(self.attempt)
            self._withhold_unread_call()
            self._record_with_hosted(answer or None, Usage(), None if was_left else "unparsed")
            return
        try:
            scope.backend.observe(self.request, payload)
            if self.entry:
                self.entry.answered(payload)
        except RolecallError as error:
            scope.fail(error)
        self._answered(payload, answer)

    def _withhold_unread_call(self) -> None:
        if self._tap and self._tap.is_holding and self.scope.is_guarded:
            self.withheld = RolecallError(f"{self.scope.role}'s model reply broke off in a tool call")

    def _answered(self, payload: Payload, answer: Answer) -> None:
        scope, usage = self.scope, answer.usage
        scope.succeeded(self.attempt)
        scope.caller.last_called = tuple(call.tool for call in answer.calls)
        if self.entry:
            scope.caller.has_old_reply = self.entry.is_from_old_journal
        self.call.finish_reasons = [clean(str(ending or "error")) for ending in answer.endings]
        if self._session_with_prompts and self.call.prompt is not None:
            self._session_with_prompts.conversations |= self.api.keeps(
                self.request, payload, self._session_with_prompts.conversations
            )
        if scope.backend.is_made_up:
            fault = self._request_fault() or self._reply_fault(answer)
            # Some embeddings come with no counts.
            usage = Usage(estimate_tokens(len(self.request.text)), 0) if usage.input_tokens is None else usage
        else:
            fault, self.call.usd = self._reply_fault(answer), list_price(self.request, payload, answer)
        self._record_with_hosted(answer, usage, fault)
        if not wire.expect_calls(scope, answer.calls, self.request._offer, self.request):
            self.withheld = scope.halted or RolecallError(_STOPPED)
        elif turn := scope.context(turns.PlainTurn):
            turns.note_reply(scope, turn, answer, wire.outputs_among(scope, answer.calls, self.request._offer))
            self.withheld = scope.halted  # no span is there to raise it

    def _record_with_hosted(self, answer: Answer | None, usage: Usage, fault: str | None) -> None:
        """The provider has run its tools, even if the reply broke off. The guard can only stop the Run after them."""
        if answer and answer.unknown:
            self.hides_calls = f"got a reply with a part of the unknown kind {answer.unknown[0]!r}"
        self.record(usage, fault)
        for hosted in answer.hosted if answer else ():
            call: Any = {"role": self.scope.role, "tool": clean(hosted.tool), "call_id": hosted.id}
            self._record(ToolCall(**call, arguments=parse_arguments(hosted.arguments), hosted=True))
            self._record(ToolResult(**call, status="error" if hosted.failed else "ok", content=as_text(hosted.result)))

    def _reply_fault(self, answer: Answer) -> str | None:
        scope, paused = self.scope, self.attempt._replace(fault="truncated")
        for ending in (each for each in answer.endings if each and not endings.is_known(str(each))):
            scope.warn(f"{scope.role}'s model reply ended with {ending!r}, which Rolecall takes for a finished answer")
        if scope.team_failures:  # the provider paused its turn, which is no fault if the app sends it back
            if answer.endings == ("pause_turn",):
                scope.team_failures.failed(paused)
                return None
            scope.team_failures.succeeded(paused)
        return endings.fault_of(answer.endings) or ("truncated" if None in answer.endings else None)

    def _request_fault(self) -> str | None:
        """What a real provider would have made of the request."""
        try:
            rejection, doubt = self.api.rejection(self.request), self.api.doubt(self.request)
        except (LookupError, TypeError, AttributeError):
            rejection, doubt = None, "its messages are not of the usual shape"
        if rejection or doubt:
            who = "a real provider would" if rejection else "some providers would"
            self.scope.warn(f"{who} refuse {self.scope.role}'s request: {rejection or doubt}")
        return "failed" if rejection else None
