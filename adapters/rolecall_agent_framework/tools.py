"""Tool calls and handoffs. A model's request goes through the app's middleware, and then to the tool."""

import inspect
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from functools import partial
from typing import Any

from agent_framework import Content, FunctionTool, MiddlewareTermination, _tools
from agent_framework.exceptions import UserInputRequiredException

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope, ToolRequest, ToolSpan
from rolecall_agent_framework.agents import AgentTurnSpan, server_name
from rolecall_agent_framework.team_map import is_built_in
from rolecall_agent_framework.workflows import OwnExecutor

_SIGNALS = kit.Signals(suspends=(UserInputRequiredException,))  # an agent that is used as a tool asks a person


def offered_names(tool: Any) -> list[str]:
    return [] if tool.declaration_only else [tool.name]


def _in_loop(scope: Scope, options: Any) -> Scope:
    """The framework hands the calls of a tool that is only declared back to the app."""
    tools = (options or {}).get("tools") or ()
    declared = {each.name for each in tools if isinstance(each, FunctionTool) and each.declaration_only}
    return scope.child(team_runs=lambda tool, offer: tool not in declared)


async def loop(scope: Scope, original: Original, *args: Any, **given: Any) -> Any:
    """The framework's own loop of asking the model and executing tools."""
    return await original(_in_loop(scope, given.get("options")))


async def stream_loop(scope: Scope, original: Original, *args: Any, **given: Any) -> AsyncGenerator[Any, None]:
    async with aclosing(original.stream(_in_loop(scope, given.get("options")))) as updates:
        async for update in updates:
            yield update


async def model_asks(scope: Scope, original: Original, function_call_content: Any, *args: Any, **given: Any) -> Any:
    content = function_call_content
    call = content if content.type == "function_call" else content.function_call  # or else a person's approval of one
    if call is None:
        return await original()
    tool, request = given["tool_map"].get(call.name), ToolRequest(call.name, call.arguments, call.call_id)
    if call.name.startswith("handoff_to_") and (tool is None or is_built_in(tool.func)):
        return await _hand_off(scope, original, request, exists=tool is not None)
    results = kit.Results(
        failure=partial(_failure, request),
        text=lambda result: getattr(result, "result", None) or "",
        waits=lambda result: getattr(result, "type", None) == "function_approval_request",
    )
    if tool is None:
        return await kit.request_tool(scope, original, results, request, exists=False)
    scope, asked = scope.child(in_tool=None), kit.Call(call.name, call.arguments, call.call_id)
    waiting = [kit.team_call(scope, asked, [tool.func], tool.parameters)]
    inside = scope.child(kit.TeamCalls(lambda: waiting), signals=_SIGNALS)
    accepts, on_server = partial(_accepts, tool, kit.parse_arguments(call.arguments or {})), server_name(tool)
    try:
        result = await kit.request_tool(inside, original, results, request, accepts=accepts, server_name=on_server)
    except MiddlewareTermination as termination:
        if not results.waits(termination.result):
            await kit.note_unexecuted(scope, request, results.text(termination.result), accepts, on_server)
        raise
    latest = request.latest
    # The framework hides an exception's words from the model, which must know why it was refused.
    is_ours = latest and not (latest.executed or latest.error) and latest.status != "ok" and result.exception
    return _failure(request, latest.content) if latest and is_ours else result


def _failure(request: ToolRequest, text: str) -> Any:
    return Content.from_function_result(request.call_id or "", result=text, exception=text)


async def _hand_off(scope: Scope, original: Original, request: ToolRequest, exists: bool) -> Any:
    """The orchestration's own middleware takes it, and ends the turn."""
    target, turn = request.tool.removeprefix("handoff_to_"), scope.context(AgentTurnSpan)
    handoffs = turn.handoffs if turn else []
    with kit.HandoffSpan(scope, request.tool, target, request.call_id) as handoff:
        if handoff.refusal:
            return _failure(request, handoff.refusal)
        handoffs.append(target)
        result = await original(handoff.scope)
    handoffs.remove(target)
    if exists:  # the app's middleware answered first
        ToolSpan(scope, request.tool, {"to": target}, request.call_id).deny(result.result or "")
    else:
        scope.record(kit.dropped_handoff(scope.role, target))
    return result


def _coerced(tool: Any, arguments: Any) -> dict[str, Any] | None:
    """None for arguments that the tool refuses, which a canned result must not hide."""
    try:
        if tool.input_model is not None and not tool._schema_supplied:
            return dict(tool.input_model.model_validate(arguments).model_dump(exclude_unset=True))
        schema = tool.parameters()
        return _tools._validate_arguments_against_schema(arguments=arguments, schema=schema, tool_name=tool.name)
    except Exception:
        return None


def _accepts(tool: Any, arguments: Any) -> bool:
    return _coerced(tool, arguments) is not None


async def _execute(scope: Scope, run: Any, results: kit.Results, tool: Any, given: Any, returns_as: Any = None) -> Any:
    arguments = dict(given) if isinstance(given, Mapping) else given.model_dump(exclude_unset=True)
    accepts = partial(_accepts, tool, dict(arguments))
    request, executor = scope.context(ToolRequest), scope.context(OwnExecutor)
    request = request if request and request.tool == tool.name else None  # middleware may call other tools
    if request and isinstance(asked := kit.parse_arguments(request.arguments or {}), dict):
        # The framework coerces before middleware runs. What middleware left alone is as the model wrote it.
        coerced = _coerced(tool, asked) or {}
        same = (key for key in asked.keys() & coerced.keys() & arguments.keys() if coerced[key] == arguments[key])
        arguments |= {key: asked[key] for key in same}
    if executor and scope.speaker is None and scope.in_tool is None:
        scope = scope.child(caller=kit.Caller(executor.id))
    is_agent = is_built_in(tool.func) and "as_tool" in getattr(tool.func, "__qualname__", "")
    options: Any = {"is_agent": is_agent, "by_hand": scope.role == "system" and not request, "code": tool}
    options |= {"accepts": accepts, "returns_as": returns_as, "server_name": server_name(tool)}
    return await kit.execute_tool(scope, run, results, tool.name, arguments, **options)


async def invoke(scope: Scope, original: Original, tool: Any, /, **given: Any) -> Any:
    direct = {key: value for key, value in given.items() if key in tool.parameters().get("properties", ())}
    arguments = given.get("arguments") or direct or getattr(given.get("context"), "arguments", None) or {}
    results = kit.Results(
        success=str if given.get("skip_parsing") else lambda text: [Content.from_text(text)],
        text=lambda result: Content.from_function_result("", result=result).result or "",
    )
    return await _execute(scope, original, results, tool, arguments)


def call_by_hand(scope: Scope, original: Original, tool: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not kit.is_tool_call(scope, tool.name):
        return original.call()
    arguments = dict(zip(tool.parameters().get("properties", ()), args, strict=False)) | kwargs
    original.is_async = inspect.iscoroutinefunction(tool.func)
    execution = _execute(scope, original, kit.Results(), tool, arguments, tool.func)
    return execution if original.is_async else kit.run_blocking(execution)
