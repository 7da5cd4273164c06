"""Tool calls. One is refused with an error result, since raising or cancelling inside a tool hangs the team."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from autogen_agentchat.agents import CodeExecutorAgent
from autogen_core.code_executor import CodeResult
from autogen_core.models import FunctionExecutionResult
from autogen_core.tools import BaseTool

from rolecall._internal.errors import RolecallError
from rolecall._internal.intercept.patches import Outcome, Patches
from rolecall._internal.runtime.failures import settle, watch, watched
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.tool_span import ToolUse, refuse_handoff
from rolecall._internal.values import as_text
from rolecall.run import Message
from rolecall_autogen import private as _private


def install(patches: Patches) -> None:
    patches.wrap(*_private.EXECUTE_TOOL, _execute_tool)
    patches.wrap(*_private.FIND_HANDOFF, _find_handoff)
    patches.around(BaseTool, "run_json", _run_tool)
    patches.wrap(CodeExecutorAgent, "execute_code_block", _execute_code)


async def _execute_tool(
    original: Callable[..., Any], tool_call: Any, workbench: Any, handoff_tools: Any, **more: Any
) -> Any:
    scope, name = current(), tool_call.name
    if scope is None:
        return await original(tool_call, workbench, handoff_tools, **more)

    async def execute(inside: Scope) -> Any:
        with inside.entered():
            return await original(tool_call, workbench, handoff_tools, **more)

    def answer(content: str, failed: bool) -> Any:
        return tool_call, FunctionExecutionResult(content=content, name=name, call_id=tool_call.id, is_error=failed)

    if any(tool.name == name for tool in handoff_tools):
        targets = [target for target, tool in getattr(scope.caller, "handoffs", {}).items() if tool == name]
        if targets and (why := refuse_handoff(scope, name, "user" if "user" in targets else targets[0], tool_call.id)):
            return answer(why, True)
        return await execute(scope.but(speaking=None))
    owners = [bench for bench in workbench if any(tool["name"] == name for tool in await bench.list_tools())]
    if not owners and name.startswith("transfer_to_"):
        target = name.removeprefix("transfer_to_")
        if not (why := refuse_handoff(scope, name, target, tool_call.id)):
            scope.record(Message(sender=scope.role, recipient=target, content="", handoff=True, fault="unrouted"))
        return answer(why, True) if why else await execute(scope)
    tool = _private.static_tool(owners[0], name) if owners else None
    is_agent = isinstance(tool, _private.AgentAsTool)
    executes = bool(owners) and _accepts(tool, tool_call.arguments)
    use = await ToolUse(scope, name, tool_call.arguments, tool_call.id, executes=executes, is_agent=is_agent).astart()
    if use.status:
        return answer(use.content, use.status != "ok")
    _, result = await execute(inside := watch(use.inside(asker=scope.role, speaking=None)))
    if not result.is_error:  # or else the model is told, so nothing was swallowed
        settle(inside)
    use.finish("error" if result.is_error else "ok", result.content)
    return tool_call, result


def _find_handoff(original: Callable[..., Any], model_result: Any, executed_calls_and_results: Any, **more: Any) -> Any:
    """AutoGen hands off even if the handoff's call failed, so a refused one is taken out of what the model asked."""
    if current():
        kept = [
            call
            for call, result in executed_calls_and_results
            if not (result.is_error and call.name in more["handoffs"])
        ]
        model_result = model_result.model_copy(update={"content": kept})
    return original(model_result, executed_calls_and_results, **more)


def _run_tool(scope: Scope, outcome: Outcome, tool: Any, args: Any, *more: Any, **named: Any) -> Iterator[None]:
    """An agent of the app's own may run its tools itself."""
    if not scope.notes.get("speaking"):
        yield
        return
    executes, is_agent = _accepts(tool, as_text(args)), isinstance(tool, _private.AgentAsTool)
    use = ToolUse(scope, tool.name, args, named.get("call_id"), executes=executes, is_agent=is_agent).start()
    if use.status == "ok":
        outcome.value = use.content
    elif use.status:
        raise RolecallError(use.content)
    with use.running(), watched(use.inside(asker=scope.role, speaking=None)) as inside, inside.entered():
        yield
    use.finish("ok", outcome.value if use.status else tool.return_value_as_string(outcome.value))


def _accepts(tool: Any, arguments: str) -> bool:
    """Whether the call would reach the tool. A canned result must not hide arguments that the real one refuses."""
    try:
        given = json.loads(arguments)
        if tool is not None:
            tool.args_type().model_validate(given or {})
    except Exception:
        return False
    return True


async def _execute_code(original: Callable[..., Any], agent: Any, code_blocks: Any, *args: Any, **kwargs: Any) -> Any:
    """Running code is a side effect like any tool's, so it is the tool `execute_code`."""
    scope = current()
    if scope is None:
        return await original(agent, code_blocks, *args, **kwargs)
    use = await ToolUse(scope, "execute_code", {"code": "\n".join(block.code for block in code_blocks)}).astart()
    if use.status:
        return CodeResult(exit_code=int(use.status != "ok"), output=use.content)
    result = await original(agent, code_blocks, *args, **kwargs)
    use.finish("error" if result.exit_code else "ok", result.output)
    return result
