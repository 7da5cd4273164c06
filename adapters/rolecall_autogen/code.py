"""Code in a model's reply. Running it is a side effect like any tool's, so it is the tool `execute_code`."""

from typing import Any

from autogen_core.code_executor import CodeResult

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope, ToolRequest, ToolSpan


def _code(blocks: Any) -> dict[str, str]:
    return {"code": "\n".join(block.code for block in blocks)}


async def ask_to_run_code(
    scope: Scope, original: Original, agent: Any, code_blocks: Any, *args: Any, **kwargs: Any
) -> Any:
    request = ToolRequest("execute_code", _code(code_blocks))
    result = await original(scope.child(request))
    await kit.note_unexecuted(scope, request, result.output)  # its `approval_func` said no
    if (call := request.latest) and call.value is None:  # no code ran, so the words about its exit code would mislead
        result.output = call.content
    return result


async def run_code(scope: Scope, original: Original, executor: Any, code_blocks: Any, *args: Any, **kwargs: Any) -> Any:
    if not kit.is_tool_call(scope, "execute_code"):
        return await original()
    async with ToolSpan(scope, "execute_code", _code(code_blocks), by_hand=scope.speaker is None) as call:
        if call.error:
            raise call.error
        if call.status:
            return CodeResult(exit_code=call.value or int(call.status != "ok"), output=call.content)
        result = await original(call.scope)
        call.value = result.exit_code
        call.finish("error" if result.exit_code else "ok", result.output)
        return result
