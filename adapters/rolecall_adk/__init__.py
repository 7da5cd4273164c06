"""Rolecall's adapter for Google's Agent Development Kit. It has no public names."""

from rolecall._internal import kit as _kit

__all__: list[str] = []

_ADAPTER = _kit.Adapter(
    name="adk",
    package=__name__,
    distributions=("google-adk",),
    oldest="1.21",
    newest_tested="2.17.1",
    modules=("google.adk",),
    tool_class="google.adk.tools.base_tool:BaseTool",
    tool_functions=("func", "run_async"),
    team_makers=("Runner", "InMemoryRunner", "AgentTool"),
    starting_methods=("run", "run_async", "run_debug"),
    entry_name="root_agent",
    boilerplate=(
        r'You are an agent\. Your internal name is ".*?"\.(?: The description about you is ".*?"\.)?',
        r"You have a list of other agents to transfer to:.*",
        r"For context:(?: below is a transcript .*? from the user\.)?",
        r"\[\w+\] said:|<<<\w+_QUOTED_\w+>>>",
    ),
)
