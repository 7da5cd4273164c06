"""What an app has declared of a workflow, or of an agent that runs alone."""

from types import FunctionType, MethodType
from typing import Any

from agent_framework import AgentExecutor, FanInEdgeGroup, tool

from rolecall._internal import kit
from rolecall._internal.kit import Member, TeamMap, as_text

_DEFAULT_ITERATIONS = 100


def is_built_in(code: Any) -> bool:
    package = str(getattr(code, "__module__", "")).partition(".")[0]
    return package in ("agent_framework", "agent_framework_orchestrations", "agent_framework_declarative")


def is_own(executor: Any) -> bool:
    return not is_built_in(getattr(executor, "_original_func", None) or type(executor))


def name_of(workflow: Any) -> str:
    is_named = workflow.name and not workflow.name.startswith("WorkflowBuilder-")
    return as_text(workflow.name if is_named else "workflow")


def of_workflow(workflow: Any) -> TeamMap:
    executors = getattr(workflow, "executors", {})  # a functional workflow declares none
    found = TeamMap(name_of(workflow), "Builder", steps=list(executors))
    found.entries = [workflow.start_executor_id] if executors else []
    found.how_to_limit = "count the rounds and leave the loop after a few, or give the builder a limit of its own"
    found.has_limit = getattr(workflow, "max_iterations", _DEFAULT_ITERATIONS) != _DEFAULT_ITERATIONS
    for executor in executors.values():
        manager = getattr(executor, "_manager", None)
        limits = getattr(executor, "_max_rounds", None), getattr(manager, "max_round_count", None)
        found.has_limit |= any(limits)
        found.is_conversation |= hasattr(executor, "_participant_registry") or hasattr(executor, "_handoff_targets")
        if isinstance(executor, AgentExecutor):
            tools = _tools(executor.agent)
            member = found.members[as_text(executor.agent.name or executor.id)] = _member(executor.agent, tools)
            member.hands_off_to = sorted(getattr(executor, "_handoff_targets", ()))
            found.agent_tools += kit.team_tool_names(tools)
        elif not is_own(executor):
            found.unseen_steps.append(executor.id)
    for group in getattr(workflow, "edge_groups", ()):
        chooses = getattr(group, "selection_func", None) is not None
        for edge in group.edges:
            if edge.source_id in executors and edge.target_id in executors:
                edges = found.joins if isinstance(group, FanInEdgeGroup) else found.edges
                edges.append((edge.source_id, edge.target_id))
            if edge.target_id in executors and (chooses or edge.has_condition) and not found.is_conversation:
                found.routes[edge.source_id, edge.target_id] = edge.target_id
    return found


def of_agent(agent: Any, name: str, more_tools: Any) -> TeamMap:
    """`more_tools` are those of this one run."""
    tools = _tools(agent, more_tools)
    limits = getattr(getattr(agent, "client", None), "function_invocation_configuration", None) or {}
    most_rounds = min(filter(None, (limits.get("max_iterations"), limits.get("max_function_calls"))), default=None)
    how = "lower max_iterations in the client's function_invocation_configuration"
    found = kit.lone_agent_map(agent, name, _member(agent, tools), most_rounds, how)
    found.agent_tools = kit.team_tool_names(tools)
    return found


def _options(agent: Any) -> Any:
    return getattr(agent, "default_options", None) or {}


def _tools(agent: Any, more: Any = None) -> dict[str, Any]:
    given = [*(_options(agent).get("tools") or ()), *(more if isinstance(more, list | tuple) else [more])]
    tools = [tool(each) if isinstance(each, FunctionType | MethodType) else each for each in given]
    return {
        each.name: each for each in tools if hasattr(each, "parameters") and not each.name.startswith("handoff_to_")
    }


def _member(agent: Any, tools: dict[str, Any]) -> Member:
    schemas = {name: each.parameters() for name, each in tools.items()}
    return Member(instructions=_options(agent).get("instructions") or "", tools=schemas)
