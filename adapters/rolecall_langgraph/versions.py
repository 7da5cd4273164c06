"""What differs between versions of LangGraph and LangChain, in one form."""

from importlib import import_module
from importlib.metadata import version
from typing import Any

from langchain_core.messages import BaseMessage
from packaging.version import Version

_VERSION = Version(version("langgraph")).release

if _VERSION >= (0, 6):
    LOOP, RETRY, CONFIG = "langgraph.pregel._loop", "langgraph.pregel._retry", "langgraph._internal._config"
    BRANCH = "langgraph.graph._branch:BranchSpec"
    WRITE = "langgraph.pregel._write"
else:
    LOOP, RETRY, CONFIG = "langgraph.pregel.loop", "langgraph.pregel.retry", "langgraph.utils.config"
    BRANCH = "langgraph.graph.branch:Branch" if _VERSION >= (0, 3, 6) else "langgraph.graph.graph:Branch"
    WRITE = "langgraph.pregel.write"

configs: Any = import_module(CONFIG)


def stored_thread_id(given: Any) -> Any:
    """As the graph passes it to its checkpointer."""
    return str(given) if _VERSION >= (0, 3, 31) else given


def text_of(message: BaseMessage) -> str:
    """Before langchain-core 1, `text` is a method."""
    text: Any = message.text
    return str(text if isinstance(text, str) else text())


def own_arguments(tool: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Without the state, the store and all else that LangGraph injects."""
    if hasattr(tool, "_filter_injected_args"):
        return dict(tool._filter_injected_args(given))
    injected = getattr(tool.args_schema, "model_fields", {}).keys() - getattr(tool.tool_call_schema, "model_fields", ())
    return {name: value for name, value in given.items() if name not in injected}


def is_task(task: Any) -> bool:
    """Whether it is the call of a `@task`, and no node. Its path then holds that of its caller."""
    return isinstance(task.path[1], tuple)


def state_writes(task: Any) -> list[tuple[str, Any]]:
    """In early 0.3, a node also writes its name to a channel of that name, for the nodes after it."""
    return [
        (channel, value)
        for channel, value in task.writes
        if not (channel == task.name and isinstance(value, str) and value == task.name)
    ]


def is_apps_branch(branch: Any) -> bool:
    """In early 0.3, each node has one more conditional edge, which follows its `Command`."""
    return getattr(getattr(branch.path, "func", None), "__module__", None) != "langgraph.graph.state"


def is_builder(thing: Any) -> bool:
    """Before 0.5, `StateGraph` is a subclass of `Graph`, which has no state."""
    graphs = import_module("langgraph.graph")
    return isinstance(thing, getattr(graphs, "Graph", graphs.StateGraph))


def input_schema(graph: Any) -> Any:
    """None for an entrypoint and for a `Graph`."""
    builder = getattr(graph, "builder", None)
    return getattr(builder, "input_schema", None) or getattr(builder, "input", None)


def joins(builder: Any) -> list[tuple[str, str]]:
    return [(source, target) for sources, target in getattr(builder, "waiting_edges", ()) for source in sources]


def edges_after(branch: Any) -> list[tuple[str, str]]:
    """Before 0.5, a conditional edge may name a node that runs after whichever it chooses."""
    then = getattr(branch, "then", None)
    return [(chosen, then) for chosen in (branch.ends or {}).values() if then]
