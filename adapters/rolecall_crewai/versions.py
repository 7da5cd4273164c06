"""What differs between versions of CrewAI, in one form. `bindings` says which version has which name."""

from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple, Self

import crewai
from crewai import tools
from crewai.utilities import agent_utils, string_utils
from packaging.version import Version

HAS_TOOL_FAILURE = find_spec("crewai.tools.tool_failure") is not None


class _TextFailure(str):
    """In place of `ToolFailure`, in a version that has none."""

    def __new__(cls, message: str) -> Self:
        return super().__new__(cls, message)


# What a tool returns to say that it failed. It takes a `message`.
Failure: Any = import_module("crewai.tools.tool_failure").ToolFailure if HAS_TOOL_FAILURE else _TextFailure


class Condition(NamedTuple):
    """What a Flow method listens for: all of its parts, or any. A part is a name, or another condition."""

    needs_all: bool
    parts: list[Any]

    @staticmethod
    def of(given: Any) -> "Condition":
        if isinstance(given, str):
            return Condition(False, [str(given)])
        if isinstance(given, dict) and "type" in given:
            given = given["type"], given.get("conditions") or given.get("methods")
        kind, parts = next(iter(given.items())) if isinstance(given, dict) else given
        return Condition(
            kind.lower() == "and", [each if isinstance(each, str) else Condition.of(each) for each in parts]
        )

    def names(self) -> Iterator[str]:
        for part in self.parts:
            yield from [part] if isinstance(part, str) else part.names()

    def holds(self, happened: set[str]) -> bool:
        found = (part in happened if isinstance(part, str) else part.holds(happened) for part in self.parts)
        return all(found) if self.needs_all else any(found)


def conditions(flow: Any) -> dict[str, Condition | None]:
    """What each method listens for. A plain start method has None."""
    if hasattr(flow, "_listener_methods"):
        given = {name: flow._start_condition(name) for name in flow._start_method_names()}
        given |= {name: condition for name, _, condition in flow._listener_methods()}
    else:
        given = dict.fromkeys(flow._start_methods) | flow._listeners
    return {name: Condition.of(condition) if condition else None for name, condition in given.items()}


def first_methods(flow: Any) -> list[str]:
    """Those that a kickoff runs. From 1.9 it holds back a start method with a condition, unless all have one."""
    starts = list(flow._start_method_names() if hasattr(flow, "_listener_methods") else flow._start_methods)
    if Version(crewai.__version__) >= Version("1.9"):
        listens = conditions(flow)
        starts = [name for name in starts if listens[name] is None] or starts
    return [str(name) for name in starts]


def is_router(flow: Any, method: str) -> bool:
    return bool(flow._is_router(method) if hasattr(flow, "_is_router") else method in flow._routers)


def has_completed(flow: Any, method: str) -> bool:
    """Since it last started. Early versions do not keep that, and neither cancel a method nor restore one as done."""
    return method in getattr(flow, "_completed_methods", ())


def finished_methods(flow: Any) -> list[tuple[str | None, Any]]:
    """Each method's name, which is None before 1.15, and its result, which is their choice if a person routed it."""
    return [
        (entry["method"], entry["human_feedback"].outcome if "human_feedback" in entry else entry["output"])
        if isinstance(entry, dict) and {"method", "output"} <= entry.keys()
        else (None, entry)
        for entry in flow._method_outputs
    ]


def offered_name(name: str) -> str:
    """The name under which a model is offered a tool."""
    return str(getattr(string_utils, "sanitize_tool_name", str.strip)(name))


def server_name(tool: Any) -> str | None:
    """The name that an MCP tool's server gave it. ReAct wraps the tool in a structured one."""
    inner = tool if isinstance(tool, tools.BaseTool) else getattr(tool, "_original_tool", None)
    return getattr(inner, "original_tool_name", None)


def result_text(tool: Any, result: Any) -> str:
    """A tool's result as the model gets it, since a resumed run must send it the same."""
    format_output = getattr(agent_utils, "format_native_tool_output_for_agent", None)
    return str(format_output(tool, result) if format_output else result)
