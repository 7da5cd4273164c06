"""Tool calls and handoffs."""

from collections.abc import Callable
from typing import Any

from agent_framework import Content

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runtime.failures import settle, watch
from rolecall._internal.runtime.scope import current
from rolecall._internal.runtime.tool_span import ToolUse, refuse_handoff
from rolecall.run import Message
from rolecall_agent_framework import private as _private


def install(patches: Patches) -> None:
    patches.wrap(*_private.INVOKE_TOOL, _invoke)


async def _invoke(original: Callable[..., Any], function_call_content: Any, *args: Any, **given: Any) -> Any:
    scope, content = current(), function_call_content
    call = content if content.type == "function_call" else content.function_call  # or else a person's approval of one
    if scope is None or call is None:
        return await original(content, *args, **given)

    def answer(text: str, failed: bool) -> Any:
        return Content.from_function_result(call.call_id, result=text, exception=text if failed else None)

    tool, target = given["tool_map"].get(call.name), call.name.removeprefix("handoff_to_")
    code = getattr(tool, "func", None)
    is_own = str(getattr(code, "__module__", "")).startswith("agent_framework")  # a handoff, or an agent as a tool
    if target != call.name and (tool is None or is_own):
        if why := refuse_handoff(scope, call.name, target, call.call_id):
            return answer(why, True)
        if tool is None:
            scope.record(Message(sender=scope.role, recipient=target, content="", handoff=True, fault="unrouted"))
        else:
            scope.notes.get("handoffs", []).append(target)
        return await original(content, *args, **given)
    executes = tool is not None and _private.accepts(tool, call)
    is_agent = is_own and "as_tool" in getattr(code, "__qualname__", "")
    use = await ToolUse(scope, call.name, call.arguments, call.call_id, executes=executes, is_agent=is_agent).astart()
    if use.status:
        return answer(use.content, use.status != "ok")
    with use.running(), watch(use.inside(asker=scope.role, speaking=None)).entered() as inside:
        result = await original(content, *args, **given)
    if not result.exception:  # or else the model is told, so nothing was swallowed
        settle(inside)
    use.finish("error" if result.exception else "ok", result.result or "")
    return result
