"""Every private name of Agent Framework's that the adapter depends on. One that is gone fails at install."""

from typing import Any

from agent_framework import AgentExecutor, FunctionalWorkflow, Workflow, _tools

RUN_WORKFLOW = [(Workflow, "_run_core"), (FunctionalWorkflow, "_run_core")]
RUN_AGENT = [(AgentExecutor, "_run_agent"), (AgentExecutor, "_run_agent_streaming")]
INVOKE_TOOL = _tools, "_auto_invoke_function"
FORCE_ANSWER = _tools, "_ensure_function_invocation_limit_fallback_response"

# In the package of the orchestrations: a class, and its method.
ROUND_LIMIT = "BaseGroupChatOrchestrator", "_check_round_limit"
CHAT_CHOICE = "AgentBasedGroupChatOrchestrator", "_invoke_agent"
CHAT_END = "AgentBasedGroupChatOrchestrator", "_check_agent_terminate_and_yield"
MAGENTIC_LIMITS = "MagenticOrchestrator", "_check_within_limits_or_complete"
MAGENTIC_CHOICE = "StandardMagenticManager", "_complete"
MAGENTIC_END = "MagenticOrchestrator", "_yield_completion"


def is_built_in(executor: Any) -> bool:
    code = getattr(executor, "_original_func", None) or type(executor)
    return str(code.__module__).startswith("agent_framework")


def chair(orchestrator: Any) -> str:
    return str(orchestrator._agent.name or "orchestrator")


def ledger(orchestrator: Any) -> Any:
    return orchestrator._progress_ledger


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
