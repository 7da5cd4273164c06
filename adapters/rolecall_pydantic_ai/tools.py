"""Tool calls. A model's request goes through capabilities and wrapping toolsets, and then to what executes it."""

import inspect
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, ToolApproved, ToolDenied, ToolReturn
from pydantic_ai.messages import ToolReturnPart
from pydantic_ai.toolsets import FunctionToolset, WrapperToolset
from pydantic_ai.toolsets._dynamic import DynamicToolset

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope, ToolRequest
from rolecall_pydantic_ai.agents import AgentTurnSpan

_SIGNALS = kit.Signals(suspends=(ApprovalRequired, CallDeferred))
_LOADERS = ("ToolSearchToolset", "DeferredCapabilityLoaderToolset", "DefinitionGate")  # they only lead to other tools


class Asked:
    """A model's request. Its `tool` is None if there is no such tool, and its `schema` is that of a function."""

    def __init__(self, call: Any, manager: Any, own_name: str) -> None:
        self.request = ToolRequest(call.tool_name, call.args or {}, call.tool_call_id)
        self.tool = inner = manager.tools.get(call.tool_name)
        while hasattr(inner, "source_tool"):
            inner = inner.source_tool
        self.schema: Any = getattr(getattr(inner, "call_func", None), "__self__", None)
        self.own_name, self._context = own_name, manager.ctx.validation_context
        self.is_loader = type(getattr(inner, "toolset", None)).__name__ in _LOADERS

    def validated(self) -> Any:
        """The model's arguments with their defaults, or None if they are bad."""
        with suppress(Exception):
            validator, given = self.tool.args_validator, self.request.arguments or "{}"
            validate = validator.validate_json if isinstance(given, str) else validator.validate_python
            return kit.plain(validate(given, context=self._context))

    def as_written(self, arguments: Any) -> Any:
        """What middleware has left alone is as the model wrote it."""
        written, actual = kit.parse_arguments(self.request.arguments), kit.plain(arguments)
        if actual == written or actual == (validated := self.validated()):
            return written
        single = self.schema and self.schema.single_arg_name  # a parameter that takes them all
        actual, validated = (each.get(single, each) for each in (actual, validated or {}))
        changed = {key: value for key, value in actual.items() if key not in validated or validated[key] != value}
        return {key: value for key, value in written.items() if key in actual or key not in validated} | changed

    async def execute(self, scope: Scope, run: Original, arguments: Any, function: Any = None) -> Any:
        code = getattr(function and inspect.unwrap(function), "__code__", None)  # a hook holds it as a constant
        uses = {name for each in (code, *getattr(code, "co_consts", ())) for name in getattr(each, "co_names", ())}

        def failure(text: str) -> Any:
            """A refusal is a result. A canned failure is raised as the tool would raise it."""
            if self.request.latest and self.request.latest.status == "denied":
                return text
            raise ModelRetry(text) if function is None or "ModelRetry" in uses else kit.ToolRefused(text)

        options: Any = {"server_name": self.own_name, "code": function or run.function}
        options["provisional"] = "ApprovalRequired" in uses  # so that the person's yes comes before the call
        scope, results = scope.child(without=(Asked,)), kit.Results(_value, failure, text=_text)
        return await kit.execute_tool(scope, run, results, self.request.tool, self.as_written(arguments), **options)

    async def settle(self, scope: Scope, told: str) -> None:
        if latest := self.request.latest:
            latest.finish("error", told)  # if the framework's timeout has cancelled it
            latest.confirm()
        elif not self.is_loader:
            await kit.note_unexecuted(scope, self.request, told, lambda: self.validated() is not None, self.own_name)


def _text(result: Any) -> str:
    """As the model gets it, so that the requests of a resumed run are the same."""
    if isinstance(result, Exception):
        return kit.as_text(getattr(getattr(result, "tool_retry", None), "content", None) or str(result))
    value = result.return_value if isinstance(result, ToolReturn) else result
    with suppress(Exception):  # it is no JSON
        return ToolReturnPart("", value).model_response_str()
    return kit.as_text(value)


