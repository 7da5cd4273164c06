"""All that the adapter patches or reads in ADK."""

from dataclasses import replace

from rolecall._internal.kit import Binding, on_build
from rolecall_adk import agents, parallel, runs, team_map, tools, workflows
from rolecall_adk.tools import offered_names

__all__ = ["BINDINGS", "offered_names"]

_TOOLS, _WORKFLOW = "google.adk.tools", "google.adk.workflow"
_PLUGINS = "google.adk.plugins.plugin_manager:PluginManager"

BINDINGS = [
    on_build("google.adk.agents.base_agent:BaseAgent.__init__", team_map.of_built),
    replace(on_build(f"{_WORKFLOW}._workflow:Workflow.__init__", team_map.of_built), versions="==2.*"),
    Binding("google.adk.runners:Runner.run_async", runs.run_async, starts_team=True),
    Binding("google.adk.runners:Runner.run", runs.run_in_thread),
    Binding("google.adk.runners:Runner.run_live", runs.run_live, starts_team=True),
    Binding("google.adk.telemetry.setup:maybe_set_otel_providers", runs.start_telemetry, if_imported=True),
    Binding("google.adk.agents.base_agent:BaseAgent.run_async", agents.run, starts_team=True),
    Binding("google.adk.models.base_llm:BaseLlm.generate_content_async", agents.ask_model, overrides=True),
    Binding("google.adk.agents.loop_agent:LoopAgent._run_async_impl", workflows.loop),
    Binding("google.adk.agents.parallel_agent:ParallelAgent._run_async_impl", parallel.run),
    Binding(f"{_WORKFLOW}._base_node:BaseNode.run", workflows.run_node, "==2.*", starts_team=True),
    Binding(f"{_WORKFLOW}._graph:Graph.get_next_pending_nodes", workflows.follow_edges, "==2.*"),
    Binding(f"{_WORKFLOW}._llm_agent_wrapper:_dispatch_task_fc", tools.delegate_task, "==2.*"),
    # ADK tells its plugins of every call, and of one with an unknown name at least as an error.
    Binding(f"{_PLUGINS}.run_before_tool_callback", tools.model_asks),
    Binding(f"{_PLUGINS}.run_on_tool_error_callback", tools.model_asks),
    Binding(f"{_TOOLS}.base_tool:BaseTool.run_async", tools.run, overrides=True),
    Binding(f"{_TOOLS}.base_authenticated_tool:BaseAuthenticatedTool._run_async_impl", tools.execute, overrides=True),
    Binding(f"{_TOOLS}.function_tool:FunctionTool._invoke_callable", tools.invoke_callable),
    Binding(f"{_TOOLS}.function_tool:FunctionTool._run_generator_as_node", tools.execute, "~=2.14"),
    Binding("google.adk.code_executors.base_code_executor:BaseCodeExecutor.execute_code", tools.code, overrides=True),
]
