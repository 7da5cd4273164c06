"""Where a tool executes: a function, an MCP server, a shell, an editor or a computer."""

import inspect
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any

from rolecall._internal import kit
from rolecall._internal.kit import Original, Results, Scope, ToolRequest
from rolecall_openai_agents.calls import STRUCTURED_OUTPUT, Calls, Offered
from rolecall_openai_agents.layers import agent_of, behind_middleware, enclosed, function_of


@dataclass
class AgentTool(Exception):
    """The context of an agent that is a tool. It is raised to leave the call open while that agent waits."""

    waits: bool = False
    result: Any = None


def offered_names(tool: Any) -> list[str]:
    return [tool.name]


async def offer(scope: Scope, original: Original, *args: Any, **kwargs: Any) -> Any:
    tools = await original()
    if (offered := scope.context(Offered)) is not None:
        offered.update(each.name for each in tools)
    return tools


def if_invoking(tool: Any, attribute: str) -> Scope | None:
    return kit.current() if attribute == "on_invoke_tool" else None


def watch(outer: Scope, read: Original, tool: Any, attribute: str) -> Any:
    """No method is on every path to a function tool, but each path reads its `on_invoke_tool`. It then gets a hook.

    That stays, and does nothing outside a capture. It is inside the SDK's handler, which turns errors into results.
    """
    owner, name, invoke = tool, "on_invoke_tool", behind_middleware(tool)
    variables = getattr(getattr(invoke, "__code__", None), "co_freevars", ())
    if hasattr(invoke, "_invoke_tool_impl"):
        owner, name = invoke, "_invoke_tool_impl"
    elif "_on_invoke_tool_impl" in variables:
        owner, name = invoke.__closure__[variables.index("_on_invoke_tool_impl")], "cell_contents"
    found = enclosed(getattr(owner, name))
    if found.get("watched_tool") is tool or tool.name == STRUCTURED_OUTPUT:
        return read.call()
    watched, watched_tool = found.get("watched", getattr(owner, name)), tool  # a copy of a tool may have another name

    @wraps(watched)
    async def hook(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if (scope := kit.current()) is None:
            return await watched(*args, **kwargs)
        original = Original(scope, watched, args, kwargs, is_async=True)
        return await _invoke(scope, original, watched_tool, name != "on_invoke_tool", *args, *kwargs.values())

    setattr(owner, name, hook)
    return read.call()


async def _invoke(scope: Scope, original: Original, tool: Any, handles_errors: bool, context: Any, given: Any) -> Any:
    __tracebackhide__ = True
    calls, found = scope.context(Calls), enclosed(original.function)
    if calls and (request := calls.request_for(tool.name, getattr(context, "tool_call_id", None), given)):
        scope = scope.child(request)
    if any(kind.__module__ == "agents.mcp.server" for kind in type(found.get("server")).__mro__):
        return await original(scope)  # it is judged in the server's `call_tool`
    arguments, inner = kit.parse_arguments(given or "{}"), AgentTool()

    async def run(inside: Scope) -> Any:
        inner.result = await original(inside.child(inner))
        if inner.waits and agent_of(tool):
            raise inner
        return inner.result

    options: Any = {"accepts": partial(_accepts, found.get("schema"), arguments), "is_agent": bool(agent_of(tool))}
    options |= {"code": function_of(tool), "by_hand": _is_by_hand(scope)}
    results = Results(failure=None if handles_errors else str, text=str)
    with suppress(AgentTool):
        watching = scope.child(signals=scope.signals._replace(suspends=(*scope.signals.suspends, AgentTool)))
        return await _execute(watching, run, results, tool.name, arguments, **options)
    return inner.result


def _accepts(schema: Any, arguments: Any) -> bool:
    try:
        return schema is None or schema.params_pydantic_model(**arguments) is not None
    except Exception:
        return False


def _is_by_hand(scope: Scope) -> bool:
    return scope.role == "system" and not scope.context(ToolRequest)


async def _execute(scope: Scope, run: Any, results: Results, tool: str, arguments: Any, **options: Any) -> Any:
    """A model must know why its call was refused, but the SDK may hide an exception's words from it."""
    __tracebackhide__ = True
    request = scope.context(ToolRequest)
    try:
        return await kit.execute_tool(scope, run, results, tool, arguments, **options)
    except kit.RolecallError:
        if request and request.latest and request.latest.status == "denied":
            return results.success(request.latest.content)
        raise


def _server_result(is_error: bool, text: str) -> Any:
    from mcp.types import CallToolResult

    return CallToolResult.model_validate({"content": [{"type": "text", "text": text}], "isError": is_error})


async def call_server(scope: Scope, original: Original, server: Any, tool_name: str, *args: Any, **given: Any) -> Any:
    results = Results(
        success=partial(_server_result, False),
        failure=partial(_server_result, True),
        text=lambda result: "\n".join(getattr(each, "text", f"[{each.type}]") for each in result.content),
        has_failed=lambda result: result.model_dump(by_alias=True)["isError"],
    )
    request, arguments = scope.context(ToolRequest), (args[0] if args else given.get("arguments")) or {}
    options: Any = {"server_name": tool_name, "by_hand": _is_by_hand(scope)}
    return await _execute(scope, original, results, request.tool if request else tool_name, arguments, **options)


async def _act(scope: Scope, call: Any, run: Any, results: Results) -> Any:
    calls = scope.context(Calls)
    if not (calls and (request := calls.requests.get(kit.fields_of(call)["call_id"]))):
        raise kit.refuse_unseen_start(scope, "a call of a shell, an editor or a computer")
    return await kit.execute_tool(scope.child(request), run, results, request.tool, request.arguments)


async def act(scope: Scope, original: Original, *owner: Any, call: Any, **kwargs: Any) -> Any:
    """The SDK asks for approval and then executes, so it gets a copy of the tool with a hook in its executor."""

    async def hook(execute: Any, *args: Any) -> Any:
        async def run(inside: Scope) -> Any:
            with inside.entered():
                return await result if inspect.isawaitable(result := execute(*args)) else result

        results = Results(failure=str if field == "local_shell_tool" else None)  # the others catch an error
        return await _act(scope, call.tool_call, run, results)

    field = next(name for name in vars(call) if name.endswith("_tool"))
    tool = copy(getattr(call, field))
    if editor := getattr(tool, "editor", None):
        methods = ("create_file", "update_file", "delete_file")
        tool.editor = SimpleNamespace(**{name: partial(hook, getattr(editor, name, None)) for name in methods})
    for name in {"executor", "on_invoke_tool"} & vars(tool).keys():
        setattr(tool, name, partial(hook, getattr(tool, name)))
    original.replace(call, replace(call, **{field: tool}))
    return await original()


async def use_computer(scope: Scope, original: Original, owner: Any, computer: Any, tool_call: Any) -> Any:
    """Its result is a screenshot, which has no place for a refusal. So that is raised."""
    return await _act(scope, tool_call, original, Results(text=lambda screenshot: "[screenshot]"))
