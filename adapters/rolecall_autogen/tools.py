"""Tool calls. A model's request goes through a workbench, which may be middleware, and then to the tool.

A refusal is raised in the tool, where workbenches catch it. It must not leave the request, or the team would hang.
"""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import Any

from autogen_agentchat.tools import AgentTool, TeamTool
from autogen_core.models import FunctionExecutionResult
from autogen_core.tools import BaseTool, FunctionTool, StaticWorkbench, TextResultContent, ToolResult, Workbench

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope, ToolRequest, ToolSpan
from rolecall_autogen.agents import Speaker, renamed_tools
from rolecall_autogen.team_map import workbenches

_MCP = "autogen_ext.tools.mcp"


class _TextResult(str):
    """A result from the script or the journal, which is text already."""


@dataclass
class _InWorkbench:
    """It catches a refusal, and marks its result as an error."""

    in_tool: str | None  # around the workbench


def offered_names(tool: Any) -> list[str]:
    return [tool.name]


async def list_tools(scope: Scope, original: Original, *args: Any, **kwargs: Any) -> Any:
    schemas = await original()
    kit.note_listed_tools(scope, (each["name"] for each in schemas))
    return schemas


async def ask_model(scope: Scope, original: Original, *args: Any, **kwargs: Any) -> AsyncGenerator[Any, None]:
    """An `AssistantAgent` answers each call in the reply, even one of a tool that it lacks."""
    async with aclosing(original.stream(scope.child(team_runs=kit.every_tool))) as stream:
        async for item in stream:
            yield item


async def model_asks(
    scope: Scope, original: Original, tool_call: Any, workbench: Any, handoff_tools: Any, **more: Any
) -> Any:
    name, arguments = tool_call.name, tool_call.arguments

    def answer(content: str) -> Any:
        return tool_call, FunctionExecutionResult(content=content, name=name, call_id=tool_call.id, is_error=True)

    targets = [target for target, tool in _handoffs(scope).items() if tool == name]
    exists = any([await _offers(bench, name) for bench in workbenches(workbench)])
    if targets or (not exists and name.startswith("transfer_to_")):
        target = "user" if "user" in targets else next(iter(targets), name.removeprefix("transfer_to_"))
        with kit.HandoffSpan(scope, name, target, tool_call.id) as handoff:
            if not (targets or handoff.refusal):
                scope.record(kit.dropped_handoff(scope.role, target))
            return answer(handoff.refusal) if handoff.refusal else await original(handoff.scope)
    results = kit.Results(failure=answer, text=lambda answered: answered[1].content)
    inside, request = scope.child(_team_calls(scope, tool_call, workbench)), ToolRequest(name, arguments, tool_call.id)
    return await kit.request_tool(inside, original, results, request, exists=exists and _accepts(None, arguments))


def _team_calls(scope: Scope, call: Any, workbench: Any) -> kit.TeamCalls:
    benches = (each for each in workbenches(workbench) if isinstance(each, StaticWorkbench))
    tools = (each for bench in benches for each in bench._tools if isinstance(each, FunctionTool))
    asked = kit.Call(call.name, call.arguments, call.id)
    waiting = [
        kit.team_call(scope, asked, [tool._func], tool.args_type().model_json_schema)
        for tool in tools
        if scope.caller.offered_names().get(tool.name, tool.name) == call.name
    ]
    return kit.TeamCalls(lambda: waiting)


async def choose_handoff(
    scope: Scope, original: Original, model_result: Any, executed_calls_and_results: Any, **more: Any
) -> Any:
    """AutoGen takes the first handoff, even if its call failed, so a refused one is taken out of what was asked."""
    handoffs = more["handoffs"]
    kept = [call for call, result in executed_calls_and_results if not (result.is_error and call.name in handoffs)]
    for target in list(dict.fromkeys(handoffs[call.name].target for call in kept if call.name in handoffs))[1:]:
        scope.record(kit.dropped_handoff(scope.role, target))
    original.replace(model_result, model_result.model_copy(update={"content": kept}))
    return await original()


def _handoffs(scope: Scope) -> dict[str, str]:
    return scope.caller.handoffs if isinstance(scope.caller, Speaker) else {}


