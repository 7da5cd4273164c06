"""The calls that models ask for, and what became of those that no `ToolNode` ran."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage

from rolecall._internal import kit
from rolecall._internal.kit import Offer, Scope
from rolecall.run import Step, ToolCall, ToolResult
from rolecall_langgraph.state import Graph, Node, RequestedCall, ToolNodeCalls

# A thread may be resumed in another capture than the one in which its model asked.
_recent_askers: dict[tuple[str | None, str], str] = {}
_MOST_ASKERS = 2000
_lock = threading.Lock()


def is_the_graphs(graph: Graph, node: Node, tool: str, offer: Offer) -> bool:
    """Whether a call is a handoff, a `ToolNode`'s, or the structured output of `create_agent`."""
    if _destination(graph, tool) or (node.is_prebuilt and offer.forced):
        return True
    if not (node.prompts and graph.tools):  # a `ToolNode` gets the replies of LangChain's models
        return False
    # It also answers the call of a tool that nobody has.
    return tool in graph.tools or all(each in graph.tools or _destination(graph, each) for each in offer.tools)


def _destination(graph: Graph, tool: str) -> str | None:
    return target if (target := kit.destination(tool)) in graph.shared.names else None


def _request(scope: Scope, graph: Graph, call: Any) -> RequestedCall:
    is_for_tool_node = call["name"] in graph.tools and not scope.in_tool
    return RequestedCall(scope.role, call["name"], call["args"], is_for_tool_node=is_for_tool_node)


def _as_call(call_id: str, asked: RequestedCall) -> kit.Call:
    return kit.Call(asked.tool, kit.plain(asked.arguments), call_id or "")


def for_tool_nodes(scope: Scope) -> kit.TeamCalls:
    waiting = scope.memory(ToolNodeCalls)
    return kit.TeamCalls(lambda: list(waiting.values()))


def _expect_function(scope: Scope, graph: Graph, call_id: str, asked: RequestedCall) -> None:
    tool = graph.tools[asked.tool]
    behind = (getattr(tool, name, None) for name in ("func", "coroutine", "_run", "_arun"))
    call = kit.team_call(scope, _as_call(call_id, asked), behind, lambda: {"properties": tool.args})
    scope.memory(ToolNodeCalls)[call_id] = call


def _has_run_as_function(scope: Scope, call_id: str) -> bool:
    """Its function is no longer expected after this."""
    call = scope.memory(ToolNodeCalls).pop(call_id, None)
    return call is not None and call.executed_in is not None


def note_asked(scope: Scope, graph: Graph, calls: Iterable[Any], unseen_offer: Offer | None = None) -> None:
    """With `unseen_offer`, the reply to it was not on the wire, so the runtime has yet to learn of its calls."""
    asked = {call["id"]: _request(scope, graph, call) for call in calls}
    graph.shared.asked.update(asked)
    for call_id, each in asked.items():
        if each.is_for_tool_node:
            _expect_function(scope, graph, call_id, each)
    others = [_as_call(call_id, each) for call_id, each in asked.items() if not each.is_for_tool_node]
    if unseen_offer and not kit.expect_calls(scope, others, unseen_offer):
        scope.raise_if_halted()


def note_unknown(scope: Scope, graph: Graph, calls: Iterable[Any], offer: Offer) -> None:
    """A call of a tool that nobody has is left to a `ToolNode`, which in its first version answers it past our hook."""
    for call in calls:
        if call["name"] not in (*offer.tools, *graph.tools) and scope.team_runs(call["name"], offer):
            graph.shared.asked[call["id"]].is_unknown = True


def note_left_over(scope: Scope, graph: Graph, messages: Sequence[BaseMessage]) -> None:
    """As a node starts. A thread may go on with calls that a model asked for before this Run."""
    if not messages:
        return
    for call in getattr(messages[-1], "tool_calls", ()):
        with scope.lock:  # nodes may start side by side
            if call["id"] in graph.shared.asked or call["id"] in scope.memory(ToolNodeCalls):
                continue
            asker = scope.child(caller=kit.Caller(_recent_askers.get((call["id"], call["name"]), scope.role)))
            if call["name"] not in graph.tools:
                note_asked(asker, graph, [call], Offer())
            elif not scope.in_tool:
                _expect_function(asker, graph, call["id"], _request(asker, graph, call))


