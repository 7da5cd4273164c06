"""Rolecall's adapter for CrewAI. It has no public names."""

from rolecall._internal.runtime.adapters import Adapter as _Adapter

__all__: list[str] = []

_ADAPTER = _Adapter(
    name="crewai",
    distribution="crewai",
    versions=("1.15.44", "1.16"),
    modules=("crewai",),
    hooks="rolecall_crewai.hooks",
    template="rolecall_crewai.template",
    quiet={
        "CREWAI_DISABLE_TELEMETRY": "true",
        "CREWAI_DISABLE_VERSION_CHECK": "true",
        "CREWAI_TRACING_ENABLED": "false",
        "ANONYMIZED_TELEMETRY": "false",  # Chroma's
        "CREWAI_TESTING": "true",  # no first-run prompt
    },
)
