"""Rolecall's adapter for Microsoft Agent Framework. It has no public names."""

from rolecall._internal.runtime.adapters import Adapter as _Adapter

__all__: list[str] = []

_ADAPTER = _Adapter(
    name="agent-framework",
    distribution="agent-framework-core",
    versions=("1.26", "1.27"),
    modules=("agent_framework", "agent_framework_openai", "agent_framework_orchestrations"),
    hooks="rolecall_agent_framework.hooks",
    template="rolecall_agent_framework.template",
)
