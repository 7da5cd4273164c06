"""Every private name of CrewAI's that the adapter depends on. A hook that is gone fails when it is installed.

CrewAI's public hooks do not do: handlers on its event bus run out of order, tool hooks cannot supply a result and
let the tool run if they fail, and neither reaches a thread that the app starts.
"""

from typing import Any

from crewai import Agent, Task, lite_agent
from crewai.agents import agent_executor, step_executor
from crewai.agents.agent_executor import AgentExecutor
from crewai.agents.cache.cache_handler import CacheHandler
from crewai.agents.planner_observer import PlannerObserver
from crewai.core.providers import human_input
from crewai.flow.runtime import Flow, _condition_satisfied, _iter_condition_events
from crewai.llms.base_llm import BaseLLM
from crewai.memory import encoding_flow, recall_flow, unified_memory
from crewai.memory.encoding_flow import EncodingFlow
from crewai.memory.recall_flow import RecallFlow
from crewai.tasks.llm_guardrail import LLMGuardrail
from crewai.tools.agent_tools.base_agent_tools import BaseAgentTool
from crewai.utilities.agent_utils import extract_tool_call_info
from crewai.utilities.agent_utils import format_native_tool_output_for_agent as tool_output
from crewai.utilities.planning_handler import CrewPlanner
from crewai.utilities.reasoning_handler import AgentReasoning
from crewai.utilities.string_utils import sanitize_tool_name

__all__ = ["CacheHandler", "Flow", "extract_tool_call_info", "sanitize_tool_name", "tool_output"]

OWN_FLOWS = AgentExecutor, EncodingFlow, RecallFlow
OWN_AGENTS = [
    (LLMGuardrail, "_validate_output"),
    (CrewPlanner, "_handle_crew_planning"),
    (AgentReasoning, "handle_agent_reasoning"),
    (PlannerObserver, "observe"),
]
KICKOFF_ATTEMPTS = [(Agent, "_execute_and_build_output"), (Agent, "_execute_and_build_output_async")]

MEMORY_CALLS = [
    (Agent, "_get_knowledge_search_query"),
    (unified_memory, "extract_memories_from_content"),
    (recall_flow, "analyze_query"),
    (encoding_flow, "analyze_for_save"),
    (encoding_flow, "analyze_for_consolidation"),
]

RUN_METHOD = Flow, "_execute_method"
SETTLE_FEEDBACK = Flow, "_finalize_human_feedback"
RUN_TASK = Task, "_execute_core"
RUN_TASK_ASYNC = Task, "_aexecute_core"
DELEGATE = BaseAgentTool, "_execute"
REVIEWS = [(AgentExecutor, "_handle_human_feedback"), (AgentExecutor, "_ahandle_human_feedback")]
READ_LINE = human_input, "_async_readline"
FORCE_ANSWER = [(module, "handle_max_iterations_exceeded") for module in (agent_executor, lite_agent)]
NATIVE_CALL = AgentExecutor, "_execute_single_native_tool_call"
PLANNED_CALL = step_executor, "execute_single_native_tool_call"
REACT_CALLS = [(module, "execute_tool_and_check_finality") for module in (agent_executor, step_executor, lite_agent)]
DIRECT_CALL = BaseLLM, "_handle_tool_execution"


def check() -> None:
    """Raises AttributeError for the first name that is gone."""
    for name in ("_listener_methods", "_start_method_names", "_start_condition", "_is_router"):
        getattr(Flow, name)
    if "_method_outputs" not in Flow.__private_attributes__:
        raise AttributeError("Flow._method_outputs")
    if "_available_functions" not in AgentExecutor._setup_native_tools.__code__.co_names:
        raise AttributeError("AgentExecutor._available_functions")


def functions(executor: Any) -> dict[str, Any]:
    """The executor's own table of tool name -> function."""
    return getattr(executor, "_available_functions", {})


def is_router(flow: Any, method: str) -> bool:
    return bool(flow._is_router(method))


def _conditions(flow: Any) -> dict[str, Any]:
    starts = {name: flow._start_condition(name) for name in flow._start_method_names()}
    return starts | {name: condition for name, _, condition in flow._listener_methods()}


def is_heard(flow: Any, label: str) -> bool:
    """Whether any method listens for a router's label."""
    return any(label in _iter_condition_events(each) for each in _conditions(flow).values() if each)


def is_due(flow: Any, done: set[str], labels: set[str]) -> bool:
    """Whether some method should have run after these, and has not."""
    waiting = [condition for name, condition in _conditions(flow).items() if name not in done]
    return any(condition is None or _condition_satisfied(condition, done | labels) for condition in waiting)


def finished_methods(flow: Any) -> list[tuple[str, Any]]:
    """Each method's name and result. A method that a person routed has their choice as its result."""
    return [
        (entry["method"], entry["human_feedback"].outcome if "human_feedback" in entry else entry["output"])
        for entry in flow._method_outputs
    ]
