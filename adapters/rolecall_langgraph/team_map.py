"""What an app has declared of a graph."""

import inspect
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.constants import END

from rolecall._internal.kit import Member, TeamMap, as_text, as_written, destination

_HIGHEST_LIMIT = 1000  # LangGraph's own default is above this, or else so low that no search meets a loop
_HARMLESS_BUILTINS = {"str", "len", "print", "isinstance", "getattr", "hasattr", "list", "dict", "reversed"}


def read(graph: Any, agent: str | None, config: Any) -> TeamMap:
    found = TeamMap(agent or str(graph.name), "StateGraph")
    found.how_to_limit = "count the rounds in the state and leave the loop after a few, or pass a recursion_limit"
    limits = ((each or {}).get("recursion_limit") for each in (config, graph.config))
    found.has_limit = any(limit and limit <= _HIGHEST_LIMIT for limit in limits)
    nodes = {name: node.bound for name, node in graph.nodes.items() if name != "__start__"}
    tools = {name: tool for node in nodes.values() for name, tool in getattr(node, "tools_by_name", {}).items()}
    found.agent_tools = [name for name, tool in tools.items() if _only_asks_a_graph(tool)]
    found.tools = [name for name in tools if destination(name) is None]
    if agent:
        found.members[agent] = Member()
        return found
    found.steps = list(nodes)
    found.members = {name: Member(is_agent=False) for name in nodes if not hasattr(nodes[name], "tools_by_name")}
    found.routes = dict(_routes(getattr(graph, "builder", None)))
    return found


def _routes(builder: Any) -> Iterator[tuple[tuple[str, str], str]]:
    for source, branches in getattr(builder, "branches", {}).items():
        for branch in branches.values():
            yield from (((source, as_text(label)), target) for label, target in (branch.ends or {}).items())
    for source, node in getattr(builder, "nodes", {}).items():
        if len(ends := node.ends or ()) > 1 or END in ends:
            yield from (((source, target), target) for target in ends)


def _only_asks_a_graph(tool: Any) -> bool:
    """Whether its function can reach nothing but graphs and messages. This is how LangChain makes an agent a tool."""
    from langgraph.pregel import Pregel

    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    if not inspect.isfunction(function):
        return False
    written = as_written(function)
    used = inspect.getclosurevars(written)
    things = [*used.globals.values(), *used.nonlocals.values()]
    others = [each for each in things if not isinstance(each, Pregel | str | int)]
    has_inner_code = any(inspect.iscode(each) for each in written.__code__.co_consts)
    return (
        any(isinstance(each, Pregel) for each in things)
        and all(isinstance(each, type) and issubclass(each, BaseMessage) for each in others)
        and used.builtins.keys() <= {*_HARMLESS_BUILTINS, "__rolecall__"}  # which a search has put in
        and not (has_inner_code or "import " in inspect.getsource(function))
    )
