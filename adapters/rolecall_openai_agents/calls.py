"""The calls that one reply of a model asks for."""

from dataclasses import dataclass, field
from typing import Any

from rolecall._internal import kit
from rolecall._internal.kit import Scope, ToolRequest, ToolSpan
from rolecall_openai_agents.layers import function_of

STRUCTURED_OUTPUT = "json_tool_call"  # LiteLLM's way to get that from some providers, which is no tool
_KINDS = "functions", "custom_tool_calls", "shell_calls", "local_shell_calls", "apply_patch_calls", "computer_actions"


def outputs_in(items: Any) -> dict[str, Any]:
    """What the model is told, by the call's id."""
    outputs = (each for each in items if each.type == "tool_call_output_item")
    return {kit.fields_of(each.raw_item)["call_id"]: each.output for each in outputs}


@dataclass
class Calls:
    requests: dict[str, ToolRequest] = field(default_factory=dict)
    of_functions: dict[str, kit.OpenCall] = field(default_factory=dict)  # which middleware may enter by itself
    decided: set[str] = field(default_factory=set)  # by a person
    is_read: bool = False

    def expect(self, scope: Scope, reply: Any, answered: Any = ()) -> None:
        """`reply` is a `ProcessedResponse`. After an interruption, some of its calls are `answered` already."""
        self.is_read = True
        for run in (run for kind in _KINDS for run in getattr(reply, kind, ())):
            tool = next(value for name, value in vars(run).items() if name.endswith("_tool"))
            call = kit.fields_of(run.tool_call)
            given: Any = next(filter(None, map(call.get, ("arguments", "operation", "input", "action", "actions"))), {})
            if (call_id := call["call_id"]) not in answered and tool.name != STRUCTURED_OUTPUT:
                self.requests[call_id] = ToolRequest(tool.name, kit.plain(given), call_id)
                if schema := getattr(tool, "params_json_schema", None):
                    asked = kit.Call(tool.name, given, call_id)
                    self.of_functions[call_id] = kit.team_call(scope, asked, [function_of(tool)], schema.copy)

    def request_for(self, tool: str, call_id: str | None, arguments: Any) -> ToolRequest | None:
        """A tool whose context is a plain `RunContextWrapper` is not told the id of its call."""
        requests = [each for each in self.requests.values() if each.tool == tool and call_id in (None, each.call_id)]
        return min(requests, key=lambda each: (bool(each.latest), each.arguments != arguments), default=None)

    def deny_unexecuted(self, scope: Scope, told: dict[str, Any]) -> None:
        """Those that a guardrail, a person or middleware has answered in the tool's place."""
        for call_id, request in self.requests.items():
            was_entered = call_id in self.of_functions and self.of_functions[call_id].executed_in
            if call_id in told and not (request.latest or was_entered):
                ToolSpan(scope.child(request), request.tool, request.arguments).deny(told[call_id])
