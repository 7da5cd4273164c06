"""The calls that an agent's model asks for, native and ReAct, and what became of those that no tool executed."""

from collections.abc import Iterable
from typing import Any

from crewai.utilities import agent_utils

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope, ToolRequest, crewai_data, fold
from rolecall_crewai import versions
from rolecall_crewai.state import Assignment, TurnState


def _turn(scope: Scope) -> TurnState | None:
    return None if scope.framework_internal or scope.in_tool else scope.context(TurnState)


def offer(scope: Scope, tools: Iterable[Any]) -> None:
    if turn := _turn(scope):
        turn.tools |= {versions.offered_name(tool.name): tool for tool in tools}
        scope.caller.tools |= dict.fromkeys(name for name in turn.tools if fold(name) not in crewai_data.DELEGATION)


async def offer_tools(scope: Scope, original: Original, tools: Any) -> Any:
    offer(scope, tools)
    return await original()


async def ask_model(scope: Scope, original: Original, llm: Any, messages: Any, *args: Any, **kwargs: Any) -> Any:
    if (turn := _turn(scope)) is None:
        # An agent class of the app's own may work on a task without a turn.
        if not scope.framework_internal and (scope.in_tool or scope.context(Assignment) is None):
            raise kit.refuse_unseen_start(scope, "an agent's model request")
        return await original()
    executor = kwargs.get("executor_context")
    turn.conversation = lambda: messages
    settle(scope, turn)
    answered = scope.caller.answered
    answer = await original(scope.child(team_runs=kit.every_tool))
    # Some of CrewAI's clients lose the calls in a stream, and give text of their own.
    if isinstance(answer, str) and scope.caller.answered > answered:
        turn.passed_over += [ToolRequest(tool, None) for tool in scope.caller.last_called if tool in turn.tools]
    elif isinstance(answer, list) and (read := getattr(agent_utils, "extract_tool_call_info", None)):
        calls = filter(None, map(read, answer))
        turn.requests += [ToolRequest(tool, kit.parse_arguments(given), call_id) for call_id, tool, given in calls]
        turn.conversation = lambda: [*messages, *getattr(executor, "messages", ())]
    return answer


async def act(scope: Scope, original: Original, agent_action: Any, *args: Any, **kwargs: Any) -> Any:
    """CrewAI acts on a call in ReAct text. It calls a tool again if that raises."""
    if (turn := _turn(scope)) is None:
        return await original()
    request = ToolRequest(versions.offered_name(agent_action.tool), kit.parse_arguments(agent_action.tool_input))
    return await _carry_out(scope, original, turn, request)


async def act_in_plan(scope: Scope, original: Original, tool_call: Any, **given: Any) -> Any:
    """A planning agent's native call. Its table of functions may be older than the capture."""
    functions, turn, asked = given["available_functions"], _turn(scope), agent_utils.extract_tool_call_info(tool_call)
    original.replace(functions, {name: kit.patched(function) for name, function in functions.items()})
    if turn is None or asked is None:
        return await original()
    call_id, tool, arguments = asked
    return await _carry_out(scope, original, turn, ToolRequest(tool, kit.parse_arguments(arguments), call_id))


async def _carry_out(scope: Scope, original: Original, turn: TurnState, request: ToolRequest) -> Any:
    turn.requests.append(request)
    told = ""
    try:
        result = await original()
        told = str(result.result)
        return result
    finally:
        if request in turn.requests:
            turn.requests.remove(request)
            _record_unexecuted(scope, turn, request, told)


def is_asked_for(scope: Scope, tool: str) -> bool:
    turn = _turn(scope)
    return turn is not None and bool(turn.requests) and fold(tool) in map(fold, turn.tools)


def claim(scope: Scope, tool: str, arguments: Any) -> ToolRequest | None:
    """The request that a tool is about to carry out. CrewAI numbers tools that have the same name."""
    if (turn := _turn(scope)) is None:
        return None
    with scope.lock:
        turn.passed_over = [
            each for each in turn.passed_over if each.tool != tool or each.arguments not in (None, arguments)
        ]
        # ReAct, whose requests have no id, takes a near miss for the tool.
        alike = [each for each in turn.requests if fold(each.tool).startswith(fold(tool)) or each.call_id is None]
        request = min(alike, key=lambda each: (each.tool != tool, each.arguments != arguments), default=None)
        if request:
            turn.requests.remove(request)
    return request


def settle(scope: Scope, turn: TurnState) -> None:
    """CrewAI has done all that it will about the model's last requests."""
    told = {each.get("tool_call_id"): each.get("content") for each in turn.conversation() if isinstance(each, dict)}
    requests, turn.requests = turn.requests, []
    for request in requests:
        if request.call_id in told:
            _record_unexecuted(scope, turn, request, str(told[request.call_id]))
        else:
            turn.passed_over.append(request)


def close(scope: Scope, turn: TurnState) -> None:
    """Some versions execute only the first of parallel calls. That is dropped work, unless the model asked again."""
    settle(scope, turn)
    if scope.halted:
        return
    for request in turn.passed_over:
        scope.record(kit.dropped_call(scope.role, request.tool))


def accepts(tool: Any, arguments: Any) -> bool:
    """Whether the tool would execute. A canned result must not hide arguments that it refuses, or its usage limit."""
    most, schema = getattr(tool, "max_usage_count", None), getattr(tool, "args_schema", None)
    try:
        if schema is not None and schema.model_fields:
            schema.model_validate(arguments)
    except Exception:
        return False
    return most is None or tool.current_usage_count < most


def _record_unexecuted(scope: Scope, turn: TurnState, request: ToolRequest, told: str) -> None:
    name, arguments = request.tool, request.arguments
    tool = next((tool for offered, tool in turn.tools.items() if fold(offered) == fold(name)), None)
    call = kit.ToolSpan(scope, name, arguments, request.call_id, server_name=versions.server_name(tool), executes=False)
    # Only a hook of the app's own, or CrewAI's check for a repeated call, can have stopped a good one.
    if tool is not None and isinstance(arguments, dict) and accepts(tool, arguments) and "usage limit" not in told:
        call.deny(told)
    elif fold(name) in crewai_data.DELEGATION:
        message = crewai_data.handoff(scope.role, arguments)
        message.fault = "unrouted"
        with kit.HandoffSpan(scope, name, message.recipient or "") as handoff:
            if not handoff.refusal:
                scope.record(message)
    else:
        with call:
            call.finish("error", told)
    if request.call_id:
        note_bad_result(turn, tool)


def note_bad_result(turn: TurnState | None, tool: Any) -> None:
    """Before 1.15.10, `result_as_answer` makes even an error or a refusal the task's answer."""
    if turn and not versions.HAS_TOOL_FAILURE and getattr(tool, "result_as_answer", False):
        turn.work.fault = "failed"
