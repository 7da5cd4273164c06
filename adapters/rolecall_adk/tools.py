"""Tool calls, transfers and code. A model's call goes through the app's callbacks, and then to `run_async`."""

import sys
from contextlib import suppress
from typing import Any, NamedTuple

from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.long_running_tool import LongRunningFunctionTool

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope
from rolecall.run import Approval
from rolecall_adk import results, team_map
from rolecall_adk.agents import Asked, Turn
from rolecall_adk.runs import Invocation

# The `run_async` in these only checks the arguments, a confirmation or credentials. The tool is further in.
_CHECKING = "function_tool", "authenticated_function_tool", "base_authenticated_tool", "mcp_tool.mcp_tool"
# Structured output, and the stand-in for a task that `delegate_task` carries out.
_NO_CALLS = "SetModelResponseTool", "FinishTaskTool", "_TaskAgentTool"


class _Given(NamedTuple):
    """What `run_async` got, before ADK coerces it."""

    arguments: dict[str, Any]
    context: Any
    asked: Asked | None


class _AsksAPerson(Exception):
    """The tool's own code has asked for a confirmation or credentials, and will be run again."""


def offered_names(tool: Any) -> list[str]:
    return [tool.name]


def _signals() -> kit.Signals:
    interrupt = getattr(sys.modules.get("google.adk.workflow._errors"), "NodeInterruptedError", _AsksAPerson)
    return kit.Signals(suspends=(_AsksAPerson, interrupt))


async def model_asks(scope: Scope, original: Original, plugins: Any, /, **given: Any) -> Any:
    tool, context, turn = given["tool"], given["tool_context"], scope.context(Turn)
    call, server_name = kit.Call(tool.name, given["tool_args"], context.function_call_id), team_map.server_name(tool)
    if context.tool_confirmation and "error" not in given:
        decision: Any = "approved" if context.tool_confirmation.confirmed else "rejected"
        scope.record(Approval(decision=decision, tool=server_name or tool.name, call_id=call.id, by="user"))
    if turn and call.id not in turn.asked and type(tool).__name__ not in _NO_CALLS:
        request = kit.ToolRequest(tool.name, kit.plain(call.arguments), call.id)
        open_call = kit.team_call(scope, call, [getattr(tool, "func", None)], lambda: {"properties": call.arguments})
        turn.asked[context.function_call_id] = Asked(request, open_call, server_name)
        if type(tool) is BaseTool:  # it stands for one that does not exist
            await kit.note_unexecuted(scope.child(request), request, f"There is no tool {tool.name}.", lambda: False)
    return await original()


async def run(scope: Scope, original: Original, tool: Any, /, args: dict[str, Any], tool_context: Any) -> Any:
    turn = scope.context(Turn)
    asked = turn.asked.get(getattr(tool_context, "function_call_id", "")) if turn else None
    asked = asked if asked and asked.request.tool == tool.name else None  # a callback may call other tools
    inside = scope.child(_Given(dict(args), tool_context, asked))
    if original.function.__module__.removeprefix("google.adk.tools.") not in _CHECKING:
        return await execute(inside, original, tool)
    if asked:  # in case it gets no further
        asked.is_valid = bool(tool_context.tool_confirmation)
    return await original(inside)


async def invoke_callable(scope: Scope, original: Original, tool: Any, target: Any, args_to_call: Any) -> Any:
    """It also calls the function that says whether a confirmation is required."""
    return await (execute(scope, original, tool) if target is tool.func else original())


async def execute(scope: Scope, original: Original, tool: Any, /, **options: Any) -> Any:
    given, turn = scope.context(_Given), scope.context(Turn)
    if given is None or type(tool).__name__ in _NO_CALLS or not kit.is_tool_call(scope, tool.name):
        return await original()
    arguments, context, asked = given
    if turn and asked and tool.name == "transfer_to_agent":
        del turn.asked[context.function_call_id]
        target = kit.as_text(arguments.get("agent_name"))
        with kit.HandoffSpan(scope, tool.name, team_map.role_behind(turn.agent.root_agent, target)) as handoff:
            if handoff.refusal:
                return {"error": handoff.refusal}
            turn.transfers.append(target)
            return await original(handoff.scope)
    inside = scope.child(*[asked.request] if asked else [], without=(_Given,), signals=_signals())
    options = {"server_name": team_map.server_name(tool), "is_agent": isinstance(tool, AgentTool), "code": tool}
    with suppress(_AsksAPerson):
        async with kit.ToolSpan(inside, tool.name, arguments, by_hand=scope.role == "system", **options) as call:
            if call.status:
                result = results.given(call, tool, context, is_for_model=asked is not None)
            else:
                result = await original(call.scope)
                if context and (context.actions.requested_tool_confirmations or context.actions.requested_auth_configs):
                    raise _AsksAPerson
                results.finish(call, tool, context, result)
    if isinstance(tool, LongRunningFunctionTool) and call.status == "ok" and (this := scope.context(Invocation)):
        this.reason = "needs_human"  # the app is to send its real result later
    return result


async def delegate_task(scope: Scope, original: Original, parent_agent: Any, fc: Any, ctx: Any) -> Any:
    """A sub-agent in task mode is offered as a tool, but runs after its parent's turn."""
    inside = scope.child(caller=kit.Caller(parent_agent.name), signals=_signals())
    return await kit.execute_tool(inside, original, results.PLAIN, fc.name, fc.args, fc.id, is_agent=True)


async def code(scope: Scope, original: Original, _: Any, invocation_context: Any, code_execution_input: Any) -> Any:
    """Running a reply's code is a side effect like any tool's, so it is the tool `execute_code`."""
    return await kit.execute_tool(scope, original, results.CODE, "execute_code", {"code": code_execution_input.code})
