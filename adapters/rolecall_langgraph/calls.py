"""The calls that models ask for: which are handoffs, and what became of those that no tool ran."""

from collections.abc import Iterable
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage

from rolecall._internal.readers.build import destination, handoff
from rolecall._internal.runtime.scope import Scope
from rolecall._internal.values import as_text, plain
from rolecall.run import Step, ToolCall, ToolResult
from rolecall_langgraph.state import Asked, Shared


def open_requests(scope: Scope, tool: str) -> list[Asked]:
    return [each for each in list(scope.notes["shared"].asked.values()) if each.open and each.tool == tool]


def claim(scope: Scope, tool: str, arguments: Any, call_id: str | None) -> Asked | None:
    """The request that a tool is about to carry out. A node that runs it by hand often passes on no id."""
    shared: Shared = scope.notes["shared"]
    with scope.lock:
        alike = sorted(open_requests(scope, tool), key=lambda each: (each.arguments != arguments, not each.posted))
        if asked := shared.asked.get(call_id) if call_id else next(iter(alike), None):
            asked.open = False
    return asked


def note_requests(scope: Scope, messages: Iterable[BaseMessage]) -> None:
    """Of messages that a node writes to the state."""
    asked = scope.notes["shared"].asked
    for message in messages:
        calls = getattr(message, "tool_calls", ())
        for call in calls:
            asked.setdefault(call["id"], Asked(scope.role, call["name"], call["args"])).posted = True
        if calls and getattr(message, "invalid_tool_calls", None):  # the good calls run, and this one is dropped
            scope.record(Step(name=scope.role, fault="unparsed"))


def note_answers(scope: Scope, messages: Iterable[BaseMessage]) -> None:
    """A plain function shows only by the tool message that holds its result, so it is recorded after it ran."""
    shared: Shared = scope.notes["shared"]
    for message in (each for each in messages if isinstance(each, ToolMessage)):
        with scope.lock:
            asked = shared.asked.get(message.tool_call_id)
            if asked is None or not asked.open:
                continue
            asked.open = False
        # A real tool that has not run was refused, and `create_agent` answers a call that is structured output.
        if asked.tool in shared.tools or scope.notes["prebuilt"]:
            continue
        if (target := destination(asked.tool)) and target in shared.names:
            scope.record(handoff(asked.role, target))
            continue
        call: Any = {"role": asked.role, "tool": plain(asked.tool), "call_id": message.tool_call_id}
        content = as_text(message.content)
        failed = message.status == "error" or content.lstrip().lower().startswith("error")  # apps seldom set it
        scope.record(ToolCall(**call, arguments=plain(asked.arguments)))
        scope.record(ToolResult(**call, status="error" if failed else "ok", content=content))


def note_unanswered(scope: Scope) -> None:
    """At the end of the outermost graph. A call of something that is no tool is a way to get structured output."""
    shared: Shared = scope.notes["shared"]
    for asked in list(shared.asked.values()):
        if asked.open and asked.posted and asked.tool in shared.tools:
            asked.open = False
            scope.record(Step(name=asked.role, branch=asked.tool, fault="unrouted"))
