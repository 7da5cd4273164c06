"""Tool calls. A model's request goes through capabilities and wrapping toolsets, and then to what executes it."""

import inspect
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, ToolApproved, ToolDenied, ToolReturn
from pydantic_ai.messages import ToolReturnPart
from pydantic_ai.toolsets import WrapperToolset
from pydantic_ai.toolsets._dynamic import DynamicToolset

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope, ToolRequest
from rolecall_pydantic_ai.agents import AgentTurnSpan

_SIGNALS = kit.Signals(suspends=(ApprovalRequired, CallDeferred))
_LOADERS = ("ToolSearchToolset", "DeferredCapabilityLoaderToolset", "DefinitionGate")  # they only lead to other tools


@dataclass
class _Asked:
    request: ToolRequest
    tool: Any  # None if there is no such tool
    context: Any  # for validators
    is_loader: bool = False

    def validated(self) -> Any:
        """The model's arguments with their defaults, or None if they are bad."""
        with suppress(Exception):
            validator, given = self.tool.args_validator, self.request.arguments or "{}"
            validate = validator.validate_json if isinstance(given, str) else validator.validate_python
            return kit.plain(validate(given, context=self.context))
        return None

    def as_written(self, arguments: Any, single: str | None) -> Any:
        """What middleware has left alone is as the model wrote it. `single` is a parameter that takes them all."""
        written, actual = kit.parse_arguments(self.request.arguments or {}), kit.plain(arguments)
        if actual == written or actual == (validated := self.validated()):
            return written
        actual, validated = (each.get(single, each) for each in (actual, validated or {}))
        changed = {key: value for key, value in actual.items() if key not in validated or validated[key] != value}
        return {key: value for key, value in written.items() if key in actual or key not in validated} | changed


async def take_answer(scope: Scope, original: Original, owner: Any, call: Any, *args: Any, **kwargs: Any) -> Any:
    """A deferred call goes on, with a person's decision or with a result from the app."""
    answer, call = (args[0] if args else kwargs["tool_call_result"]), getattr(call, "call", call)
    turn, name = scope.context(AgentTurnSpan), call.tool_name
    if turn is None or answer is None:
        return await original()
    span = partial(kit.ToolSpan, scope, name, call.args or {}, call.tool_call_id, executes=False)
    if isinstance(answer, ToolApproved | ToolDenied):
        scope.record(turn.approval(call, "approved" if isinstance(answer, ToolApproved) else "rejected"))
        if isinstance(answer, ToolDenied):
            span(server_name=turn.caller.own_name(name)).deny(answer.message)
    elif turn.caller.runs_itself(name, kit.Offer()):  # otherwise the next request has the result
        async with span(server_name=turn.caller.own_name(name)) as deferred:
            deferred.finish("ok" if isinstance(answer, ToolReturn) else "error", _text(answer))
    return await original()


async def model_asks(scope: Scope, original: Original, manager: Any, call: Any, /, *args: Any, **kwargs: Any) -> Any:
    call, turn = getattr(call, "call", call), scope.context(AgentTurnSpan)
    if turn is None:
        raise kit.refuse_unseen_start(scope, f"the tool {call.tool_name}")
    tool, request = manager.tools.get(call.tool_name), ToolRequest(call.tool_name, call.args or {}, call.tool_call_id)
    if tool and tool.tool_def.kind == "output":
        return await original()
    turn.seen.add(call.tool_call_id)
    asked, scope = _Asked(request, tool, manager.ctx.validation_context), scope.child(in_tool=None)
    schema = getattr(getattr(_innermost(tool), "call_func", None), "__self__", None)
    heard = kit.Call(call.tool_name, request.arguments, call.tool_call_id)
    waiting = [kit.team_call(scope, heard, [schema.function], lambda: schema.json_schema)] if schema else []

    async def settle(told: str) -> None:
        if latest := request.latest:
            latest.finish("error", told)  # if the framework's timeout has cancelled it
            latest.confirm()
        elif not asked.is_loader:
            own_name = turn.caller.own_name(request.tool)
            await kit.note_unexecuted(scope, request, told, lambda: asked.validated() is not None, own_name)

    try:
        result = await original(scope.child(request, asked, kit.TeamCalls(lambda: waiting), signals=_SIGNALS))
    except Exception as error:
        if not isinstance(error, _SIGNALS.suspends):
            await settle(_text(error))
        raise
    await settle(_text(result))
    return result


