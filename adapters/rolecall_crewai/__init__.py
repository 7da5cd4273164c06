"""Rolecall's adapter for CrewAI. It has no public names."""

from rolecall._internal import kit as _kit

__all__: list[str] = []

_ADAPTER = _kit.Adapter(
    name="crewai",
    package=__name__,
    distribution="crewai",
    oldest="0.152",
    newest_tested="1.15.44",
    modules=("crewai",),
    tool_class="crewai.tools:BaseTool",
    quiet={
        "CREWAI_DISABLE_TELEMETRY": "true",
        "CREWAI_DISABLE_VERSION_CHECK": "true",
        "CREWAI_TRACING_ENABLED": "false",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # or importing litellm downloads a price list
        "ANONYMIZED_TELEMETRY": "false",  # Chroma's
        "CREWAI_TESTING": "true",  # no first-run prompt
    },
)
