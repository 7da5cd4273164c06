"""What an app has declared: a tree of agents, a graph of nodes, or both inside each other."""

from collections.abc import Iterator
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent, LoopAgent, ParallelAgent, RunConfig, SequentialAgent
from google.adk.flows.llm_flows.agent_transfer import _get_transfer_targets
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool

from rolecall._internal import kit
from rolecall._internal.kit import Member, TeamMap

_START = "__START__"
CONTAINERS = SequentialAgent, LoopAgent, ParallelAgent  # they are no roles


def parts_of(node: Any) -> list[Any]:
    inner = getattr(getattr(node, "graph", None), "nodes", None) or getattr(node, "sub_agents", None)
    return [each for each in inner or [getattr(node, "_node", None)] if each and each.name != _START]


def all_in(node: Any) -> Iterator[Any]:
    yield node
    for part in parts_of(node):
        yield from all_in(part)


def is_join(node: Any) -> bool:
    return bool(getattr(node, "_requires_all_predecessors", False))


def _is_delegated(agent: Any) -> bool:
    """Such a sub-agent is offered as a tool, and answers its parent."""
    return getattr(agent, "mode", None) in ("single_turn", "task")


def speaks_last(agent: Any, root: Any) -> bool:
    """Whether its answer ends the invocation."""
    is_last = isinstance(agent, LlmAgent) and not (_is_delegated(agent) or agent.after_agent_callback)
    while is_last and agent.name != root.name:
        agent, name = agent.parent_agent, agent.name
        is_last = agent.sub_agents[-1].name == name if type(agent) is SequentialAgent else isinstance(agent, LlmAgent)
        is_last = is_last and not agent.after_agent_callback
    return is_last


def role_behind(root: Any, target: str) -> str:
    """A transfer to a pipeline reaches the first of its agents."""
    return next((each.name for each in all_in(root.find_agent(target)) if isinstance(each, LlmAgent)), target)


def transfer_targets(agent: Any) -> dict[str, str]:
    """By the role behind each."""
    targets = _get_transfer_targets(agent) if isinstance(agent, LlmAgent) else []
    return {role_behind(agent.root_agent, each.name): each.name for each in targets}


def routes_in(route: Any) -> list[str]:
    return [str(each) for each in (route if isinstance(route, list) else [route]) if each is not None]


def instructions_of(agent: Any) -> str:
    return text if isinstance(text := getattr(agent, "instruction", ""), str) else ""


def server_name(tool: Any) -> str | None:
    """The name that an MCP tool's server gave it."""
    return getattr(getattr(tool, "_mcp_tool", None), "name", None)


def of_built(root: Any) -> TeamMap:
    if getattr(root, "parent_agent", None) or not parts_of(root):
        raise KeyError(root.name)  # it is no team
    return of(root, None)


def of(root: Any, config: Any) -> TeamMap:
    found, parts = TeamMap(root.name, type(root).__name__), list(all_in(root))
    for part in parts:
        if isinstance(part, LlmAgent):
            _add_agent(found, part)
        elif isinstance(part, BaseAgent) and not isinstance(part, CONTAINERS):
            found.members[part.name] = Member(is_agent=False)
        elif graph := getattr(part, "graph", None):
            found.steps += [each.name for each in parts_of(part)]
            for edge in graph.edges:
                _add_edge(found, edge)
    loops = [each for each in parts if isinstance(each, LoopAgent)]
    found.is_conversation = bool(loops) or any(each.hands_off_to for each in found.members.values())
    if all(isinstance(each, SequentialAgent | LoopAgent) for each in parts if parts_of(each)):
        found.order = list(found.members)
    # ADK's own limit on model calls is for a model that strays. It is too high for a loop that the app has built.
    most_calls, default = (config or RunConfig()).max_llm_calls, RunConfig().max_llm_calls
    is_open = bool(found.routes) or any(not 0 < (each.max_iterations or 0) <= kit.HIGHEST_LIMIT for each in loops)
    found.has_limit = 0 < most_calls <= kit.HIGHEST_LIMIT and not (is_open and most_calls == default)
    found.how_to_limit = "give the LoopAgent max_iterations" if loops else "count the rounds, or lower max_llm_calls"
    return found


def _add_agent(found: TeamMap, agent: Any) -> None:
    given = (FunctionTool(each) if callable(each) else each for each in agent.tools)
    tools = {each.name: each for each in given if isinstance(each, BaseTool) and each._get_declaration()}
    schemas = dict.fromkeys(name for name in tools if name not in ("transfer_to_agent", "finish_task"))
    found.members[agent.name] = Member(True, instructions_of(agent), schemas, list(transfer_targets(agent)))
    found.agent_tools += [name for name in tools if isinstance(tools[name], AgentTool)] + kit.team_tool_names(tools)


def _add_edge(found: TeamMap, edge: Any) -> None:
    source, target = edge.from_node.name, edge.to_node.name
    if source == _START:
        found.entries.append(target)
    else:
        (found.joins if is_join(edge.to_node) else found.edges).append((source, target))
    found.routes |= {(source, route): target for route in routes_in(edge.route) if route != "__DEFAULT__"}
