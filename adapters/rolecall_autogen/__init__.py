"""Rolecall's adapter for AutoGen AgentChat. It has no public names."""

from rolecall._internal import kit as _kit

__all__: list[str] = []

_ADAPTER = _kit.Adapter(
    name="autogen",
    package=__name__,
    distribution="autogen-agentchat",
    oldest="0.5.7",
    newest_tested="0.7.5",
    modules=("autogen_agentchat", "autogen_core", "autogen_ext"),
    tool_class="autogen_core.tools:BaseTool",
    ports_handoffs=True,
)
