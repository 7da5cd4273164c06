"""Rolecall's adapter for LangGraph. It has no public names."""

from rolecall._internal import kit as _kit

__all__: list[str] = []

_ADAPTER = _kit.Adapter(
    name="langgraph",
    package=__name__,
    distribution="langgraph",
    oldest="1.0",
    newest_tested="1.3.6",
    modules=("langgraph", "langchain", "langchain_core", "langchain_openai"),
    tool_class="langchain_core.tools.base:BaseTool",
    quiet={"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"},
)
