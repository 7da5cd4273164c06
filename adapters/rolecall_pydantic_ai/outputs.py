"""Output functions. One is a tool call whose result goes to the app, or a handoff if it starts another agent."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai import ModelRetry

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope
from rolecall_pydantic_ai import team_map
from rolecall_pydantic_ai.agents import AgentTurnSpan, OutputCall
from rolecall_pydantic_ai.tools import Asked


@dataclass
class _Output:
    """The model has chosen an output. A `TextOutput` is no choice of the model's, and so no call."""

    context: Any


async def process(scope: Scope, original: Original, processor: Any, output: Any, *args: Any, **kwargs: Any) -> Any:
    return await original(scope.child(_Output(args[0] if args else kwargs["run_context"])))


async def call_function(scope: Scope, original: Original, schema: Any, args_dict: Any, ctx: Any) -> Any:
    """The framework calls the functions of tools in the same way."""
    if scope.context(_Output) is None:
        if (asked := scope.context(Asked)) and asked.schema is schema:
            return await asked.execute(scope, original, args_dict, schema.function)
        return await original()
    arguments = kit.plain(args_dict)
    return await execute(scope, original, schema.function, arguments.get(schema.single_arg_name, arguments))


async def execute(scope: Scope, original: Original, function: Any, arguments: Any = None) -> Any:
    output, turn = scope.context(_Output), scope.context(AgentTurnSpan)
    if output is None or turn is None:
        raise kit.refuse_unseen_start(scope, f"the output function {team_map.name_of(function)}")
    scope, name, context = scope.child(without=(_Output,)), team_map.name_of(function), output.context
    call_id = None if context.tool_call_id in turn.seen else context.tool_call_id  # a stream calls it for each chunk
    call = OutputCall(scope, context.tool_name or name, call_id)
    turn.seen.add(context.tool_call_id)
    targets = team_map.handoff_targets(function)
    if len(targets) == 1:
        call.check(targets[0])
    options: Any = {"server_name": name, "code": function, "returns_as": function}
    options["is_agent"] = options["provisional"] = bool(targets)
    request = kit.ToolRequest(call.tool, arguments or {}, call_id)
    inside = scope.child(call, request)
    try:
        if scope.is_guarded and any(map(scope.may_hand_off_to, targets)):
            result = await original(inside.child(in_tool=call.tool, under=name))
        else:
            result = await kit.execute_tool(inside, original, kit.Results(), call.tool, request.arguments, **options)
    except kit.ToolRefused as error:
        raise ModelRetry(str(error)) from None
    finally:
        if request.latest and not call.targets:
            request.latest.confirm()
    turn.taken_over_by = turn.taken_over_by or next(reversed(call.targets), None)
    return result
