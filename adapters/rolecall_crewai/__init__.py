"""Rolecall's adapter for CrewAI. It has no public names."""

from rolecall._internal import kit as _kit

__all__: list[str] = []

_ADAPTER = _kit.Adapter(
    name="crewai",
    package=__name__,
    distributions=("crewai",),
    oldest="0.130",
    newest_tested="1.15.44",
    modules=("crewai",),
    tool_class="crewai.tools:BaseTool",
    tool_functions=("func", "_run", "_arun", "run"),
    team_makers=("Crew", "Flow", "BaseAgent", "Agent", "LiteAgent", "Task"),
    starting_methods=(
        *("kickoff", "kickoff_async", "akickoff", "kickoff_for_each", "kickoff_for_each_async", "akickoff_for_each"),
        *("execute_task", "aexecute_task", "execute_sync", "aexecute_sync", "execute_async"),
    ),
    quiet={
        "CREWAI_DISABLE_TELEMETRY": "true",
        "CREWAI_DISABLE_VERSION_CHECK": "true",
        "CREWAI_TRACING_ENABLED": "false",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # or importing litellm downloads a price list
        "ANONYMIZED_TELEMETRY": "false",  # Chroma's
        "CREWAI_TESTING": "true",  # no first-run prompt
    },
)
