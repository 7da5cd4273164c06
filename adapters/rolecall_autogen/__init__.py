"""Rolecall's adapter for AutoGen AgentChat. It has no public names."""

from rolecall._internal import kit as _kit

__all__: list[str] = []

_ADAPTER = _kit.Adapter(
    name="autogen",
    package=__name__,
    distributions=("autogen-agentchat",),
    oldest="0.5.7",
    newest_tested="0.7.5",
    modules=("autogen_agentchat", "autogen_core", "autogen_ext"),
    tool_class="autogen_core.tools:BaseTool",
    tool_functions=("_func", "run", "run_stream"),
    team_makers=(
        *("BaseGroupChat", "RoundRobinGroupChat", "SelectorGroupChat", "Swarm", "GraphFlow", "MagenticOneGroupChat"),
        *("BaseChatAgent", "AssistantAgent", "CodeExecutorAgent", "SocietyOfMindAgent", "MagenticOne"),
    ),
    starting_methods=("run", "run_stream", "on_messages", "on_messages_stream"),
    boilerplate=(r"You are a helpful AI assistant\. Solve tasks using your tools\..*?completed\.",),
    ports_handoffs=True,
)