def _value(text: str) -> Any:
    data = kit.parse_arguments(text)
    return data if isinstance(data, dict | list) and _text(data) == text else text


async def take_answer(scope: Scope, original: Original, owner: Any, call: Any, *args: Any, **kwargs: Any) -> Any:
    """A deferred call goes on, with a person's decision or with a result from the app."""
    answer, call = (args[0] if args else kwargs["tool_call_result"]), getattr(call, "call", call)
    if answer is not None and (turn := scope.context(AgentTurnSpan)):
        name, own_name = call.tool_name, turn.caller.own_name(call.tool_name)
        span = partial(kit.ToolSpan, scope, name, call.args or {}, call.tool_call_id, server_name=own_name)
        if isinstance(answer, ToolApproved | ToolDenied):
            turn.record_approval(call, "approved" if isinstance(answer, ToolApproved) else "rejected")
            if isinstance(answer, ToolDenied):
                span().deny(answer.message)
        elif turn.caller.runs_itself(name, kit.Offer()):  # otherwise the next request has the result
            async with span(executes=False) as deferred:
                deferred.finish("ok" if isinstance(answer, ToolReturn) else "error", _text(answer))
    return await original()


async def model_asks(scope: Scope, original: Original, manager: Any, call: Any, /, *args: Any, **kwargs: Any) -> Any:
    call, turn = getattr(call, "call", call), scope.context(AgentTurnSpan)
    if turn is None:
        raise kit.refuse_unseen_start(scope, f"the tool {call.tool_name}")
    if (definition := manager.get_tool_def(call.tool_name)) and definition.kind == "output":  # as in some of 1.x
        return await original()
    turn.seen.add(call.tool_call_id)
    asked, scope = Asked(call, manager, turn.caller.own_name(call.tool_name)), scope.child(in_tool=None)
    requested, schema = kit.Call(call.tool_name, asked.request.arguments, call.tool_call_id), asked.schema
    waiting = [kit.team_call(scope, requested, [schema.function], lambda: schema.json_schema)] if schema else []
    try:
        result = await original(scope.child(asked, asked.request, kit.TeamCalls(lambda: waiting), signals=_SIGNALS))
    except Exception as error:
        if not isinstance(error, _SIGNALS.suspends):
            await asked.settle(scope, _text(error))
        raise
    await asked.settle(scope, _text(result))
    return result


async def call_tool(scope: Scope, run: Original, toolset: Any, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
    """Most toolsets hand the call on. Any other executes it."""
    if hasattr(tool, "source_tool") or tool.tool_def.kind == "output" or isinstance(toolset, DynamicToolset):
        hands_on = True
    elif hasattr(tool, "call_func"):
        schema = getattr(scope.context(Asked), "schema", None)  # which has a hook of its own
        hands_on = not isinstance(toolset, FunctionToolset) or getattr(tool.call_func, "__self__", False) is schema
    elif isinstance(toolset, WrapperToolset):  # one of the app's own may add tools
        is_built_in = run.function.__module__.startswith("pydantic_ai.")
        hands_on = is_built_in or name in await toolset.wrapped.get_tools(ctx)
    else:  # an MCP tool that has a page goes past `direct_call_tool`
        hands_on = hasattr(toolset, "direct_call_tool") and "ui://" not in str(tool.tool_def.metadata)
    return await (run() if hands_on else execute(scope, run, toolset, name, tool_args))


async def execute(scope: Scope, run: Original, toolset: Any, name: str, args: Any, *_: Any, **more: Any) -> Any:
    """Also for an MCP server, behind its `process_tool_call`. Middleware may call other tools than the model's."""
    if (asked := scope.context(Asked)) and name in (asked.request.tool, asked.own_name):
        return await asked.execute(scope, run, args)
    return await kit.execute_tool(scope, run, kit.Results(_value, text=_text), name, args)
