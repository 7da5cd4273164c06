"""Rolecall's adapter for Microsoft Agent Framework. It has no public names."""

from rolecall._internal import kit as _kit

__all__: list[str] = []

_ADAPTER = _kit.Adapter(
    name="agent-framework",
    package=__name__,
    distributions=("agent-framework-core",),
    oldest="1.13",
    newest_tested="1.26.0",
    modules=("agent_framework", "agent_framework_openai", "agent_framework_orchestrations"),
    tool_class="agent_framework._tools:FunctionTool",
    tool_functions=("func",),
    team_makers=(
        *("BaseAgent", "Agent", "as_agent", "Workflow", "WorkflowBuilder", "FunctionalWorkflow"),
        *("FunctionalWorkflowDefinition", "SequentialBuilder", "ConcurrentBuilder", "HandoffBuilder"),
        *("GroupChatBuilder", "MagenticBuilder"),
    ),
    starting_methods=("run",),
)
