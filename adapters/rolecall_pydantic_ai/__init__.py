"""Rolecall's adapter for Pydantic AI. It has no public names."""

from rolecall._internal import kit as _kit

__all__: list[str] = []

_ADAPTER = _kit.Adapter(
    name="pydantic-ai",
    package=__name__,
    distributions=("pydantic-ai-slim",),
    oldest="1.39",
    newest_tested="2.85.0",
    modules=("pydantic_ai",),
    tool_class="pydantic_ai.tools:Tool",
    tool_functions=("function",),
    team_makers=("AbstractAgent", "Agent"),
    starting_methods=("run", "run_sync", "run_stream", "run_stream_sync", "run_stream_events", "iter"),
    quiet={"PYDANTIC_AI_NO_VERSION_CHECK": "1", "PYDANTIC_AI_NO_BANNER": "1"},
)
