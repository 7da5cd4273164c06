"""Nodes: each is a step, and one that speaks or calls a model is a role."""

from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.errors import ParentCommand
from langgraph.types import Command

from rolecall._values import as_text, plain
from rolecall.backends._exchange import Caller
from rolecall.capture._patches import Outcome
from rolecall.capture._scope import Scope
from rolecall.run import Message, Step
from rolecall_langgraph._graphs import Graph, Shared, messages_in

_OUT_OF_STEPS = "Sorry, need more steps to process this request."


def run_node(outer: Scope, outcome: Outcome, task: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
    graph: Graph | None = outer.notes.get("graph")
    if graph is None or task.name == "__start__":
        yield
        return
    shared: Shared = outer.notes["shared"]
    outer.raise_if_halted()
    history = task.input.get("messages") if isinstance(task.input, dict) else getattr(task.input, "messages", None)
    for message in history if isinstance(history, list) else ():
        if isinstance(message, BaseMessage):
            shared.is_new(message)
    role, before = graph.agent or task.name, len(shared.said)
    with outer.but(Caller(role), None if graph.agent else task.name, node=role).entered() as scope:
        if not graph.agent:
            scope.record(Step(name=task.name))
        try:
            yield
        except ParentCommand as handed:
            _routed(scope, graph, task.name, handed.args[0])
            raise
        scope.raise_if_halted()
        _speak(scope, task, shared.said[before:])
        _routed(scope, graph, task.name, outcome.value)
        scope.raise_if_halted()


def _speak(scope: Scope, task: Any, inner: list[str]) -> None:
    """`inner` is what agents inside this node have said."""
    graph, shared = scope.notes["graph"], scope.notes["shared"]
    writes = {channel: value for channel, value in task.writes if not channel.startswith(("branch:", "join:", "__"))}
    found = [each for channel, value in task.writes if "messages" in channel for each in messages_in(value)]
    new = [each for each in found if shared.is_new(each)]
    for message in new:
        shared.askers |= {call["id"]: scope.role for call in getattr(message, "tool_calls", ())}
    # An unnamed human message is a person's, whose words are recorded where they come in.
    speech = [
        each
        for each in new
        if (isinstance(each, AIMessage) and not each.tool_calls) or (isinstance(each, HumanMessage) and each.name)
    ]
    data = plain(writes.get("structured_response"))
    texts = [as_text(str(each.text)) for each in speech]
    if not texts and scope.caller.answered and (data or not new):  # its model's answer went into the state
        data = data or plain({key: value for key, value in writes.items() if "messages" not in key})
        only = (
            [value for value in data.values() if isinstance(value, str)]
            if isinstance(data, dict) and len(data) == 1
            else ()
        )
        texts = [only[0] if only else as_text(data)]
    stated = (task.config.get("metadata") or {}).get("message_type")
    for text in (text for text in texts if text not in inner):
        if any(getattr(each, "response_metadata", None) for each in speech) and not inner:
            scope.count_model_call()
        fault = "max_iter" if text == _OUT_OF_STEPS else None
        scope.record(
            Message(
                sender=scope.role, recipient="team", type=plain(stated), content=text, data=data or None, fault=fault
            )
        )
        shared.said.append(text)
        graph.last_result = None


def _routed(scope: Scope, graph: Graph, node: str, result: Any) -> None:
    if isinstance(result, Command) and result.goto and not graph.agent:
        _record_routes(scope, node, result.goto)


def choose_branch(
    scope: Scope, outcome: Outcome, spec: Any, writer: Any, input: Any, result: Any, config: Any
) -> Iterator[None]:
    """A conditional edge."""
    graph = scope.notes.get("graph")
    if graph and not graph.agent:
        _record_routes(scope, config["metadata"].get("langgraph_node", "__start__"), result)
    yield


def _record_routes(scope: Scope, node: str, routes: Any) -> None:
    for route in dict.fromkeys(
        as_text(getattr(each, "node", each)) for each in (routes if isinstance(routes, list | tuple) else [routes])
    ):
        scope.record(Step(name=node, branch=route))
