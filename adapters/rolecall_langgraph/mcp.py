"""Tools from `langchain-mcp-adapters`, which may rename them, and has middleware of its own inside them."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope


@dataclass(frozen=True)
class Intercepted:
    """An MCP tool is running whose call is judged only behind its interceptors."""

    tool: Any


def _closure(tool: Any) -> dict[str, Any]:
    function = getattr(tool, "coroutine", None)
    if function is None or not str(getattr(function, "__module__", "")).startswith("langchain_mcp_adapters"):
        return {}
    return kit.closure_of(function)


def server_name(tool: Any) -> str | None:
    return getattr(_closure(tool).get("tool"), "name", None)


def has_interceptors(tool: Any) -> bool:
    return bool(_closure(tool).get("tool_interceptors"))


def behind_interceptors(scope: Scope, original: Original, base_handler: Any, *args: Any, **kwargs: Any) -> Any:
    from mcp.types import CallToolResult, TextContent

    if (intercepted := scope.context(Intercepted)) is None:
        return original.call()
    tool = intercepted.tool

    def result(is_error: bool, text: str) -> Any:
        return CallToolResult(content=[TextContent(type="text", text=text)], isError=is_error)

    results = kit.Results(
        partial(result, False),
        partial(result, True),
        text=lambda got: "\n".join(getattr(part, "text", f"<{part.type}>") for part in got.content),
        has_failed=lambda got: got.isError,
    )

    async def execute(request: Any) -> Any:
        name = tool.name if request.name == server_name(tool) else request.name
        options: Any = {"tool": name, "arguments": request.args, "server_name": request.name}
        return await kit.execute_tool(scope.child(in_tool=None), lambda _: base_handler(request), results, **options)

    original.replace(base_handler, execute)
    return original.call()
