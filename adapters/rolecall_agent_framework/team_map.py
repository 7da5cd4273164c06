"""What an app has declared of a workflow."""

from typing import Any

from agent_framework import AgentExecutor

from rolecall._internal.kit import Member, TeamMap, as_text

_DEFAULT_ITERATIONS = 100


def is_built_in(code: Any) -> bool:
    package = str(getattr(code, "__module__", "")).partition(".")[0]
    return package in ("agent_framework", "agent_framework_orchestrations", "agent_framework_declarative")


def is_own(executor: Any) -> bool:
    return not is_built_in(getattr(executor, "_original_func", None) or type(executor))


def read(workflow: Any, name: str) -> TeamMap:
    executors = getattr(workflow, "executors", {})  # a functional workflow declares none
    found = TeamMap(name, "Builder", steps=list(executors))
    found.how_to_limit = "count the rounds and leave the loop after a few, or give the builder a limit of its own"
    found.has_limit = getattr(workflow, "max_iterations", _DEFAULT_ITERATIONS) != _DEFAULT_ITERATIONS
    for executor in executors.values():
        manager = getattr(executor, "_manager", None)
        limits = getattr(executor, "_max_rounds", None), getattr(manager, "max_round_count", None)
        found.has_limit |= any(limits)
        found.is_conversation |= hasattr(executor, "_participant_registry") or hasattr(executor, "_handoff_targets")
        if isinstance(executor, AgentExecutor):
            found.members[as_text(executor.agent.name or executor.id)] = _member(executor)
        elif not is_own(executor):
            found.unseen_steps.append(executor.id)
    for group in getattr(workflow, "edge_groups", ()):
        chooses = getattr(group, "selection_func", None) is not None
        for edge in group.edges:
            if edge.target_id in executors and (chooses or edge.has_condition) and not found.is_conversation:
                found.routes[edge.source_id, edge.target_id] = edge.target_id
    return found


def _member(executor: Any) -> Member:
    options = getattr(executor.agent, "default_options", None) or {}
    tools = (tool for tool in options.get("tools") or () if hasattr(tool, "parameters"))
    return Member(
        instructions=options.get("instructions") or "",
        tools={tool.name: tool.parameters() for tool in tools if not tool.name.startswith("handoff_to_")},
        hands_off_to=sorted(getattr(executor, "_handoff_targets", ())),
    )
