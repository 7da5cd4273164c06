"""What an app has declared of a group chat, or of an agent that runs alone."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from autogen_agentchat import conditions as stops
from autogen_agentchat.agents import AssistantAgent, CodeExecutorAgent, UserProxyAgent
from autogen_agentchat.teams import GraphFlow, RoundRobinGroupChat

from rolecall._internal import kit
from rolecall._internal.kit import Member, StopWord, TeamMap, autogen_data

_LIMITS = stops.MaxMessageTermination, stops.TokenUsageTermination, stops.TimeoutTermination, stops.ExternalTermination
_HOW_TO_LIMIT_TOOLS = "pass a lower max_tool_iterations"


def name_of(team: Any) -> str:
    return str(getattr(team, "name", type(team).__name__))  # teams have names from 0.7


def flattened(condition: Any) -> Iterator[Any]:
    yield condition
    for inner in getattr(condition, "_conditions", ()):
        yield from flattened(inner)


def workbenches(given: Any) -> list[Any]:
    """Before 0.6, an agent has one, and no list."""
    if isinstance(given, list | tuple):
        return list(given)
    return [given] if given else []


def of_chat(team: Any) -> TeamMap:
    conditions = list(flattened(team._termination_condition))
    agents = [each for each in team._participants if not hasattr(each, "_participants")]  # a team maps itself
    found = TeamMap(name_of(team), type(team).__name__, is_conversation=True)
    found.members = {each.name: _member(each) for each in agents if not isinstance(each, UserProxyAgent)}
    found.members.pop(autogen_data.STOP_AGENT, None)
    found.agent_tools = [name for each in agents for name in kit.team_tool_names(_tools(each))]
    found.how_to_limit = "pass max_turns, or add `| MaxMessageTermination(N)`"
    found.has_limit = team._max_turns is not None or any(isinstance(each, _LIMITS) for each in conditions)
    if found.has_limit and any((_most_rounds(each) or 0) > kit.HIGHEST_LIMIT for each in agents):
        found.has_limit, found.how_to_limit = False, _HOW_TO_LIMIT_TOOLS  # the chat checks its own between turns
    found.stop_words = [
        StopWord(each._termination_text, tuple(each._sources or ()) or None, type(each).__name__)
        for each in conditions
        if isinstance(each, stops.TextMentionTermination)
    ]
    if isinstance(team, RoundRobinGroupChat):
        found.order = list(found.members)
    if isinstance(team, GraphFlow):
        _read_graph(team._graph, found)
    return found


def of_agent(agent: Any) -> TeamMap:
    found = kit.lone_agent_map(agent, agent.name, _member(agent), _most_rounds(agent), _HOW_TO_LIMIT_TOOLS)
    found.agent_tools = kit.team_tool_names(_tools(agent))
    return found


def _read_graph(graph: Any, found: TeamMap) -> None:
    edges = [(source, edge) for source, node in graph.nodes.items() for edge in node.edges]
    parents = Counter(_activation_group(edge) for _, edge in edges)
    for source, edge in edges:
        if edge.condition or getattr(edge, "condition_function", None):
            found.routes[source, edge.target] = edge.target
        if edge.condition and isinstance(edge.condition, str):
            found.words.append((source, edge.condition))
        # Before edges had groups, their target said how it is activated.
        activation = getattr(edge, "activation_condition", graph.nodes[edge.target].activation)
        waits = activation == "all" and parents[_activation_group(edge)] > 1
        if edge.target != autogen_data.STOP_AGENT:
            (found.joins if waits else found.edges).append((source, edge.target))
    found.entries = sorted(graph.get_start_nodes())


def _activation_group(edge: Any) -> tuple[str, str]:
    return edge.target, getattr(edge, "activation_group", "")


def _most_rounds(agent: Any) -> int | None:
    """Of its tool loop. An agent class of the app's own may have any loop."""
    if isinstance(agent, AssistantAgent | CodeExecutorAgent):
        return getattr(agent, "_max_tool_iterations", 1)
    return None


def _tools(agent: Any) -> dict[str, Any]:
    benches = workbenches(getattr(agent, "_workbench", None))
    return {tool.name: tool for bench in benches for tool in getattr(bench, "_tools", None) or ()}


def _member(agent: Any) -> Member:
    return Member(
        instructions="\n".join(each.content for each in getattr(agent, "_system_messages", None) or ()),
        tools={name: tool.schema.get("parameters") for name, tool in _tools(agent).items()},
        hands_off_to=[handoff.target for handoff in getattr(agent, "_handoffs", {}).values()],
    )
