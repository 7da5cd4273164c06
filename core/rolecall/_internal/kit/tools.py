"""The tool protocol. An adapter describes a call and says how its framework holds a result, and the rest is here.

Hook a framework in one or two places. `execute_tool` goes right around the tool's own function. If the framework can
answer a model's request without getting there, because of validation, middleware or a callback, `request_tool` goes
around all of that.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from rolecall._internal.runtime.app_tools.open_calls import is_part_of_a_tool
from rolecall._internal.runtime.scope import Scope
from rolecall._internal.runtime.tool_span import ToolRequest, ToolSpan

_Proceed = Callable[[Scope], Awaitable[Any]]  # the framework's own code, such as a hook's `original`


def _same(result: Any) -> Any:
    return result


def _never(result: Any) -> bool:
    return False


@dataclass(frozen=True)
class Results:
    """How a framework holds a tool's result. The defaults are those of a plain function."""

    # These make a result of a text from the guard, the journal or the script.
    success: Callable[[str], Any] = str
    failure: Callable[[str], Any] | None = None  # without it, a failure is raised for the framework to catch
    refusal: Callable[[str], Any] | None = None  # for the app's own loop, if `failure` or else `success` would not do
    # These read a result of the framework's.
    text: Callable[[Any], Any] = _same
    has_failed: Callable[[Any], bool] = _never
    waits: Callable[[Any], bool] = _never  # for a person, after whose answer the call is requested again


def is_tool_call(scope: Scope, tool: str) -> bool:
    """False outside any Run, and for a tool that another tool's code calls, which is part of that tool."""
    is_watched = bool(scope.runs) or scope.context(ToolRequest) is not None
    return is_watched and not is_part_of_a_tool(scope, tool)


async def execute_tool(
    scope: Scope,
    run: _Proceed,
    results: Results,
    tool: str,
    arguments: Any,
    call_id: str | None = None,
    *,
    accepts: Callable[[], bool] | None = None,
    returns_as: Any = None,
    **options: Any,
) -> Any:
    """Runs the tool, or gives a result in its place. `options` are those of a `ToolSpan`.

    If `run` validates the arguments, `accepts` says whether it would take them: a canned result must not hide bad ones.
    If the app's own code gets the result, and no model, `returns_as` is the function whose return type it must have.
    """
    __tracebackhide__ = True
    if not is_tool_call(scope, tool):
        return await run(scope)
    async with ToolSpan(scope, tool, arguments, call_id, executes=accepts is None or accepts(), **options) as call:
        if call.status:
            return given_result(call, results, returns_as)
        result = await run(call.scope)
        if returns_as is not None:
            call.keep(result)
        call.finish("error" if results.has_failed(result) else "ok", results.text(result))
        return result


def given_result(call: ToolSpan, results: Results, returns_as: Any = None) -> Any:
    """Of a call that the guard, a person, the journal or the script has answered."""
    __tracebackhide__ = True
    if call.status == "ok":
        return results.success(call.content) if returns_as is None else call.as_returned_by(returns_as)
    if call.is_refused_to_a_model:
        return (results.refusal or results.failure or results.success)(call.content)
    if results.failure is None or returns_as is not None or call.error:
        raise call.failure
    return results.failure(call.content)


async def request_tool(
    scope: Scope,
    run: _Proceed,
    results: Results,
    request: ToolRequest,
    *,
    exists: bool = True,
    accepts: Callable[[], bool] | None = None,
    server_name: str | None = None,
) -> Any:
    """Lets the framework handle a model's request, and records it as a call even if no tool executes.

    It is then an error if there is no such tool, or if `accepts` says that the arguments were bad. Otherwise the app's
    own code has turned it down. `results` must have `failure`, to which a refusal that was raised in the tool is given.
    """
    __tracebackhide__ = True
    assert results.failure
    if not exists:
        async with ToolSpan(scope, request.tool, request.arguments, request.call_id, executes=False) as call:
            result = results.failure(call.content) if call.status else await run(call.scope)
            call.finish("error", results.text(result))
            return result
    try:
        result = await run(scope.child(request))
    except Exception as error:
        if (latest := request.latest) and not latest.executed and error is latest.failure:
            return results.failure(latest.content)
        raise
    if not results.waits(result):
        await note_unexecuted(scope, request, results.text(result), accepts, server_name)
    return result


async def note_unexecuted(
    scope: Scope,
    request: ToolRequest,
    told: Any,
    accepts: Callable[[], bool] | None = None,
    server_name: str | None = None,
) -> None:
    """Does nothing if the request has reached its tool. `told` is what the model gets in place of a result."""
    if request.latest:
        return
    call = ToolSpan(scope, request.tool, request.arguments, request.call_id, server_name=server_name, executes=False)
    if accepts is None or accepts():
        call.deny(told)
        return
    async with call:
        call.finish("error", told)
