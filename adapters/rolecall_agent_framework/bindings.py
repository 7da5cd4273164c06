"""All that the adapter patches or reads in Agent Framework."""

from rolecall._internal.kit import Binding, Hook, on_build
from rolecall_agent_framework import agents, orchestrations, team_map, tools, workflows
from rolecall_agent_framework.tools import offered_names

__all__ = ["BINDINGS", "offered_names"]

_EDGES = "agent_framework._workflows._edge_runner"
_LOOP = "agent_framework._tools:FunctionInvocationLayer"


def _orchestration(name: str, hook: Hook | None = None, overrides: bool = False) -> Binding:
    return Binding(f"agent_framework_orchestrations:{name}", hook, if_imported=True, overrides=overrides)


BINDINGS = [
    on_build("agent_framework:Workflow.__init__", team_map.of_workflow),
    Binding("agent_framework:Workflow.run", workflows.start),
    Binding("agent_framework:FunctionalWorkflow.run", workflows.start),
    Binding("agent_framework:Workflow._run_core", workflows.run, starts_team=True),
    Binding("agent_framework:FunctionalWorkflow._run_core", workflows.run, starts_team=True),
    Binding("agent_framework:Executor.execute", workflows.execute),
    Binding(f"{_EDGES}:EdgeRunner.send_message", workflows.send, overrides=True),
    Binding(f"{_EDGES}:EdgeRunner._can_handle"),
    Binding(f"{_EDGES}:FanOutEdgeRunner._target_ids"),
    Binding(f"{_EDGES}:FanInEdgeRunner._buffer"),
    Binding(f"{_EDGES}:FanInEdgeRunner._edges"),
    Binding("agent_framework:FunctionExecutor._original_func"),
    Binding("agent_framework:BaseAgent.run", agents.run, overrides=True, starts_team=True),
    Binding("agent_framework:AgentExecutor._run_agent", agents.run_in_workflow, starts_team=True),
    Binding("agent_framework:AgentExecutor._run_agent_streaming", agents.run_in_workflow, starts_team=True),
    Binding("agent_framework:ResponseStream.with_pull_context_manager"),
    Binding("agent_framework._tools:_ensure_function_invocation_limit_fallback_response", agents.force_answer),
    Binding(f"{_LOOP}._get_response_with_function_invocation", tools.loop),
    Binding(f"{_LOOP}._stream_response_with_function_invocation", tools.stream_loop),
    Binding("agent_framework._tools:_auto_invoke_function", tools.model_asks),
    Binding("agent_framework._tools:_validate_arguments_against_schema"),
    Binding("agent_framework:FunctionTool.invoke", tools.invoke),
    Binding("agent_framework:FunctionTool.__call__", tools.call_by_hand),
    Binding("agent_framework:FunctionTool._schema_supplied"),
    _orchestration("BaseGroupChatOrchestrator._check_round_limit", orchestrations.round_limit),
    _orchestration("BaseGroupChatOrchestrator._send_request_to_participant", orchestrations.ask_speaker),
    _orchestration("BaseGroupChatOrchestrator._participant_registry"),
    _orchestration("BaseGroupChatOrchestrator._max_rounds"),
    _orchestration("HandoffAgentExecutor._handoff_targets"),
    _orchestration("MagenticOrchestrator._manager"),
    _orchestration("AgentBasedGroupChatOrchestrator._invoke_agent", orchestrations.choose),
    _orchestration("AgentBasedGroupChatOrchestrator._check_agent_terminate_and_yield", orchestrations.chat_end),
    _orchestration("AgentBasedGroupChatOrchestrator._agent"),
    _orchestration("MagenticOrchestrator._check_within_limits_or_complete", orchestrations.magentic_limits),
    _orchestration("MagenticOrchestrator._prepare_final_answer", orchestrations.magentic_end),
    _orchestration("MagenticOrchestrator._progress_ledger"),
    _orchestration("MagenticManagerBase.prepare_final_answer", orchestrations.magentic_answer, overrides=True),
    _orchestration("StandardMagenticManager._complete", orchestrations.choose),
]
