"""What an app has declared of a group chat."""

from typing import Any

from autogen_agentchat import conditions as stops
from autogen_agentchat.agents import UserProxyAgent
from autogen_agentchat.teams import GraphFlow, RoundRobinGroupChat

from rolecall._internal.kit import Member, StopWord, TeamMap, autogen_data
from rolecall_autogen.agents import workbenches

_LIMITS = stops.MaxMessageTermination, stops.TokenUsageTermination, stops.TimeoutTermination, stops.ExternalTermination


def read(team: Any, name: str, conditions: list[Any]) -> TeamMap:
    agents = [each for each in team._participants if not hasattr(each, "_participants")]  # a team maps itself
    found = TeamMap(name, type(team).__name__, how_to_limit="pass max_turns, or add `| MaxMessageTermination(N)`")
    found.members = {each.name: _member(each) for each in agents if not isinstance(each, UserProxyAgent)}
    found.members.pop(autogen_data.STOP_AGENT, None)
    found.is_conversation = True
    found.has_limit = team._max_turns is not None or any(isinstance(each, _LIMITS) for each in conditions)
    found.stop_words = [
        StopWord(each._termination_text, tuple(each._sources or ()) or None, type(each).__name__)
        for each in conditions
        if isinstance(each, stops.TextMentionTermination)
    ]
    if isinstance(team, RoundRobinGroupChat):
        found.order = list(found.members)
    for source, node in team._graph.nodes.items() if isinstance(team, GraphFlow) else ():
        for edge in node.edges:
            if edge.condition or getattr(edge, "condition_function", None):
                found.routes[source, edge.target] = edge.target
            if edge.condition and isinstance(edge.condition, str):
                found.words.append((source, edge.condition))
    return found


def _member(agent: Any) -> Member:
    tools = [tool for bench in workbenches(getattr(agent, "_workbench", None)) for tool in getattr(bench, "_tools", ())]
    return Member(
        instructions="\n".join(each.content for each in getattr(agent, "_system_messages", ())),
        tools={tool.name: tool.schema.get("parameters") for tool in tools},
        hands_off_to=[handoff.target for handoff in getattr(agent, "_handoffs", {}).values()],
    )
