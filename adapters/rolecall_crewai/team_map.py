"""What an app has declared of a crew, a Flow, or an agent that runs alone."""

from collections.abc import Iterable
from typing import Any

from rolecall._internal import kit
from rolecall._internal.kit import Member, TeamMap, crewai_data, schema_of
from rolecall_crewai import versions

_DEFAULT_METHOD_CALLS = 100


def name_of(crew: Any) -> str:
    return crewai_data.role(crew.name or "crew")


def inputs_among(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    return next((each for each in (kwargs.get("inputs"), *args) if isinstance(each, dict)), {})


def of_crew(crew: Any) -> TeamMap:
    """The same before and after a kickoff, which fills in placeholders, and gives a managed crew's tasks away."""
    found = TeamMap(name_of(crew), "Crew", has_limit=True)  # each agent has a `max_iter`
    workers = [task.agent for task in crew.tasks if task.agent and task.agent is not crew.manager_agent]
    roles = [_declared_role(agent) for agent in crew.agents]
    if crew.process == "hierarchical":
        manager = _declared_role(crew.manager_agent) if crew.manager_agent else "Crew Manager"
        found.members[manager] = Member(hands_off_to=roles)
        agents = [*crew.agents, *workers]
    else:
        found.order = list(dict.fromkeys(map(_declared_role, workers)))
        can_delegate = any(agent.allow_delegation for agent in workers)
        agents = [*workers, *crew.agents] if can_delegate else workers  # nothing can reach any other
    for agent in {id(each): each for each in agents}.values():
        role, tools = _declared_role(agent), _tools(agent, (task for task in crew.tasks if task.agent is agent))
        peers = [each for each in roles if each != role and agent.allow_delegation]
        found.members[role] = Member(tools=_schemas(tools), hands_off_to=peers)
        found.agent_tools += [name for name in kit.team_tool_names(tools) if name not in found.agent_tools]
    return found


def of_agent(agent: Any, task: Any) -> TeamMap:
    tools = _tools(agent, [task] if task else [])
    member = Member(instructions=f"{agent.goal}\n{agent.backstory}", tools=_schemas(tools))
    most_rounds = getattr(agent, "max_iter", None) or getattr(agent, "max_iterations", None)  # a LiteAgent's
    found = kit.lone_agent_map(agent, _declared_role(agent), member, most_rounds, "pass a lower max_iter")
    found.agent_tools = kit.team_tool_names(tools)
    return found


def of_flow(flow: Any) -> TeamMap:
    """A Flow does not declare which router may choose a label, so the source of such an edge is the label."""
    conditions, name = versions.conditions(flow), type(flow).__name__
    found = TeamMap(name, name, steps=list(conditions))
    found.how_to_limit = "count the rounds in the state, and have the router leave the loop after a few"
    found.has_limit = getattr(flow, "max_method_calls", _DEFAULT_METHOD_CALLS) != _DEFAULT_METHOD_CALLS
    for method, condition in conditions.items():
        if condition is None:
            continue
        for source in dict.fromkeys(map(str, condition.names())):
            (found.edges if condition.holds({source}) else found.joins).append((source, method))
            if source not in conditions:
                found.routes["", source] = method
    found.entries = versions.first_methods(flow)
    return found


def _declared_role(agent: Any) -> str:
    return crewai_data.role(getattr(agent, "_original_role", None) or agent.role)


def _tools(agent: Any, tasks: Iterable[Any]) -> dict[str, Any]:
    tools = [*(agent.tools or ()), *(tool for task in tasks for tool in task.tools or ())]
    return {versions.offered_name(tool.name): tool for tool in tools}


def _schemas(tools: dict[str, Any]) -> dict[str, Any]:
    return {name: schema_of(tool.args_schema) for name, tool in tools.items()}
