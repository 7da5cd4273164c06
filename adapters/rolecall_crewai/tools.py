"""A tool's execution, behind the app's hooks. A refusal is a value, since ReAct calls a tool again if it raises."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope, crewai_data, fold
from rolecall_crewai import requests, versions
from rolecall_crewai.state import TurnState


def offered_names(tool: Any) -> list[str]:
    return [versions.offered_name(tool.name)]


async def run(scope: Scope, original: Original, tool: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Native calls, and those that the app's own code makes."""
    arguments = dict(zip(getattr(tool.args_schema, "model_fields", ()), args, strict=False)) | kwargs
    # Only CrewAI's own `run` checks the arguments first, and only in some versions.
    checks = original.function.__module__.startswith("crewai.") and hasattr(tool, "_validate_kwargs") and not args
    executes = not checks or requests.accepts(tool, arguments)
    return await _execute(scope, original, tool, versions.offered_name(tool.name), arguments, executes)


async def invoke(scope: Scope, original: Original, tool: Any, input: Any, *args: Any, **kwargs: Any) -> Any:
    """A call that a model wrote as ReAct text."""
    arguments = kit.parse_arguments(input)
    if isinstance(arguments, dict):
        arguments.pop("security_context", None)  # older versions add it
    executes = requests.accepts(tool, arguments)
    name = versions.offered_name(tool.name)
    return await _execute(scope, original, tool, name, arguments, executes, code=tool.func)


async def read_cache(scope: Scope, original: Original, cache: Any, tool: str, input: Any) -> Any:
    """A result from the cache is a call too: the role gets what the tool gave."""
    hit, turn = await original(), scope.context(TurnState)
    if hit is None or not requests.is_asked_for(scope, tool):  # `@CrewBase` keeps its agents in such a cache too
        return hit
    if fold(tool) in crewai_data.DELEGATION:  # a coworker's reply must be its own
        return None

    async def give(inside: Scope) -> Any:
        return hit

    name = versions.offered_name(tool)
    return await _execute(scope, give, turn and turn.tools.get(name), name, kit.parse_arguments(input), cached=True)


async def add_to_cache(scope: Scope, original: Original, cache: Any, tool: str, input: Any, output: Any) -> Any:
    return None if isinstance(output, versions.Failure) else await original()


async def _execute(
    scope: Scope,
    run: Callable[[Scope], Awaitable[Any]],
    tool: Any,
    name: str,
    arguments: Any,
    executes: bool = True,
    cached: bool = False,
    is_asked_for: bool = False,  # by a model that has no turn
    code: Any = None,  # the function, if the tool is no `BaseTool`
) -> Any:
    if scope.framework_internal or not kit.is_tool_call(scope, name):
        return await run(scope)
    if fold(name) in crewai_data.DELEGATION:  # it is recorded as a handoff, further in
        if executes:
            requests.claim(scope, name, arguments)
        return await run(scope)
    request, turn = requests.claim(scope, name, kit.plain(arguments)), scope.context(TurnState)
    if turn and not (request or executes or cached):  # ReAct is trying the same bad arguments again
        return await run(scope.child(in_tool=name))
    is_asked_for = is_asked_for or request is not None
    results = kit.Results(
        failure=lambda text: versions.Failure(message=text),
        refusal=str,
        text=partial(versions.result_text, tool),
        has_failed=partial(_has_failed, tool),
    )
    asked = kit.ToolRequest(name, arguments, request.call_id if request else None)
    options: Any = {"cached": cached, "code": tool if code is None else code, "server_name": versions.server_name(tool)}
    options["by_hand"] = scope.role in ("flow", "system") and not is_asked_for
    if not (is_asked_for or turn):
        options["returns_as"] = getattr(tool, "func", None) or tool._run
    try:
        return await kit.execute_tool(
            scope.child(asked), run, results, name, arguments, accepts=lambda: executes, **options
        )
    finally:
        if not (asked.latest and asked.latest.status == "ok"):
            requests.note_bad_result(turn, tool)
        elif not asked.latest.executed and hasattr(tool, "run") and hasattr(tool, "current_usage_count"):
            tool.current_usage_count += 1  # a canned call counts towards `max_usage_count` too


def _has_failed(tool: Any, result: Any) -> bool:
    if versions.HAS_TOOL_FAILURE or not versions.server_name(tool):
        return isinstance(result, versions.Failure)
    text = versions.result_text(tool, result)  # an MCP tool then has no way to say that it failed but in its text
    return kit.reports_error(text) or text.startswith(("Error executing tool", "Error executing MCP tool"))


async def ask_with_functions(
    scope: Scope,
    original: Original,
    llm: Any,
    messages: Any = None,
    tools: Any = None,
    callbacks: Any = None,
    available_functions: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Given a table of functions, `LLM.call` executes the call itself."""
    return await original(scope.child(team_runs=kit.every_tool) if available_functions else scope)


async def call_for_llm(
    scope: Scope,
    original: Original,
    llm: Any,
    function_name: str,
    function_args: Any,
    available_functions: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """`LLM.call(available_functions=...)`, whose table is the app's own."""
    if scope.framework_internal or not available_functions:
        return await original()
    scope = scope.child(in_tool=None)  # a model has asked for it

    def execute(function: Callable[..., Any], /, **arguments: Any) -> Any:
        async def call(inside: Scope) -> Any:
            return Original(inside, function, (), arguments, is_async=False).call()

        return kit.run_blocking(_execute(scope, call, None, function_name, arguments, is_asked_for=True, code=function))

    original.replace(available_functions, {name: partial(execute, each) for name, each in available_functions.items()})
    if fold(function_name) not in map(fold, available_functions):
        with kit.ToolSpan(scope, function_name, function_args, executes=False) as call:
            call.finish("error", "no such tool")
    return await original()


async def call_for_litellm(
    scope: Scope,
    original: Original,
    llm: Any,
    tool_calls: Any,
    available_functions: Any = None,
    *args: Any,
    **more: Any,
) -> Any:
    if not tool_calls:
        return await original()
    asked = tool_calls[0].function
    return await call_for_llm(scope, original, llm, asked.name, asked.arguments, available_functions)
