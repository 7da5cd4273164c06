"""What a node said, as its writes to the state show it."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from rolecall._internal.kit import Scope, as_text, count_model_call, plain
from rolecall.run import Message
from rolecall_langgraph import calls
from rolecall_langgraph.state import Graph, Node, message_objects, messages_in
from rolecall_langgraph.versions import text_of

Writes = Iterable[tuple[str, Any]]

_RESULTS = "__return__", "__end__"  # the channels of what a task and an entrypoint return
# What a prebuilt agent and its middleware say in place of an answer.
_OUT_OF_STEPS = re.compile(
    r"Sorry, need more steps to process this request\.|(Model|Tool|'.+' tool) call limits? (exceeded|reached): "
)


def speak(scope: Scope, graph: Graph, node: Node, task: Any, written: Writes) -> None:
    written, answered = list(_by_field(written)), bool(scope.caller.answered)
    found, fields = _sort(written, answered)
    new = [each for each in found if graph.shared.is_new(each)]
    calls.note_requests(scope, graph, new)
    calls.note_answers(scope, graph, new)
    speech = _speech(new, answered)
    data = plain(fields.get("structured_response"))
    texts = [as_text(text_of(each)) for each in speech]
    if not texts and answered and (data or not new):  # its model's answer went into the state, or chose a route
        data = data or plain(next((fields[key] for key in _RESULTS if key in fields), fields))
        only = next(iter(data.values())) if isinstance(data, dict) and len(data) == 1 else data
        chosen = ", ".join(str(step.branch) for step in node.routes) if data == {} else None
        texts = [only if isinstance(only, str) else chosen or as_text(data)]
        data = None if isinstance(data, str) else data
    elif fields and not any("messages" in channel for channel, _ in written):
        data = data or plain({key: value for key, value in fields.items() if key not in _RESULTS})
    stated = (task.config.get("metadata") or {}).get("message_type")
    broken = "unparsed" if any(getattr(each, "invalid_tool_calls", None) for each in speech) else None
    *around, inner = node.said_inside
    for text in [text for text in texts if text not in inner]:
        if any(getattr(each, "response_metadata", None) for each in speech) and not inner:
            count_model_call(scope)
        fault = "max_iter" if _OUT_OF_STEPS.match(text) else broken
        scope.record(
            Message(
                sender=scope.role, recipient="team", type=plain(stated), content=text, data=data or None, fault=fault
            )
        )
        for listener in around:
            listener.append(text)
        graph.last_result = None


def _by_field(written: Writes) -> Iterator[tuple[str, Any]]:
    """A state without fields, as in a `MessageGraph` or a `StateGraph(dict)`, is one channel."""
    for channel, value in written:
        if channel != "__root__":
            yield channel, value
        elif isinstance(value, dict):
            yield from ((str(key), each) for key, each in value.items())
        else:
            yield "messages" if messages_in(value) else "__return__", value


def _sort(written: Writes, answered: bool) -> tuple[list[BaseMessage], dict[str, Any]]:
    """The messages, and all else by channel."""
    found: list[BaseMessage] = []
    fields: dict[str, Any] = {}
    for channel, value in written:
        if "messages" in channel:
            last = value[-1] if isinstance(value, list) and value else value
            found += messages_in(value) + ([HumanMessage(last)] if isinstance(last, str) else [])
        elif channel in _RESULTS or not channel.startswith(("branch:", "join:", "__")):
            objects = message_objects(value)
            # Without a model it only passes them on, as an entrypoint does with what its tasks said before a pause.
            found += [each for each in objects if answered or isinstance(each, ToolMessage)]
            if not objects:
                fields[channel] = value
    return found, fields


def _speech(new: list[BaseMessage], answered: bool) -> list[BaseMessage]:
    speech: list[BaseMessage] = [
        each
        for each in new
        if (isinstance(each, AIMessage) and not each.tool_calls) or (isinstance(each, HumanMessage) and each.name)
    ]
    # An unnamed human message is a person's, whose words are recorded where they come in, unless a model wrote it.
    return new[-1:] if not speech and answered and new and isinstance(new[-1], HumanMessage) else speech
