"""Rolecall's adapter for the OpenAI Agents SDK. It has no public names."""

from rolecall._internal import kit as _kit

__all__: list[str] = []

_ADAPTER = _kit.Adapter(
    name="openai-agents",
    package=__name__,
    distributions=("openai-agents",),
    oldest="0.6",
    newest_tested="0.30.0",
    modules=("agents",),
    tool_class="agents.tool:FunctionTool",
    tool_functions=("on_invoke_tool",),
    team_makers=("Runner", "AgentRunner"),
    starting_methods=("run", "run_sync", "run_streamed"),
    quiet={"OPENAI_AGENTS_DISABLE_TRACING": "1"},
)
