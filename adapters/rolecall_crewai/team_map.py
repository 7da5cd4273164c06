"""What an app has declared of a crew or a Flow."""

from typing import Any

from rolecall._internal.kit import Member, TeamMap, crewai_data, schema_of
from rolecall_crewai import versions

_DEFAULT_METHOD_CALLS = 100


def of_crew(crew: Any, name: str) -> TeamMap:
    found = TeamMap(name, "Crew", has_limit=True)  # each agent has a `max_iter`
    is_managed = crew.process == "hierarchical"
    workers = [task.agent for task in crew.tasks if task.agent]
    can_delegate = is_managed or any(agent.allow_delegation for agent in workers)
    roles = [crewai_data.role(agent.role) for agent in crew.agents]
    for agent in (*workers, *(crew.agents if can_delegate else ())):  # nothing can reach any other
        role = crewai_data.role(agent.role)
        tools = [
            *(agent.tools or ()),
            *(tool for task in crew.tasks if task.agent is agent for tool in task.tools or ()),
        ]
        found.members[role] = Member(
            tools={versions.offered_name(tool.name): schema_of(tool.args_schema) for tool in tools},
            hands_off_to=[each for each in roles if each != role and agent.allow_delegation],
        )
    if is_managed:
        manager = crewai_data.role(crew.manager_agent.role) if crew.manager_agent else "Crew Manager"
        found.members = {manager: Member(hands_off_to=roles), **found.members}
    else:
        found.order = list(dict.fromkeys(crewai_data.role(agent.role) for agent in workers))
    return found


def of_flow(flow: Any) -> TeamMap:
    conditions, name = versions.conditions(flow), type(flow).__name__
    found = TeamMap(name, name, steps=list(conditions))
    found.how_to_limit = "count the rounds in the state, and have the router leave the loop after a few"
    found.has_limit = getattr(flow, "max_method_calls", _DEFAULT_METHOD_CALLS) != _DEFAULT_METHOD_CALLS
    for method, condition in conditions.items():
        labels = (each for each in (condition.names() if condition else ()) if each not in conditions)
        found.routes |= {("", str(label)): method for label in labels}
    return found
