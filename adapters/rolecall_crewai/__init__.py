"""Rolecall's adapter for CrewAI. It has no public names."""

from rolecall.capture._adapters import Adapter as _Adapter

__all__: list[str] = []

_ADAPTER = _Adapter(
    name="crewai",
    distribution="crewai",
    versions=("1.15.44", "1.16"),
    modules=("crewai",),
    hooks="rolecall_crewai._hooks",
    template="rolecall_crewai._template",
    quiet={
        "CREWAI_DISABLE_TELEMETRY": "true",
        "CREWAI_DISABLE_VERSION_CHECK": "true",
        "CREWAI_TRACING_ENABLED": "false",
        "ANONYMIZED_TELEMETRY": "false",  # Chroma's
        "CREWAI_TESTING": "true",  # no first-run prompt
    },
)
