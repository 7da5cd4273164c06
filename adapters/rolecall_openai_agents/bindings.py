"""All that the adapter patches or reads in the OpenAI Agents SDK."""

from typing import Any

from rolecall._internal.kit import Binding, Hook, Scope, current, on_build, tether
from rolecall_openai_agents import runs, team_map, tools, turns

_ACTIONS = "agents.run_internal.tool_actions"
_LOOP = "agents.run_internal.run_loop"
_RESOLUTION = "agents.run_internal.turn_resolution"


def offered_names(tool: Any) -> list[str]:
    return [tool.name]


def _moved(name: str, hook: Hook, old_owner: str, new_module: str) -> list[Binding]:
    """Release 0.8 moved the runner's methods into the package `run_internal`."""
    return [Binding(f"{old_owner}{name}", hook, "<0.8"), Binding(f"{new_module}:{name}", hook, ">=0.8")]


def _if_invoking(tool: object, attribute: str) -> Scope | None:
    return current() if attribute == "on_invoke_tool" else None


BINDINGS = [
    on_build("agents:Agent.__post_init__", team_map.of_top_agent, note=team_map.note_built),
    Binding("agents:Runner.run", tether),
    Binding("agents.run:AgentRunner.run", runs.run, starts_team=True),
    Binding("agents.run:AgentRunner.run_streamed", runs.run_streamed, starts_team=True),
    *_moved("start_streaming", runs.stream, "agents.run:AgentRunner._", _LOOP),
    Binding("agents:RunResultStreaming._stored_exception"),
    Binding("agents:InputGuardrail.run", runs.check),
    Binding("agents:OutputGuardrail.run", runs.check),
    Binding("agents.run_internal.error_handlers:resolve_run_error_handler_result", runs.handle_error, ">=0.8"),
    Binding("agents.realtime.session:RealtimeSession._handle_tool_call", runs.realtime_call, if_imported=True),
    Binding("agents.tracing.provider:DefaultTraceProvider.create_trace", runs.trace),
    Binding("agents.tracing.provider:DefaultTraceProvider.create_span", runs.trace),
    *_moved("run_single_turn", turns.take, "agents.run:AgentRunner._", _LOOP),
    *_moved("run_single_turn_streamed", turns.take, "agents.run:AgentRunner._", _LOOP),
    *_moved("process_model_response", turns.read_reply, "agents._run_impl:RunImpl.", _RESOLUTION),
    *_moved("execute_handoffs", turns.hand_off, "agents._run_impl:RunImpl.", _RESOLUTION),
    Binding(f"{_RESOLUTION}:resolve_interrupted_turn", turns.take, ">=0.8"),
    Binding("agents:RunContextWrapper.get_approval_status", turns.read_decision, ">=0.8"),
    Binding("agents:FunctionTool.__getattribute__", tools.watch, scope_of=_if_invoking),
    Binding("agents:AgentBase.get_all_tools", runs.offer, overrides=True),
    Binding("agents.mcp.server:MCPServer.call_tool", tools.call_server, if_imported=True, overrides=True),
    *_moved("ShellAction.execute", tools.act, "agents._run_impl:", _ACTIONS),
    *_moved("LocalShellAction.execute", tools.act, "agents._run_impl:", _ACTIONS),
    *_moved("ApplyPatchAction.execute", tools.act, "agents._run_impl:", _ACTIONS),
    Binding(f"{_ACTIONS}:CustomToolAction.execute", tools.act, ">=0.14"),
    Binding(f"{_ACTIONS}:ComputerAction._execute_action_and_capture", tools.use_computer, ">=0.8"),
    Binding("agents._run_impl:ComputerAction._get_screenshot_sync", tools.use_computer, "<0.8"),
    Binding("agents._run_impl:ComputerAction._get_screenshot_async", tools.use_computer, "<0.8"),
]
