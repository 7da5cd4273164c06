"""Rolecall's adapter for LangGraph. It has no public names."""

from rolecall._internal.runtime.adapters import Adapter as _Adapter

__all__: list[str] = []

_ADAPTER = _Adapter(
    name="langgraph",
    distribution="langgraph",
    versions=("1.3.6", "1.4"),
    modules=("langgraph", "langchain", "langchain_core", "langchain_openai"),
    hooks="rolecall_langgraph.hooks",
    template="rolecall_langgraph.template",
    quiet={"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"},
)
