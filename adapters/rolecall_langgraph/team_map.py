"""What an app has declared of a graph."""

from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

from langgraph.constants import END, START

from rolecall._internal import kit
from rolecall._internal.kit import Member, TeamMap, as_text, destination
from rolecall_langgraph import versions

NO_NAME = "LangGraph"

# The roles of agents that have no name, by their builders, which the copies of a graph share.
_roles = WeakKeyDictionary[Any, str]()


def model_node(graph: Any) -> str | None:
    """If the graph is one agent: one model in a loop with its tools."""
    nodes = [name for name, node in graph.nodes.items() if name != START and not hasattr(node.bound, "tools_by_name")]
    helpers = ("pre_model_hook", "post_model_hook", "generate_structured_response", "tools")
    own = [name for name in nodes if name not in helpers and ".before_" not in name and ".after_" not in name]
    # An entrypoint is one node, however many tasks it has.
    return str(own[0]) if len(own) == 1 and hasattr(graph, "builder") else None


def of_running(graph: Any, agent: str | None, config: Any) -> TeamMap:
    if agent:
        _roles[graph.builder] = agent
    return _read(graph, agent, config)


def name_inner_agents(graph: Any) -> None:
    """An agent that is a node will be named after it."""
    for name, node in graph.nodes.items():
        if builder := getattr(node.bound, "builder", None):
            _roles.setdefault(builder, name)


def of_built(graph: Any) -> TeamMap:
    """Raises KeyError for an agent with no name that has not run and is no node, since its caller will name it."""
    if model_node(graph) is None:
        return _read(graph, None, None)
    return _read(graph, _roles[graph.builder] if graph.name == NO_NAME else str(graph.name), None)


def _read(graph: Any, agent: str | None, config: Any) -> TeamMap:
    found = TeamMap(agent or str(graph.name), "StateGraph")
    found.how_to_limit = "count the rounds in the state and leave the loop after a few, or pass a recursion_limit"
    nodes = {name: node.bound for name, node in graph.nodes.items() if name != START}
    tools = {name: tool for node in nodes.values() for name, tool in getattr(node, "tools_by_name", {}).items()}
    found.has_limit = _has_recursion_limit(graph, config) or any(_ends_loop(each, tools) for each in nodes.values())
    found.agent_tools = kit.team_tool_names(tools)
    found.tools = [name for name in tools if destination(name) is None]
    if agent:
        found.members[agent] = Member()
        return found
    found.steps = list(nodes)
    found.members = {name: Member(is_agent=False) for name in nodes if not hasattr(nodes[name], "tools_by_name")}
    if (builder := getattr(graph, "builder", None)) is None:
        found.entries = list(nodes) if len(nodes) == 1 else []
        return found
    found.routes = dict(_routes(builder))
    edges = [(source, target) for source, target in dict.fromkeys(_edges(builder)) if target in nodes]
    found.edges = [(source, target) for source, target in edges if source != START]
    found.entries = [target for source, target in edges if source == START]
    found.joins = sorted({(source, target) for source, target in versions.joins(builder) if target in nodes})
    return found


def _has_recursion_limit(graph: Any, config: Any) -> bool:
    """A graph inherits it from the node that runs it, unless it has its own, as one from `create_agent` has."""
    limit = versions.configs.ensure_config(graph.config, config)["recursion_limit"]
    is_given = any((each or {}).get("recursion_limit") for each in (config, graph.config))
    return limit <= kit.HIGHEST_LIMIT and (is_given or limit != versions.configs.DEFAULT_RECURSION_LIMIT)


def _ends_loop(node: Any, tools: dict[str, Any]) -> bool:
    """Whether it is middleware that does. One that only refuses further tool calls lets the model ask for ever."""
    middleware: Any = getattr(getattr(node, "func", None), "__self__", None)
    kinds = {kind.__name__ for kind in type(middleware).__mro__ if kind.__module__.startswith("langchain.")}
    if "ToolCallLimitMiddleware" in kinds:
        counts_all = middleware.tool_name is None or set(tools) == {middleware.tool_name}
        if middleware.exit_behavior == "continue" or not counts_all:
            return False
    elif "ModelCallLimitMiddleware" not in kinds:
        return False
    return any(
        each is not None and each <= kit.HIGHEST_LIMIT for each in (middleware.run_limit, middleware.thread_limit)
    )


def _edges(builder: Any) -> Iterator[tuple[str, str]]:
    yield from sorted(builder.edges)
    for source, branches in builder.branches.items():
        yield from ((source, target) for branch in branches.values() for target in (branch.ends or {}).values())
        yield from (edge for branch in branches.values() for edge in versions.edges_after(branch))
    yield from ((source, target) for source, node in builder.nodes.items() for target in node.ends or ())


def _routes(builder: Any) -> Iterator[tuple[tuple[str, str], str]]:
    for source, branches in builder.branches.items():
        for branch in branches.values():
            yield from (((source, as_text(label)), target) for label, target in (branch.ends or {}).items())
    for source, node in builder.nodes.items():
        if len(ends := node.ends or ()) > 1 or END in ends:
            yield from (((source, target), target) for target in ends)
