"""Rolecall's adapter for AutoGen AgentChat. It has no public names."""

from rolecall._internal.runtime.adapters import Adapter as _Adapter

__all__: list[str] = []

_ADAPTER = _Adapter(
    name="autogen",
    distribution="autogen-agentchat",
    versions=("0.7.5", "0.8"),
    modules=("autogen_agentchat", "autogen_core", "autogen_ext"),
    hooks="rolecall_autogen.hooks",
    template="rolecall_autogen.template",
)
