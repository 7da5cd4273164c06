"""Every private name of AutoGen's that the adapter depends on, and the check that they are all there."""

import inspect
import sys
from collections.abc import Iterator
from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.base import AndTerminationCondition, OrTerminationCondition
from autogen_agentchat.conditions import HandoffTermination, TextMentionTermination
from autogen_agentchat.teams import BaseGroupChat, GraphFlow
from autogen_agentchat.teams._group_chat._base_group_chat_manager import BaseGroupChatManager as Manager
from autogen_agentchat.teams._group_chat._magentic_one._magentic_one_orchestrator import (
    MagenticOneOrchestrator as Orchestrator,
)
from autogen_agentchat.teams._group_chat._selector_group_chat import SelectorGroupChatManager as Selector
from autogen_agentchat.teams._group_chat._sequential_routed_agent import SequentialRoutedAgent as Member
from autogen_agentchat.tools._task_runner_tool import TaskRunnerTool as AgentAsTool
from autogen_core.tools import StaticWorkbench

__all__ = ["AgentAsTool", "Manager", "Member", "Orchestrator", "Selector"]

EXECUTE_TOOL = AssistantAgent, "_execute_tool_call"
FIND_HANDOFF = AssistantAgent, "_check_and_handle_handoff"
SIGNAL_STOP = Manager, "_signal_termination"

_ATTRIBUTES: dict[type, tuple[str, ...]] = {
    BaseGroupChat: ("_team_id", "_participants", "_termination_condition"),
    GraphFlow: ("_graph",),
    AssistantAgent: ("_handoffs",),
    OrTerminationCondition: ("_conditions",),
    AndTerminationCondition: ("_conditions",),
    HandoffTermination: ("_target",),
    TextMentionTermination: ("_sources", "_termination_text"),
    StaticWorkbench: ("_tools",),
}


def check() -> None:
    """Raises AttributeError for the first name that is gone."""
    for owner, names in _ATTRIBUTES.items():
        for name in names:
            if name not in inspect.unwrap(vars(owner)["__init__"]).__code__.co_names:
                raise AttributeError(f"{owner.__name__}.{name}")


def team_id(team: Any) -> str:
    return str(team._team_id)


def participants(team: Any) -> list[Any]:
    return list(team._participants)


def edges(team: Any, node: str) -> list[Any]:
    return list(team._graph.nodes[node].edges) if node in team._graph.nodes else []


def handoff_tools(agent: Any) -> dict[str, str]:
    """target -> the name of the tool that hands off to it"""
    return {handoff.target: name for name, handoff in getattr(agent, "_handoffs", {}).items()}


def _conditions(condition: Any) -> Iterator[Any]:
    yield condition
    for inner in getattr(condition, "_conditions", ()):
        yield from _conditions(inner)


def pause_targets(team: Any) -> set[str]:
    """The handoff targets at which the team stops."""
    return {each._target for each in _conditions(team._termination_condition) if isinstance(each, HandoffTermination)}


def may_say_stop_word(team: Any, source: str, stop_reason: str) -> bool:
    """False if the stop word that fired counts only from other sources."""
    conditions = [each for each in _conditions(team._termination_condition) if isinstance(each, TextMentionTermination)]
    fired = [each for each in conditions if f"'{each._termination_text}'" in stop_reason]
    return not fired or any(each._sources is None or source in each._sources for each in fired)


def static_tool(workbench: Any, name: str) -> Any:
    tools = workbench._tools if isinstance(workbench, StaticWorkbench) else ()
    return next((tool for tool in tools if tool.name == name), None)


def resolve_model(model: str) -> str:
    """The dated name that AutoGen expects OpenAI to answer with."""
    table = getattr(sys.modules.get("autogen_ext.models.openai._model_info"), "_MODEL_POINTERS", {})
    return str(table.get(model, model))
