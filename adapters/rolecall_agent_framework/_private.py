"""Every private name of Agent Framework's that the adapter depends on. One that is gone fails at install."""

from types import ModuleType
from typing import Any

from agent_framework import AgentExecutor, Workflow, _tools

RUN_WORKFLOW = Workflow, "_run_core"
RUN_AGENT = [(AgentExecutor, "_run_agent"), (AgentExecutor, "_run_agent_streaming")]
INVOKE_TOOL = _tools, "_auto_invoke_function"
FORCE_ANSWER = _tools, "_ensure_function_invocation_limit_fallback_response"


def round_limit(orchestrations: ModuleType) -> tuple[type, str]:
    return orchestrations.BaseGroupChatOrchestrator, "_check_round_limit"


def magentic_limits(orchestrations: ModuleType) -> tuple[type, str]:
    return orchestrations.MagenticOrchestrator, "_check_within_limits_or_complete"


def magentic_end(orchestrations: ModuleType) -> tuple[type, str]:
    return orchestrations.MagenticOrchestrator, "_yield_completion"


def ledger(orchestrator: Any) -> Any:
    return orchestrator._progress_ledger


def choosers(orchestrations: ModuleType) -> list[tuple[type, str]]:
    """Where an orchestrator asks its own agent."""
    return [
        (orchestrations.AgentBasedGroupChatOrchestrator, "_invoke_agent"),
        (orchestrations.StandardMagenticManager, "_complete"),
    ]


def members(orchestrator: Any) -> list[str]:
    registry = getattr(orchestrator, "_participant_registry", None)
    return list(registry.participants) if registry else []


def accepts(tool: Any, call: Any) -> bool:
    """A canned result must not hide arguments that the real tool refuses."""
    prepare = tool._prepare_arguments
    try:
        prepare(dict(call.parse_arguments() or {}))
    except Exception:
        return False
    return True
