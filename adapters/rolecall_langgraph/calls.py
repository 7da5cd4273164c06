"""The calls that models ask for, and what became of those that no tool ran."""

import threading
from collections.abc import Iterable
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage

from rolecall._internal import kit
from rolecall._internal.kit import Scope
from rolecall.run import Step, ToolCall, ToolResult
from rolecall_langgraph.state import Graph, Node, RequestedCall

# A thread may be resumed in another capture than the one in which its model asked.
_recent_askers: dict[tuple[str | None, str], str] = {}
_MOST_ASKERS = 2000
_lock = threading.Lock()


def open_requests(graph: Graph, tool: str) -> list[RequestedCall]:
    return [each for each in list(graph.shared.asked.values()) if each.open and each.tool == tool]


def claim(scope: Scope, graph: Graph, tool: str, arguments: Any, call_id: str | None) -> RequestedCall | None:
    """The request that a tool is about to carry out. A node that runs it by hand often passes on no id."""
    with scope.lock:
        alike = sorted(open_requests(graph, tool), key=lambda each: (each.arguments != arguments, not each.posted))
        if asked := graph.shared.asked.get(call_id) if call_id else next(iter(alike), None):
            asked.open = False
    role = None if asked else _recent_askers.get((call_id, tool))
    return RequestedCall(role, tool, arguments, open=False) if role else asked


def note_requests(scope: Scope, graph: Graph, messages: Iterable[BaseMessage]) -> None:
    """Of messages that a node writes to the state."""
    for message in messages:
        calls = getattr(message, "tool_calls", ())
        for call in calls:
            asked = graph.shared.asked.setdefault(call["id"], RequestedCall(scope.role, call["name"], call["args"]))
            asked.posted, asked.message = True, message
            with _lock:
                _recent_askers[call["id"], call["name"]] = asked.role
                if len(_recent_askers) > _MOST_ASKERS:
                    del _recent_askers[next(iter(_recent_askers))]
        if calls and getattr(message, "invalid_tool_calls", None):  # the good calls run, and this one is dropped
            scope.record(Step(name=scope.role, fault="unparsed"))


def note_answers(scope: Scope, graph: Graph, messages: Iterable[BaseMessage]) -> None:
    """A plain function shows only by the tool message that holds its result, so it is recorded after it ran."""
    shared, node = graph.shared, scope.context(Node)
    for message in (each for each in messages if isinstance(each, ToolMessage)):
        with scope.lock:
            asked = shared.asked.get(message.tool_call_id)
            if asked is None or not asked.open:
                continue
            asked.open = False
        content, call_id = kit.as_text(message.content), message.tool_call_id
        if asked.tool in shared.tools:  # a real tool that has not run: middleware or a person has turned it down
            own_name = next((own for own, offered in shared.offered_names.items() if offered == asked.tool), None)
            asker = scope.child(caller=kit.Caller(asked.role))
            kit.ToolSpan(asker, asked.tool, asked.arguments, call_id, server_name=own_name).deny(content)
        elif (target := kit.destination(asked.tool)) and target in shared.names:
            scope.record(kit.handoff(asked.role, target))
        elif not (node and node.is_prebuilt):  # `create_agent` answers a call that is structured output
            call: Any = {"role": asked.role, "tool": kit.plain(asked.tool), "call_id": call_id}
            failed = message.status == "error" or kit.reports_error(content)  # apps seldom set the status
            scope.record(ToolCall(**call, arguments=kit.plain(asked.arguments)))
            scope.record(ToolResult(**call, status="error" if failed else "ok", content=content))


def note_rewritten(graph: Graph, messages: Iterable[BaseMessage]) -> None:
    """A person may take a call out of its message while the graph waits."""
    calls = {
        message.id: [call["id"] for call in getattr(message, "tool_calls", ())] for message in messages if message.id
    }
    for call_id, asked in list(graph.shared.asked.items()):
        if asked.message is not None and call_id not in calls.get(asked.message.id or "", [call_id]):
            asked.open = False


def note_unanswered(scope: Scope, graph: Graph, asked_around: set[str]) -> None:
    """At the end of an outermost graph. A call of something that is no tool is a way to get structured output."""
    for call_id, asked in list(graph.shared.asked.items()):
        if call_id not in asked_around and asked.open and asked.posted and asked.tool in graph.shared.tools:
            asked.open = False
            scope.record(Step(name=asked.role, branch=asked.tool, fault="unrouted"))