async def _offers(holder: Any, name: str) -> bool:
    if type(holder).__module__ == StaticWorkbench.__module__ and not renamed_tools(holder):
        return any(tool.name == name for tool in holder._tools)  # listing them would build each one's schema
    if isinstance(holder, Workbench):
        return any(tool["name"] == name for tool in await holder.list_tools())
    return isinstance(holder, BaseTool) and holder.name == name


def _accepts(tool: Any, arguments: str) -> bool:
    """Whether the call would reach the tool. A canned result must not hide arguments that the real one refuses."""
    try:
        given = json.loads(arguments)
        if tool is not None:
            tool.args_type().model_validate(given or {})
    except Exception:
        return False
    return True


def _described(scope: Scope, tool: Any, args: Any, named: dict[str, Any]) -> dict[str, Any]:
    return {
        "tool": scope.caller.offered_names().get(tool.name, tool.name),
        "arguments": args.model_dump(exclude_unset=True) if hasattr(args, "model_dump") else args,
        "call_id": named.get("call_id"),
        "server_name": tool.name,
        "is_agent": isinstance(tool, AgentTool | TeamTool),
        "code": tool,
        "by_hand": scope.speaker is None,
    }


def _takes(tool: Any, args: Any) -> bool:
    return hasattr(args, "model_dump") or _accepts(tool, kit.as_text(args))


def _raise(text: str) -> None:
    raise kit.ToolRefused(text)


def _results(scope: Scope, tool: Any) -> kit.Results:
    is_caught = scope.context(_InWorkbench) == _InWorkbench(scope.in_tool)
    return kit.Results(_TextResult, refusal=_raise if is_caught else None, text=tool.return_value_as_string)


async def run_tool(scope: Scope, original: Original, tool: Any, args: Any, *more: Any, **named: Any) -> Any:
    if not isinstance(tool, BaseTool):
        return await original()
    options: dict[str, Any] = _described(scope, tool, args, named) | {"accepts": partial(_takes, tool, args)}
    if scope.context(ToolRequest) is None:
        options["returns_as"] = tool._func if isinstance(tool, FunctionTool) else tool.run
    return await kit.execute_tool(scope, original, _results(scope, tool), **options)


async def stream_tool(
    scope: Scope, original: Original, tool: Any, args: Any, *more: Any, **named: Any
) -> AsyncGenerator[Any, None]:
    if not kit.is_tool_call(scope, tool.name):
        async for item in original.stream():
            yield item
        return
    async with ToolSpan(scope, executes=_takes(tool, args), **_described(scope, tool, args, named)) as call:
        if call.status:
            yield kit.given_result(call, _results(scope, tool))
            return
        async with aclosing(original.stream(call.scope)) as stream:
            async for item in stream:
                yield item
        call.finish("ok", tool.return_value_as_string(item))


async def format_result(scope: Scope, original: Original, tool: Any, value: Any) -> Any:
    return str(value) if isinstance(value, _TextResult) else await original()


async def call_workbench(
    scope: Scope, original: Original, bench: Any, name: str, arguments: Any = None, *more: Any, **named: Any
) -> Any:
    if not kit.is_tool_call(scope, name) or await _passes_it_on(bench, name, original):
        return await original(scope.child(_InWorkbench(scope.in_tool)))
    own_name = next((own for own, offered in renamed_tools(bench).items() if offered == name), name)

    def result(is_error: bool, text: str) -> ToolResult:
        return ToolResult(name=name, result=[TextResultContent(content=text)], is_error=is_error)

    results = kit.Results(
        partial(result, False), partial(result, True), text=ToolResult.to_text, has_failed=lambda got: got.is_error
    )
    options: Any = {"server_name": own_name, "by_hand": scope.speaker is None}
    return await kit.execute_tool(scope, original, results, name, arguments or {}, named.get("call_id"), **options)


async def _passes_it_on(bench: Any, name: str, original: Original) -> bool:
    """Whether the call goes on to a tool or another workbench, where it is judged. If not, it is judged here."""
    if original.function.__module__.startswith(_MCP):
        return False
    if isinstance(bench, StaticWorkbench) or any(kind.__module__.startswith(_MCP) for kind in type(bench).__mro__):
        return True
    values = [list(each.values()) if isinstance(each, dict) else each for each in vars(bench).values()]
    held = [each for value in values for each in (value if isinstance(value, list | tuple) else [value])]
    return any([await _offers(each, name) for each in held])
