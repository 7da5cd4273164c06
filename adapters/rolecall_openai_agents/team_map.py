"""What an app has declared of an agent, and of all those to which it can hand off."""

from typing import Any
from weakref import WeakValueDictionary

from agents import Agent, FunctionTool

from rolecall._internal import kit
from rolecall._internal.kit import as_text
from rolecall_openai_agents.layers import agent_of, enclosed, function_of

_built = WeakValueDictionary[int, Any]()


def reached_from(agent: Any, through_tools: bool = False) -> dict[int, Any]:
    """By their identities. The agent itself is the first."""
    agents = [agent]
    for each in agents:
        targets = [enclosed(getattr(to, "on_invoke_handoff", None)).get("agent", to) for to in each.handoffs]
        for target in targets + ([agent_of(tool) for tool in each.tools] if through_tools else []):
            if isinstance(target, Agent) and all(target is not known for known in agents):
                agents.append(target)
    return {id(each): each for each in agents}


def of_agent(agent: Any, max_turns: int | None = 10) -> kit.TeamMap:
    found = kit.TeamMap(as_text(agent.name), "Agent", how_to_limit="give Runner.run a lower max_turns")
    found.has_limit = max_turns is not None and max_turns <= kit.HIGHEST_LIMIT
    for each in reached_from(agent).values():
        tools = [tool for tool in each.tools if isinstance(tool, FunctionTool)]
        found.members[as_text(each.name)] = kit.Member(
            instructions=each.instructions if isinstance(each.instructions, str) else "",
            tools={tool.name: tool.params_json_schema for tool in tools},
            hands_off_to=[as_text(getattr(to, "agent_name", None) or to.name) for to in each.handoffs],
        )
        found.agent_tools += [tool.name for tool in tools if agent_of(tool)]
        found.agent_tools += kit.team_tool_names({tool.name: function_of(tool) for tool in tools if not agent_of(tool)})
    return found


def note_built(agent: Any) -> None:
    _built[id(agent)] = agent


def of_top_agent(agent: Any) -> kit.TeamMap:
    """Raises KeyError for one that is only a part of another's team."""
    own = reached_from(agent)
    if any(id(agent) in reached_from(other) for key, other in list(_built.items()) if key not in own):
        raise KeyError(agent.name)
    return of_agent(agent)