def _innermost(tool: Any) -> Any:
    return _innermost(tool.source_tool) if hasattr(tool, "source_tool") else tool


def _text(result: Any) -> str:
    """As the model gets it, so that the requests of a resumed run are the same."""
    if isinstance(result, Exception):
        return kit.as_text(getattr(getattr(result, "tool_retry", None), "content", None) or str(result))
    with suppress(Exception):  # it is no JSON
        return ToolReturnPart(
            "", result.return_value if isinstance(result, ToolReturn) else result
        ).model_response_str()
    return kit.as_text(result)


def _value(text: str) -> Any:
    data = kit.parse_arguments(text)
    return data if isinstance(data, dict | list) and _text(data) == text else text


async def _execute(scope: Scope, run: Original, name: str, given: Any, schema: Any = None, **options: Any) -> Any:
    """`schema` is that of a function."""
    asked, request = scope.context(_Asked), scope.context(ToolRequest)
    if not (asked and request) or scope.in_tool:
        by_hand, results = scope.role == "system", kit.Results(_value, text=_text)
        return await kit.execute_tool(scope, run, results, name, given, by_hand=by_hand, **options)
    code = getattr(schema and inspect.unwrap(schema.function), "__code__", None)  # a hook holds it as a constant
    uses = {name for each in (code, *getattr(code, "co_consts", ())) for name in getattr(each, "co_names", ())}

    def failure(text: str) -> Any:
        """A refusal is a result. A canned failure is raised as the tool would raise it."""
        if request.latest and request.latest.status == "denied":
            return text
        raise ModelRetry(text) if schema is None or "ModelRetry" in uses else kit.ToolRefused(text)

    arguments = asked.as_written(given, schema and schema.single_arg_name)
    options |= {"server_name": name, "provisional": "ApprovalRequired" in uses}  # so that the yes comes before the call
    results = kit.Results(_value, failure, text=_text)
    return await kit.execute_tool(scope, run, results, request.tool, arguments, **options)


async def call_tool(
    scope: Scope, original: Original, toolset: Any, name: str, tool_args: Any, ctx: Any, tool: Any
) -> Any:
    """Most toolsets hand the call on. Any other executes it."""
    if hasattr(tool, "call_func"):
        return await original(scope.child(_FunctionCall(name)))
    if type(toolset).__name__ in _LOADERS and tool.toolset is toolset and (asked := scope.context(_Asked)):
        asked.is_loader = True
    if hasattr(tool, "source_tool") or tool.tool_def.kind == "output" or isinstance(toolset, DynamicToolset):
        hands_on = True
    elif isinstance(toolset, WrapperToolset):  # one of the app's own may add tools
        hands_on = original.function.__module__.startswith("pydantic_ai.") or name in await toolset.wrapped.get_tools(
            ctx
        )
    else:  # an MCP tool that has a page goes past `direct_call_tool`
        hands_on = hasattr(toolset, "direct_call_tool") and "ui://" not in str(tool.tool_def.metadata)
    return await (original() if hands_on else _execute(scope, original, name, tool_args, code=original.function))


@dataclass
class _FunctionCall:
    """A toolset is about to call the function of this tool."""

    name: str


async def call_function(scope: Scope, original: Original, schema: Any, args_dict: Any, ctx: Any) -> Any:
    if (call := scope.context(_FunctionCall)) is None:
        return await original()
    return await _execute(
        scope.child(without=(_FunctionCall,)), original, call.name, args_dict, schema, code=schema.function
    )


async def call_server(scope: Scope, original: Original, server: Any, name: str, args: Any, *_: Any, **more: Any) -> Any:
    """Behind `process_tool_call`."""
    return await _execute(scope, original, name, args)
