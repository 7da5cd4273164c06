"""All that the adapter patches or reads in the OpenAI Agents SDK."""

from typing import Any

import agents

from rolecall._internal.kit import Binding, Scope, current, on_build, tether
from rolecall_openai_agents import runs, team_map, tools, turns

# Release 0.8 added approvals, and moved the runner's methods into the package `run_internal`.
_IS_SPLIT = hasattr(agents, "run_internal")
_SINCE_SPLIT, _BEFORE_SPLIT = ("", None) if _IS_SPLIT else (None, "")
_ACTIONS = "agents.run_internal.tool_actions:" if _IS_SPLIT else "agents._run_impl:"
_LOOP = "agents.run_internal.run_loop:" if _IS_SPLIT else "agents.run:AgentRunner._"
_RESOLUTION = "agents.run_internal.turn_resolution:" if _IS_SPLIT else "agents._run_impl:RunImpl."


def offered_names(tool: Any) -> list[str]:
    return [tool.name]


def _if_invoking(tool: object, attribute: str) -> Scope | None:
    return current() if attribute == "on_invoke_tool" else None


BINDINGS = [
    on_build("agents:Agent.__post_init__", team_map.of_top_agent, note=team_map.note_built),
    Binding("agents:Runner.run", tether),
    Binding("agents.run:AgentRunner.run", runs.run, starts_team=True),
    Binding("agents.run:AgentRunner.run_streamed", runs.run_streamed, starts_team=True),
    Binding(f"{_LOOP}start_streaming", runs.stream),
    Binding("agents:RunResultStreaming._stored_exception"),
    Binding("agents:InputGuardrail.run", runs.check),
    Binding("agents:OutputGuardrail.run", runs.check),
    Binding("agents.run_internal.error_handlers:resolve_run_error_handler_result", runs.handle_error, _SINCE_SPLIT),
    Binding("agents.realtime.session:RealtimeSession._handle_tool_call", runs.realtime_call, if_imported=True),
    Binding("agents.tracing.provider:DefaultTraceProvider.create_trace", runs.trace),
    Binding("agents.tracing.provider:DefaultTraceProvider.create_span", runs.trace),
    Binding(f"{_LOOP}run_single_turn", turns.take),
    Binding(f"{_LOOP}run_single_turn_streamed", turns.take),
    Binding(f"{_RESOLUTION}process_model_response", turns.read_reply),
    Binding(f"{_RESOLUTION}execute_handoffs", turns.hand_off),
    Binding(f"{_RESOLUTION}resolve_interrupted_turn", turns.take, _SINCE_SPLIT),
    Binding("agents:RunContextWrapper.get_approval_status", turns.read_decision, _SINCE_SPLIT),
    Binding("agents:FunctionTool.__getattribute__", tools.watch, scope_of=_if_invoking),
    Binding("agents:AgentBase.get_all_tools", runs.offer, overrides=True),
    Binding("agents.mcp.server:MCPServer.call_tool", tools.call_server, if_imported=True, overrides=True),
    Binding(f"{_ACTIONS}ShellAction.execute", tools.act),
    Binding(f"{_ACTIONS}LocalShellAction.execute", tools.act),
    Binding(f"{_ACTIONS}ApplyPatchAction.execute", tools.act),
    Binding(f"{_ACTIONS}CustomToolAction.execute", tools.act, "" if hasattr(agents, "CustomTool") else None),
    Binding(f"{_ACTIONS}ComputerAction._execute_action_and_capture", tools.use_computer, _SINCE_SPLIT),
    Binding(f"{_ACTIONS}ComputerAction._get_screenshot_sync", tools.use_computer, _BEFORE_SPLIT),
    Binding(f"{_ACTIONS}ComputerAction._get_screenshot_async", tools.use_computer, _BEFORE_SPLIT),
]
