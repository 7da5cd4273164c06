"""Where a tool executes: a function, an MCP server, a shell, an editor or a computer."""

import inspect
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any

from rolecall._internal import kit
from rolecall._internal.kit import Original, Results, Scope, ToolRequest
from rolecall_openai_agents.calls import STRUCTURED_OUTPUT, Calls
from rolecall_openai_agents.layers import agent_of, behind_middleware, enclosed, function_of


class AgentTool(Exception):
    """The context of an agent that is a tool. It is raised to leave the call open while that agent waits."""

    waits = False
    result: Any = None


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
    found = enclosed(present := object.__getattribute__(owner, name))
    if found.get("watched_tool") is tool or tool.name == STRUCTURED_OUTPUT:
        return read.call()
    watched, watched_tool = found.get("watched", present), tool  # a copy of a tool may have another name

    @wraps(watched)
    async def hook(*args: Any, **kwargs: Any) -> Any:
        if (scope := kit.current()) is None:
            return await watched(*args, **kwargs)
        original = Original(scope, watched, args, kwargs, is_async=True)
        return await _invoke(scope, original, watched_tool, name != "on_invoke_tool", *args, *kwargs.values())

    setattr(owner, name, hook)
    return read.call()


async def _invoke(scope: Scope, original: Original, tool: Any, handles_errors: bool, context: Any, given: Any) -> Any:
    calls, found = scope.context(Calls), enclosed(original.function)
    if request := calls and calls.request_for(tool.name, getattr(context, "tool_call_id", None), given):
        scope = scope.child(request)
    if any(kind.__module__ == "agents.mcp.server" for kind in type(found.get("server")).__mro__):
        return await original(scope)  # it is judged in the server's `call_tool`
    arguments, inner = kit.parse_arguments(given or "{}"), AgentTool()

    async def run(inside: Scope) -> Any:
        inner.result = await original(inside.child(inner))
        if inner.waits and agent_of(tool):
            raise inner
        return inner.result

    def fail(text: str) -> str:
        """The SDK's handler would hide from the model why its call was refused."""
        if handles_errors and request and request.latest and request.latest.status != "denied":
            raise kit.ToolRefused(text)
        return text

    options: Any = {"accepts": partial(_accepts, found.get("schema"), arguments), "is_agent": bool(agent_of(tool))}
    options |= {"code": function_of(tool), "by_hand": scope.role == "system"}
    results = Results(failure=fail if request else None, text=str)
    scope = scope.child(signals=scope.signals._replace(suspends=(*scope.signals.suspends, AgentTool)))
    with suppress(AgentTool):
        return await kit.execute_tool(scope, run, results, tool.name, arguments, **options)
    return inner.result


def _accepts(schema: Any, arguments: Any) -> bool:
    with suppress(Exception):
        return schema is None or schema.params_pydantic_model(**arguments) is not None
    return False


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
    offered_as = request.tool if request else tool_name
    options: Any = {"server_name": tool_name, "by_hand": scope.role == "system"}
    return await kit.execute_tool(scope, original, results, offered_as, arguments, **options)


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
