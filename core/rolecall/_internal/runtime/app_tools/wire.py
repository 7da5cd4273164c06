"""What replies, requests and the end of a Run show of the calls that no running team carries out."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from rolecall._internal.providers.api import Caller, Request
from rolecall._internal.providers.exchange import Call, CallResult, Offer
from rolecall._internal.runtime.app_tools import open_calls
from rolecall._internal.runtime.app_tools.lookup import Kind, kinds_of
from rolecall._internal.runtime.app_tools.open_calls import OpenCall
from rolecall._internal.runtime.app_tools.unseen_span import UnseenToolSpan
from rolecall._internal.runtime.live_run import LiveRun
from rolecall._internal.runtime.scope import Scope
from rolecall._internal.runtime.session import Session
from rolecall._internal.runtime.tool_span import new_call_id, stopped_because
from rolecall._internal.values import as_text, clean, parse_arguments, reports_error
from rolecall.run import ToolCall, ToolResult

# The names under which libraries offer a tool for the final answer, beside the real ones.
_FINAL_ANSWER = re.compile(r"final_(result|answer)(_\w+)?|json_tool_call|structured_output")


def may_be_asked(scope: Scope, offer: Offer) -> bool:
    """Whether the reply may have such a call."""
    return bool(_left_to_the_app(scope, offer.tools or [""], offer))


def cannot_be_intercepted(scope: Scope, offer: Offer) -> list[str]:
    """Those of the offered tools that would execute unseen."""
    kinds = _kinds(scope, _left_to_the_app(scope, offer.tools, offer), offer)
    return [tool for tool, kind in kinds.items() if kind is Kind.UNKNOWN and not _is_output(scope, tool, offer)]


def outputs_among(scope: Scope, calls: Sequence[Call], offer: Offer) -> list[str]:
    """The tools that only carry structured output."""
    return [call.tool for call in calls if _is_output(scope, call.tool, offer)]


def expect_calls(scope: Scope, calls: Sequence[Call], offer: Offer, request: Request | None = None) -> bool:
    """Before the app gets a reply. False if it must not, since the Run is halted.

    An adapter calls it too, for calls that were not heard on the wire.
    """
    if not (tools := _left_to_the_app(scope, (call.tool for call in calls), offer)):
        return True
    kinds = _kinds(scope, {*tools, *_left_to_the_app(scope, offer.tools, offer)}, offer)  # one search finds them all
    inside, asked = _where_judged(scope), []
    for call in (each for each in calls if each.tool in tools):
        kind = kinds[call.tool]
        each = OpenCall(inside, scope.caller, call.tool, parse_arguments(call.arguments), call.id or None)
        each.schema, each.earlier_results = partial(offer.tools.get, call.tool), request._results if request else []
        each.is_output, each.needs_result = _is_output(scope, call.tool, offer), kind is not Kind.CLASS
        if kind is not Kind.INTERCEPTED and not (each.is_output or inside.halted):
            options: Any = {"executes": kind is Kind.UNKNOWN, "may_have_run": each.may_have_run}
            with UnseenToolSpan(inside, each.tool, each.arguments, each.id, **options) as span:
                each.recorded, each.finish = span.call, span.finish
        asked.append(each)
    error = inside.halted
    for each in asked:
        if error is None:
            open_calls.add(each)
        elif each.finish:
            each.finish("denied", stopped_because(error))
    return error is None


def take_request(scope: Scope, request: Request) -> None:
    """The newest result goes to the newest call that it fits: some APIs have no ids, and some hosts reuse them."""
    if not (calls := open_calls.in_reach(scope)[::-1]):
        return
    unused, pairs = request._results[::-1], []
    for call in sorted(calls, key=lambda each: each.asker is not scope.caller):
        result = next((each for each in unused if _fits(each, call)), None)
        if result is None or not _has_new_result(request, call):
            continue
        # Another role's request may be about a call of its own, and this one may yet be executed.
        if not (result.id and call.id) and call.asker is not scope.caller and _is_unrecorded(call):
            continue
        unused.remove(result)
        pairs.append((call, result))
    for call, result in reversed(pairs):
        if call.is_output and request._forced_tools == [call.tool]:  # the output was invalid, and is asked for again
            call.close()
        else:
            _answer(call, result)


def take_result(scope: Scope, call: Call, content: Any, failed: bool) -> None:
    """From an adapter, for a result that may never reach a model."""
    if found := _open_call(scope, call):
        _answer(found, CallResult(call.id, call.tool, content, failed))


def withdraw_call(scope: Scope, call: Call) -> None:
    """From an adapter, for a call that a person has taken back."""
    if found := _open_call(scope, call):
        found.close()
        if found.finish:
            found.finish("denied", "A person took this call back.")


def settle(session: Session, of: LiveRun | None = None) -> None:
    """As a Run ends, or all do. A call that nothing has executed or answered goes into it without a result.

    It stays open, since the app may execute it after its team has ended.
    """
    for call in list(session.open_calls):
        waits = any(live.phase == "waiting" for live in call.scope.runs)
        if (of is not None and of not in call.scope.runs) or waits or call.is_output or call.scope.halted:
            continue
        if _is_unrecorded(call):
            _record(call)
        elif not call.needs_result:
            _answer(call, CallResult(call.id, call.tool, ""))


def _kinds(scope: Scope, tools: Iterable[str], offer: Offer) -> dict[str, Kind]:
    return kinds_of(scope, {tool: offer.tools.get(tool) for tool in tools})


def _left_to_the_app(scope: Scope, tools: Iterable[str], offer: Offer) -> list[str]:
    """An app that writes its own Run with the recorder reports its calls itself."""
    if scope.framework_internal or (
        not scope.runs and any(session.is_written_by_recorder for session in scope.sessions)
    ):
        return []
    return [tool for tool in tools if not scope.team_runs(tool, offer)]


def _is_output(scope: Scope, tool: str, offer: Offer) -> bool:
    """Libraries get structured output by forcing a tool. One that a contract knows as a tool is more than that."""
    if not (list(offer.forced) == [tool] or (offer.forced and _FINAL_ANSWER.fullmatch(tool))):
        return False
    contracts = filter(None, (session.contract for session in scope.sessions))
    return not any(tool in (*each._role_names.tools, *each._spec.approvals) for each in contracts)


def _where_judged(scope: Scope) -> Scope:
    hosts = {live.host for live in scope.runs}
    runs = (*scope.runs, *(each.outside_teams() for each in scope.sessions if each not in hosts))
    return scope.child(runs=runs, caller=Caller(scope.caller.acts_as or scope.role))


def _open_call(scope: Scope, call: Call) -> OpenCall | None:
    calls = (each for each in open_calls.in_reach(scope) if each.tool == call.tool)
    return next((each for each in calls if each.is_known_as(call.id, call.arguments)), None)


def _is_unrecorded(call: OpenCall) -> bool:
    return call.recorded is None and call.executed_in is None


def _fits(result: CallResult, call: OpenCall) -> bool:
    return result.id == call.id if result.id and call.id else result.tool in (None, call.tool)


def _has_new_result(request: Request, call: OpenCall) -> bool:
    now = [each for each in request._results if _fits(each, call)]
    return now != [each for each in call.earlier_results if _fits(each, call)]


def _record(call: OpenCall) -> ToolCall:
    call_id = call.id or new_call_id()
    call.recorded = ToolCall(role=call.scope.role, tool=clean(call.tool), call_id=call_id, arguments=call.arguments)
    call.scope.record(call.recorded)
    return call.recorded


def _answer(call: OpenCall, result: CallResult) -> None:
    """A call that we did not see execute counts all the same, since something else may have done its work."""
    if not call.close() or call.executed_in:
        return
    content = as_text(result.content)
    status: Any = "error" if result.failed or reports_error(content) else "ok"
    if call.finish:
        call.finish(status, content)
        return
    recorded = call.recorded or _record(call)
    fields: Any = {"role": recorded.role, "tool": recorded.tool, "call_id": recorded.call_id}
    call.scope.record(ToolResult(**fields, status=status, content=content))
