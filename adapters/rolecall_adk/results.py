"""A tool's result. A tool also steers its team and writes the state, so a result in its place must do that too."""

import ast
import inspect
import textwrap
from dataclasses import replace
from typing import Any

from google.adk.code_executors.code_execution_utils import CodeExecutionResult

from rolecall._internal import kit
from rolecall_adk import team_map
from rolecall_adk.runs import Invocation

_STEERING = {"escalate", "transfer_to_agent", "skip_summarization"}

PLAIN = kit.Results(failure=lambda text: {"error": text}, refusal=lambda text: {"error": text})
CODE = kit.Results(
    success=lambda text: CodeExecutionResult(stdout=text),
    failure=lambda text: CodeExecutionResult(stderr=text),
    text=lambda result: result.stderr or result.stdout,
    has_failed=lambda result: bool(result.stderr),
)


def finish(call: kit.ToolSpan, tool: Any, context: Any, result: Any) -> None:
    steering = {name: getattr(context.actions, name) for name in _STEERING} if context else {}
    call.keep([result, steering, context.actions.state_delta if context else {}])
    fields, text = result if isinstance(result, dict) else {}, "" if result is None else kit.as_text(result)
    if team_map.server_name(tool) and "content" in fields:
        text = "\n".join(part.get("text") or kit.as_text(part) for part in fields["content"])
    has_failed = fields.get("isError") or fields.get("status") == "error" or kit.reports_error(text)
    call.finish("error" if has_failed else "ok", text)


def given(call: kit.ToolSpan, tool: Any, context: Any, is_for_model: bool) -> Any:
    if call.value:  # from a journal or a recording
        result, steering, state = call.value["data"]
        for name, value in steering.items():
            setattr(context.actions, name, value)
        if state:
            context.state.update(state)
        return result
    if call.status != "ok":
        return kit.given_result(call, PLAIN if is_for_model else replace(PLAIN, failure=None))
    if context:
        _imitate(call, tool, context)
    if team_map.server_name(tool):
        return {"content": [{"type": "text", "text": call.content}], "isError": False}
    if hasattr(tool, "func") and kit.signature_of(tool.func).return_annotation in (str, "str"):
        return call.content
    return data if isinstance(data := kit.parse_arguments(call.content), dict) and data else {"result": call.content}


def _imitate(call: kit.ToolSpan, tool: Any, context: Any) -> None:
    """Repeats the function's unconditional assignments of a constant or an argument to its actions and the state.

    Any other key that it writes gets the result, if an instruction would otherwise fail for the lack of it.
    """
    try:
        function: Any = ast.parse(textwrap.dedent(inspect.getsource(tool.func))).body[0]
    except (AttributeError, OSError, SyntaxError, TypeError):
        return
    team = team_map.all_in(getattr(call.scope.context(Invocation), "root", None))
    instructions, arguments = "".join(map(team_map.instructions_of, team)), call.call.arguments
    for line in (each for each in ast.walk(function) if isinstance(each, ast.Assign)):
        value = arguments.get(line.value.id) if isinstance(line.value, ast.Name) else None
        value = line.value.value if isinstance(line.value, ast.Constant) else value
        is_sure = value is not None and line in getattr(function, "body", ())
        match line.targets[0]:
            case ast.Attribute(ast.Attribute(attr="actions"), name) if is_sure and name in _STEERING:
                setattr(context.actions, name, value)
            case ast.Subscript(ast.Attribute(attr="state") | ast.Name("state"), ast.Constant(str(key))):
                if is_sure or (f"{{{key}}}" in instructions and key not in context.state):
                    context.state[key] = value if is_sure else call.content
