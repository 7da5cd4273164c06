"""Rolecall's adapter for LangGraph. It has no public names."""

from rolecall._internal import kit as _kit

__all__: list[str] = []

_ADAPTER = _kit.Adapter(
    name="langgraph",
    package=__name__,
    distributions=("langgraph",),
    oldest="0.3.1",
    newest_tested="1.3.6",
    modules=("langgraph", "langchain", "langchain_core", "langchain_openai"),
    tool_class="langchain_core.tools.base:BaseTool",
    tool_functions=("func", "coroutine", "_run", "_arun"),
    team_makers=(
        *("Pregel", "Graph", "StateGraph", "MessageGraph", "entrypoint"),
        *("create_agent", "create_react_agent", "create_supervisor", "create_swarm"),
    ),
    starting_methods=("invoke", "ainvoke", "stream", "astream", "batch", "abatch", "stream_events", "astream_events"),
    quiet={"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"},
    port_needs="langchain>=1",
)
