"""What an app has declared of an agent. There is no team around it."""

import inspect
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.toolsets import FunctionToolset

from rolecall._internal import kit
from rolecall_pydantic_ai.names import instructions_of, role_of


def of_agent(agent: Any, toolsets: Iterable[Any] | None = None, usage_limits: Any = None) -> kit.TeamMap:
    """`toolsets` and `usage_limits` are those of one run."""
    leaves: list[Any] = []
    for toolset in (*agent.toolsets, *(toolsets or ())):
        toolset.apply(leaves.append)
    tools = {name: tool for each in leaves if isinstance(each, FunctionToolset) for name, tool in each.tools.items()}
    schemas = {name: tool.function_schema.json_schema for name, tool in tools.items()}
    limits = usage_limits or UsageLimits()
    most_rounds = min(filter(None, (limits.request_limit, limits.tool_calls_limit)), default=None)
    member = kit.Member(instructions=instructions_of(agent), tools=schemas)
    how = "keep a request_limit, and pass `usage` on"
    found = kit.lone_agent_map(agent, role_of(agent), member, most_rounds, how)
    found.agent_tools = kit.team_tool_names(tools)
    targets = [to for each in output_functions(agent._output_toolset).values() for to in handoff_targets(each)]
    found.members[found.name].hands_off_to = targets
    found.members |= {target: kit.Member() for target in targets if target != found.name}
    found.is_conversation = bool(targets)
    found.has_limit &= not targets  # an agent that takes over counts its requests afresh
    return found


def output_functions(toolset: Any) -> dict[str, Any]:
    """By the names under which the model is offered them."""
    processors = getattr(toolset, "processors", {})
    return {name: each._function_schema.function for name, each in processors.items() if each._function_schema}


def name_of(function: Any) -> str:
    return str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))


def handoff_targets(function: Any) -> list[str]:
    """The roles of the agents that an output function names, as variables or as attributes of those."""
    with suppress(TypeError, ValueError):  # it is no plain function, or one of its variables is not set yet
        function = inspect.unwrap(function)
        used, attributes = inspect.getclosurevars(function), function.__code__.co_names
        things = [*used.nonlocals.values(), *used.globals.values(), getattr(function, "__self__", None)]
        things += [inspect.getattr_static(thing, name, None) for thing in things for name in attributes]
        return list(dict.fromkeys(role_of(thing) for thing in things if isinstance(thing, Agent)))
    return []
