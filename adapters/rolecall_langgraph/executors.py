"""LangChain's `AgentExecutor` in a node. From LangChain 1 it is in `langchain_classic`."""

from dataclasses import dataclass
from typing import Any

from rolecall._internal.kit import Original, Scope
from rolecall.run import Step
from rolecall_langgraph.state import Graph


@dataclass(frozen=True)
class Action:
    """What an executor's model has asked for, by a tool call or in ReAct text."""

    tool: str
    arguments: Any


async def act(scope: Scope, original: Original, *args: Any, **kwargs: Any) -> Any:
    if scope.context(Graph) is None:
        return await original()
    action = kwargs.get("agent_action") or original.args[2]
    return await original(scope.child(Action(action.tool, action.tool_input), in_tool=None))


async def check_limits(scope: Scope, original: Original, *args: Any, **kwargs: Any) -> Any:
    """Out of iterations or time, it returns a stock sentence as if that were the answer."""
    goes_on = await original()
    if not goes_on and scope.context(Graph) is not None:
        scope.record(Step(name=scope.role, fault="max_iter"))
    return goes_on


def is_its_own(tool: Any) -> bool:
    """By these it tells its model that a reply did not parse, or that there is no such tool."""
    kind = type(tool)
    return kind.__name__ in ("ExceptionTool", "InvalidTool") and kind.__module__.startswith("langchain")