def claim(scope: Scope, graph: Graph, tool: str, arguments: Any, call_id: str | None) -> RequestedCall | None:
    """The request that a tool is about to carry out. A node that runs it by hand often passes on no id."""
    with scope.lock:
        alike = [each for each in list(graph.shared.asked.values()) if each.open and each.tool == tool]
        alike.sort(key=lambda each: (each.arguments != arguments, not each.posted))
        if asked := graph.shared.asked.get(call_id) if call_id else next(iter(alike), None):
            asked.open = False
        waiting = scope.memory(ToolNodeCalls)
        same = (key for key, each in waiting.items() if each.tool == tool and graph.shared.asked.get(key) is asked)
        left_over = waiting.pop(call_id or next(same, ""), None)
    role = None if asked else _recent_askers.get((call_id, tool))
    if left_over and not (asked or call_id):
        role = left_over.scope.role
    return RequestedCall(role, tool, arguments, open=False) if role else asked


def note_requests(scope: Scope, graph: Graph, messages: Iterable[BaseMessage]) -> None:
    """Of messages that a node writes to the state."""
    for message in messages:
        calls = getattr(message, "tool_calls", ())
        for call in calls:
            if call["id"] not in graph.shared.asked:  # the node has it from a bare SDK, or has made it up
                note_asked(scope, graph, [call], None if scope.caller.answered else Offer())
            asked = graph.shared.asked[call["id"]]
            asked.posted, asked.message = True, message
            with _lock:
                _recent_askers[call["id"], call["name"]] = asked.role
                if len(_recent_askers) > _MOST_ASKERS:
                    del _recent_askers[next(iter(_recent_askers))]
        if calls and getattr(message, "invalid_tool_calls", None):  # the good calls run, and this one is dropped
            scope.record(Step(name=scope.role, fault="unparsed"))


def note_answers(scope: Scope, graph: Graph, messages: Iterable[BaseMessage]) -> None:
    """Tool messages that the app's own code has made."""
    shared = graph.shared
    for message in (each for each in messages if isinstance(each, ToolMessage)):
        with scope.lock:
            asked, has_run = shared.asked.get(message.tool_call_id), _has_run_as_function(scope, message.tool_call_id)
            if asked is None or asked.is_answered:
                continue
            was_open, asked.open, asked.is_answered = asked.open and not has_run, False, True
        content, call_id = kit.as_text(message.content), message.tool_call_id
        if was_open and asked.is_for_tool_node:  # it has not run: middleware or a person has turned it down
            own_name = next((own for own, offered in shared.offered_names.items() if offered == asked.tool), None)
            asker = scope.child(caller=kit.Caller(asked.role))
            kit.ToolSpan(asker, asked.tool, asked.arguments, call_id, server_name=own_name).deny(content)
        elif was_open and (target := _destination(graph, asked.tool)):
            scope.record(kit.handoff(asked.role, target))
        elif was_open and asked.is_unknown:
            call: Any = {"role": asked.role, "tool": kit.plain(asked.tool), "call_id": call_id}
            failed = message.status == "error" or kit.reports_error(content)
            scope.record(ToolCall(**call, arguments=kit.plain(asked.arguments)))
            scope.record(ToolResult(**call, status="error" if failed else "ok", content=content))
        else:
            kit.take_result(scope, _as_call(call_id, asked), content, message.status == "error")


def note_rewritten(scope: Scope, graph: Graph, messages: Iterable[BaseMessage]) -> None:
    """A person may take a call out of its message while the graph waits."""
    calls = {
        message.id: [call["id"] for call in getattr(message, "tool_calls", ())] for message in messages if message.id
    }
    for call_id, asked in list(graph.shared.asked.items()):
        if asked.message is not None and call_id not in calls.get(asked.message.id or "", [call_id]):
            asked.open = False
            scope.memory(ToolNodeCalls).pop(call_id, None)
            kit.withdraw_call(scope, _as_call(call_id, asked))


def note_unanswered(scope: Scope, graph: Graph, asked_around: set[str]) -> None:
    """At the end of an outermost graph."""
    for call_id, asked in list(graph.shared.asked.items()):
        if call_id not in asked_around and asked.open and asked.posted and asked.is_for_tool_node:
            asked.open = False
            if not _has_run_as_function(scope, call_id):
                scope.record(kit.dropped_call(asked.role, asked.tool))
