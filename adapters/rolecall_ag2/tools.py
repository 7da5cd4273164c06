"""Tool calls and handoffs. One agent asks, another executes, and the call belongs to the one that asked."""

import inspect
from functools import partial
from typing import Any

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope
from rolecall.run import Message
from rolecall_ag2 import reply_results, team_map
from rolecall_ag2.chats import text_of
from rolecall_ag2.turns import Turn


def offered_names(tool: Any) -> list[str]:
    return [tool.name]


def _result(tool: str, is_success: bool, content: Any) -> tuple[bool, dict[str, Any]]:
    return is_success, {"name": tool, "role": "function", "content": content}


def _accepts(function: Any, arguments: Any, schema: Any) -> bool:
    """False only if the call must fail, since it then goes past a canned result."""
    if not isinstance(arguments, dict):
        return False
    missing = set((schema or {}).get("required", ())) - arguments.keys()
    parameters = kit.signature_of(function).parameters.values() if missing else ()
    return not any(each.name in missing and each.default is each.empty for each in parameters)


async def execute(scope: Scope, original: Original, agent: Any, func_call: Any, *args: Any, **kwargs: Any) -> Any:
    tool, call_id = func_call.get("name", ""), kwargs.get("call_id")
    if not kit.is_tool_call(scope, tool):
        return await original()
    arguments = kit.parse_arguments(agent._format_json_str(func_call.get("arguments", "{}")))
    function, turn = team_map.unwrapped(agent.function_map.get(tool)), Turn.of(scope)
    calls, agents = ([each for each in turn.waiting if each.tool == tool], turn.chat.agents) if turn else ([], ())
    calls.sort(key=lambda each: (each.id != call_id, each.executed_in is not None, each.arguments != arguments))
    asked = next(iter(calls), None)
    if turn and asked and not asked.executed_in:
        handoffs = team_map.handoff_tools(asked.scope.speaker, agents)
        if tool in handoffs or (function is None and tool.startswith("transfer_to_")):
            return await _hand_off(turn, original, asked, handoffs.get(tool), exists=function is not None)
        turn.note_decision(asked.scope.role, tool, asked.id)
    executes = function is not None and _accepts(function, arguments, asked and asked.schema())
    options: Any = {"asked": asked, "by_hand": turn is None, "code": function, "executes": executes}
    async with kit.ToolSpan(scope, tool, arguments, call_id, **options) as call:
        if call.status:
            is_success, told = _result(tool, call.status == "ok", reply_results.given(call, agent, function, agents))
        else:
            before, as_text = reply_results.variables_of(agent), getattr(agent, "_normalize_tool_content", str)
            is_success, told = await original(call.scope)
            reply_results.keep(call, agent, before, told["content"])
            call.finish("ok" if is_success else "error", as_text(told["content"]))
    returned = told["content"]
    target = team_map.target_role(getattr(returned, "target", None), agents)
    if turn and asked and target and (refusal := _ask_to_hand_off(turn, asked, target)):  # though the tool has run
        returned.target, returned.message = None, f"{returned.message}\n{refusal}"
    return is_success, told


def _ask_to_hand_off(turn: Turn, asked: kit.OpenCall, target: str) -> str | None:
    """Gives the refusal, if there is one."""
    with kit.HandoffSpan(asked.scope, asked.tool, target, None if asked.executed_in else asked.id) as handoff:
        if not handoff.refusal:
            turn.handoffs.append(kit.handoff(asked.scope.role, target, text_of(turn.received)))
        return handoff.refusal


async def _hand_off(turn: Turn, original: Original, asked: kit.OpenCall, target: str | None, exists: bool) -> Any:
    turn.waiting.remove(asked)
    if not exists:
        turn.scope.record(kit.dropped_handoff(asked.scope.role, asked.tool.removeprefix("transfer_to_")))
    elif target is None:  # it ends the chat, or leaves the choice to the framework
        if text := text_of(turn.received):
            turn.scope.record(Message(sender=asked.scope.role, recipient="team", content=text))
    elif refusal := _ask_to_hand_off(turn, asked, target):
        return _result(asked.tool, False, refusal)
    return await original()


def call_by_hand(scope: Scope, original: Original, tool: Any, /, *args: Any, **kwargs: Any) -> Any:
    arguments = dict(zip(kit.signature_of(tool.func).parameters, args, strict=False)) | kwargs
    original.is_async, function = inspect.iscoroutinefunction(tool.func), inspect.unwrap(tool.func)
    execute = partial(kit.execute_tool, by_hand=scope.speaker is None, code=function, returns_as=function)
    execution = execute(scope, original, kit.Results(), tool.name, arguments)
    return execution if original.is_async else kit.run_blocking(execution)
