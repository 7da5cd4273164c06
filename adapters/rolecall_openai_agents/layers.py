"""What lies behind a tool or a handoff. The SDK keeps that in closures, whose names are alike in all its versions."""

from functools import partial
from types import FunctionType
from typing import Any

from rolecall._internal import kit

_LIBRARIES = "agents.", "rolecall_openai_agents."
_WRAPPED = {"watched", "_on_invoke_tool_impl", "_prepare_arguments", "the_func", "invoke_func_impl"}


def enclosed(invoke: Any) -> dict[str, Any]:
    """The variables of one of the SDK's own functions, and of those that it wraps. The app's functions have none."""
    invoke = getattr(invoke, "_invoke_tool_impl", invoke)
    if isinstance(invoke, partial) and str(getattr(invoke.func, "__module__", "")).startswith(_LIBRARIES):
        first = next(iter(invoke.args), None)
        return {"server": first} if invoke.func.__name__ == "invoke_mcp_tool" else enclosed(first)
    if not (isinstance(invoke, FunctionType) and invoke.__globals__.get("__name__", "").startswith(_LIBRARIES)):
        return {}
    found = kit.closure_of(invoke)
    for name in _WRAPPED & found.keys():
        found = found if found[name] is invoke else enclosed(found[name]) | found
    return found


def behind_middleware(tool: Any) -> Any:
    """An app may put a function of its own in the place of `on_invoke_tool`, which calls the SDK's."""
    layers = [object.__getattribute__(tool, "on_invoke_tool")]
    for layer in layers:
        if getattr(enclosed(layer).get("schema"), "name", None) == tool.name:
            return layer
        if isinstance(layer, FunctionType):
            layers += (each for each in kit.closure_of(layer).values() if callable(each) and each not in layers)
    return layers[0]


def function_of(tool: Any) -> Any:
    return enclosed(behind_middleware(tool)).get("the_func", tool.on_invoke_tool)


def agent_of(tool: Any) -> Any:
    """None unless `Agent.as_tool` made it."""
    return getattr(tool, "_agent_instance", None) or enclosed(getattr(tool, "on_invoke_tool", None)).get("self")
