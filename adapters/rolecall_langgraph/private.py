"""Every private name of LangGraph's that the adapter depends on. A hook that is gone fails when it is installed."""

from dataclasses import replace
from typing import Any

from langgraph._internal._config import recast_checkpoint_ns
from langgraph.pregel import _runner
from langgraph.pregel._loop import AsyncPregelLoop, PregelLoop, SyncPregelLoop

RUN_NODE = [(_runner, "run_with_retry"), (_runner, "arun_with_retry")]
READ_CACHE = [(SyncPregelLoop, "match_cached_writes"), (AsyncPregelLoop, "amatch_cached_writes")]
END_LOOP = PregelLoop, "_suppress_interrupt"
EXECUTE_TOOL, EXECUTE_TOOL_ASYNC = "_execute_tool_sync", "_execute_tool_async"
RESULTS = "__return__", "__end__"  # the channels of what a task and an entrypoint return
REVIEW_MODULE, DECIDE = "langchain.agents.middleware.human_in_the_loop", "_process_decision"
AGENT_MODULE = "langchain.agents.factory"
FORMAT_PARSER, FORMAT_ERROR = "ProviderStrategyBinding", "_handle_structured_output_error"


def is_task(task: Any) -> bool:
    """Whether it is a call of a `@task`, and no node."""
    return task.path[-1] is True


def is_prebuilt(node: Any) -> bool:
    """Whether it is the node in which `create_agent` asks its model."""
    code = getattr(getattr(node, "bound", None), "func", None)
    return getattr(code, "__module__", None) == AGENT_MODULE


def is_apps_own(node: Any) -> bool:
    """Whether the app wrote it, and not the libraries that build agents."""
    bound = getattr(node, "bound", None)
    code = getattr(bound, "func", None) or getattr(bound, "afunc", None)
    return not str(getattr(code, "__module__", "")).startswith(("langgraph.prebuilt", "langchain.agents"))


def writes(command: Any) -> list[tuple[str, Any]]:
    return list(command._update_as_tuples())


def without_task_ids(command: Any) -> Any:
    """One on its way to a parent graph names that graph by ids, which are new on every run."""
    return replace(command, graph=recast_checkpoint_ns(command.graph))


def choose_branch() -> tuple[type, str]:
    """Imported late: `langgraph.graph` may be the very import that is loading the adapter."""
    from langgraph.graph._branch import BranchSpec

    return BranchSpec, "_finish"


def model_arguments(tool: Any, given: Any) -> Any:
    """A call's arguments, without the state that LangGraph injects."""
    return tool._filter_injected_args(given) if isinstance(given, dict) else given
