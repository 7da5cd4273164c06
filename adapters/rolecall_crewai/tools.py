"""Tool calls, native and ReAct.

A model's attempt may execute a tool never (no such tool, a hook blocks it) or several times (ReAct retries one
that raises). Each execution is recorded as it happens, and an attempt without one is recorded when it ends.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from crewai.tools import BaseTool
from crewai.tools.structured_tool import CrewStructuredTool
from crewai.tools.tool_failure import ToolFailure

from rolecall._internal.errors import RolecallError
from rolecall._internal.intercept.patches import Outcome, Patches
from rolecall._internal.names import fold
from rolecall._internal.readers import crewai as _crewai
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.tool_span import ToolUse, refuse_handoff
from rolecall._internal.values import parse_arguments
from rolecall_crewai import private as _private

_BLOCKED = "Tool execution blocked by hook"


@dataclass
class _Attempt:
    tool: str
    arguments: Any
    call_id: str | None = None
    seen: bool = False


def install(patches: Patches) -> None:
    patches.around(*_private.NATIVE_CALL, _native)
    patches.around(*_private.PLANNED_CALL, _planned)
    patches.around(*_private.DIRECT_CALL, _direct)
    for module, name in _private.REACT_CALLS:
        patches.around(module, name, _react)
    patches.wrap(CrewStructuredTool, "invoke", _invoke)
    patches.wrap(_private.CacheHandler, "read", _read_cache)


def _attempt(outer: Scope, attempt: _Attempt, result: Callable[[], Any]) -> Iterator[None]:
    try:
        with outer.but(attempt=attempt).entered():
            yield
    except Exception as error:
        _record_unseen(outer, attempt, str(error))
        raise
    _record_unseen(outer, attempt, str(result()))


def _record_unseen(scope: Scope, attempt: _Attempt, content: str) -> None:
    if attempt.seen:
        return
    if fold(attempt.tool) in _crewai.DELEGATION:
        message = _crewai.handoff(scope.role, parse_arguments(attempt.arguments))
        message.fault = "unrouted"
        if not refuse_handoff(scope, attempt.tool, message.recipient or ""):
            scope.record(message)
    else:
        use = ToolUse(scope, attempt.tool, attempt.arguments, attempt.call_id, executes=False)
        if content.startswith(_BLOCKED):
            use.refuse(content)
        else:
            use.start().finish("error", content)


def _native_attempt(call: Any) -> _Attempt:
    call_id, tool, arguments = _private.extract_tool_call_info(call) or (None, "unknown", None)
    return _Attempt(tool, arguments, call_id)


def _native(outer: Scope, outcome: Outcome, executor: Any, tool_call: Any) -> Iterator[None]:
    _watch(_private.functions(executor))
    yield from _attempt(outer, _native_attempt(tool_call), lambda: outcome.value["result"])


def _planned(outer: Scope, outcome: Outcome, tool_call: Any, **given: Any) -> Iterator[None]:
    _watch(given["available_functions"])
    yield from _attempt(outer, _native_attempt(tool_call), lambda: outcome.value.result)


def _direct(
    outer: Scope,
    outcome: Outcome,
    llm: Any,
    function_name: str,
    function_args: Any,
    available_functions: Any,
    *_: Any,
    **__: Any,
) -> Iterator[None]:
    """`LLM.call(available_functions=...)`. The table is the app's own, so it is put back."""
    before = dict(available_functions)
    _watch(available_functions)
    try:
        yield from _attempt(outer, _Attempt(function_name, function_args), lambda: "no such tool")
    finally:
        available_functions.update(before)


def _react(outer: Scope, outcome: Outcome, agent_action: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
    attempt = _Attempt(_private.sanitize_tool_name(agent_action.tool), agent_action.tool_input)
    yield from _attempt(outer, attempt, lambda: outcome.value.result)


def _watch(functions: dict[str, Any]) -> None:
    """Hooks the table and not `BaseTool.run`, which an app's tool may override."""
    for name, function in list(functions.items()):
        if getattr(function, "func", None) is not _call:
            functions[name] = functools.partial(_call, name, function)


def _call(name: str, function: Callable[..., Any], /, **arguments: Any) -> Any:
    tool = getattr(function, "__self__", None)
    validates = getattr(function, "__module__", "") == BaseTool.__module__
    accepted = not validates or _accepts(getattr(tool, "args_schema", None), arguments)
    before = getattr(tool, "current_usage_count", None)
    result = _execute(name, arguments, lambda: function(**arguments), accepted, tool)
    if tool is not None and before is not None and tool.current_usage_count == before and isinstance(result, str):
        tool.current_usage_count += 1  # a canned call counts towards `max_usage_count` too
    return result


def _invoke(original: Callable[..., Any], tool: Any, input: Any, *args: Any, **kwargs: Any) -> Any:
    name = _private.sanitize_tool_name(tool.name)  # ReAct takes a near miss for the tool, so this is the true name
    accepted = _accepts(tool.args_schema, parse_arguments(input))
    return _execute(name, input, lambda: original(tool, input, *args, **kwargs), accepted, tool)


def _read_cache(original: Callable[..., Any], cache: Any, tool: str, input: str) -> Any:
    """A result from the cache is a call too: the role gets what the tool gave."""
    hit = original(cache, tool, input)
    if hit is None or (current() and fold(tool) in _crewai.DELEGATION):  # a coworker's reply must be its own
        return None
    return _execute(tool, input, lambda: hit, executes=False)


def _accepts(schema: Any, arguments: Any) -> bool:
    """A canned result must not hide arguments that the real tool refuses."""
    try:
        if schema is not None and schema.model_fields:
            schema.model_validate(arguments)
    except Exception:
        return False
    return True


def _execute(name: str, arguments: Any, run: Callable[[], Any], executes: bool, tool: Any = None) -> Any:
    scope = current()
    attempt = scope.notes.get("attempt") if scope else None
    if scope is None or attempt is None:  # the app's own code is calling the tool
        return run()
    if fold(name) in _crewai.DELEGATION:
        attempt.seen = executes
        return run()
    use = ToolUse(scope, name, arguments, None if attempt.seen else attempt.call_id, executes=executes).start()
    attempt.seen = True
    if use.raises:  # as it did before the run was resumed
        raise RolecallError(use.content)
    if use.status:  # a failure is not cached, not retried, and never becomes the answer
        return use.content if use.status == "ok" else ToolFailure(message=use.content)
    with use.running(), use.inside(attempt=None).entered():
        result = run()
    # In the words that the model gets, since a resumed run must send it the same.
    use.finish("error" if isinstance(result, ToolFailure) else "ok", _private.tool_output(tool, result))
    return result
