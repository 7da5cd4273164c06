"""Nodes: each is a step, and one that speaks or calls a model is a role."""

import re
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langgraph.constants import END
from langgraph.errors import ParentCommand
from langgraph.types import Command, Send

from rolecall._values import as_text, plain
from rolecall.backends._exchange import Caller
from rolecall.capture._patches import Outcome
from rolecall.capture._scope import Scope
from rolecall.run import Approval, Message, Step
from rolecall_langgraph import _private
from rolecall_langgraph._failures import attempt, watched
from rolecall_langgraph._graphs import Asked, Graph, Shared, messages_in

# What a prebuilt agent and its middleware say in place of an answer.
_OUT_OF_STEPS = re.compile(
    r"Sorry, need more steps to process this request\.|Model call limits exceeded: |('.+' t|T)ool call limit reached: "
)


def run_node(outer: Scope, outcome: Outcome, task: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
    graph: Graph | None = outer.notes.get("graph")
    if graph is None or task.name == "__start__":
        yield
        return
    shared: Shared = outer.notes["shared"]
    outer.raise_if_halted()
    state = task.input if isinstance(task.input, dict) else getattr(task.input, "__dict__", {"": task.input})
    for message in (each for value in state.values() for each in _message_objects(value)):
        shared.is_new(message)
    is_task = _private.is_task(task)
    agent = None if is_task else graph.agent
    role = agent or task.name
    inner: list[str] = []  # what agents inside this node say, and not those that run beside it
    routes: list[Step] = []  # a conditional edge chooses before the node's answer can be seen
    notes = {"node": role, "routes": routes, "listeners": (*outer.notes.get("listeners", ()), inner)}
    with (
        attempt(outer, role, repr(task.input) if is_task else task.id),
        watched(outer.but(Caller(role), None if agent else task.name, **notes)) as scope,
        scope.entered(),
    ):
        if not agent:
            scope.record(Step(name=task.name))
        try:
            yield
        except ParentCommand as handed:
            command = handed.args[0]
            if scope.caller.answered and isinstance(command.update, dict):
                _speak(scope, task, list(command.update.items()), inner, [])
            _record(scope, _steps(task.name, command.goto, shared.names))
            raise
        scope.raise_if_halted()
        for command in _listed(outcome.value):
            if isinstance(command, Command):
                routes += _steps(task.name, command.goto, graph.nodes)
        _speak(scope, task, list(task.writes), inner, routes)
        _record(scope, routes)
    outer.raise_if_halted()


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _message_objects(value: Any) -> list[BaseMessage]:
    return [each for each in _listed(value) if isinstance(each, BaseMessage)]


def _speak(scope: Scope, task: Any, written: list[tuple[str, Any]], inner: list[str], routes: list[Step]) -> None:
    graph, shared, answered = scope.notes["graph"], scope.notes["shared"], scope.caller.answered
    found: list[BaseMessage] = []
    writes: dict[str, Any] = {}  # all but messages
    for channel, value in written:
        if "messages" in channel:
            last = value[-1] if isinstance(value, list) and value else value
            found += messages_in(value) + ([HumanMessage(last)] if isinstance(last, str) else [])
        elif channel in _private.RESULTS or not channel.startswith(("branch:", "join:", "__")):
            objects = _message_objects(value)
            # Without a model it only passes them on, as an entrypoint does with what its tasks said before a pause.
            found += [each for each in objects if answered or isinstance(each, ToolMessage)]
            writes |= {} if objects else {channel: value}
    new = [each for each in found if shared.is_new(each)]
    for message in new:
        for call in getattr(message, "tool_calls", ()):
            shared.asked[call["id"]] = Asked(scope.role, call["name"], call["args"])
        if isinstance(message, ToolMessage) and (asked := shared.asked.get(message.tool_call_id)):
            asked.open = False
    speech: list[BaseMessage] = [
        each
        for each in new
        if (isinstance(each, AIMessage) and not each.tool_calls) or (isinstance(each, HumanMessage) and each.name)
    ]
    # An unnamed human message is a person's, whose words are recorded where they come in, unless a model wrote it.
    if not speech and answered and new and isinstance(new[-1], HumanMessage):
        speech = new[-1:]
    data = plain(writes.get("structured_response"))
    texts = [as_text(str(each.text)) for each in speech]
    if not texts and answered and (data or not new):  # its model's answer went into the state, or chose a route
        data = data or plain(next((writes[key] for key in _private.RESULTS if key in writes), writes))
        only = next(iter(data.values())) if isinstance(data, dict) and len(data) == 1 else data
        chosen = ", ".join(str(step.branch) for step in routes) if data == {} else None
        texts = [only if isinstance(only, str) else chosen or as_text(data)]
        data = None if isinstance(data, str) else data
    elif writes and not any("messages" in channel for channel, _ in written):
        data = data or plain({key: value for key, value in writes.items() if key not in _private.RESULTS})
    stated = (task.config.get("metadata") or {}).get("message_type")
    broken = "unparsed" if any(getattr(each, "invalid_tool_calls", None) for each in speech) else None
    for text in [text for text in texts if text not in inner]:
        if any(getattr(each, "response_metadata", None) for each in speech) and not inner:
            scope.count_model_call()
        fault = "max_iter" if _OUT_OF_STEPS.match(text) else broken
        scope.record(
            Message(
                sender=scope.role, recipient="team", type=plain(stated), content=text, data=data or None, fault=fault
            )
        )
        for listener in scope.notes["listeners"][:-1]:
            listener.append(text)
        graph.last_result = None


def choose_branch(
    scope: Scope, outcome: Outcome, spec: Any, writer: Any, input: Any, result: Any, config: Any
) -> Iterator[None]:
    """A conditional edge."""
    if graph := scope.notes.get("graph"):
        node = config["metadata"].get("langgraph_node", "__start__")
        steps = _steps(node, result, graph.nodes, spec.ends or ())
        if (routes := scope.notes["routes"]) is None:
            _record(scope, steps)
        else:
            routes += steps
    yield


def _steps(node: str, routes: Any, nodes: set[str], labels: Any = ()) -> list[Step]:
    """LangGraph ignores a route to a node that it does not have, and ends as if all were well."""
    known = {END, *nodes, *map(as_text, labels)}
    names = dict.fromkeys(as_text(each.node if isinstance(each, Send) else each) for each in _listed(routes))
    return [Step(name=node, branch=name, fault=None if name in known else "unrouted") for name in names]


def _record(scope: Scope, steps: list[Step]) -> None:
    for step in steps:
        if step.fault or not scope.notes["graph"].agent:  # one agent's own loop is no route
            scope.record(step)


def decide(scope: Scope, outcome: Outcome, decision: Any, call: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
    """A person's answer to `HumanInTheLoopMiddleware`."""
    yield
    if "shared" in scope.notes:
        verdict: Any = "approved" if decision["type"] in ("approve", "edit") else "rejected"
        scope.record(Approval(decision=verdict, role=scope.role, tool=call["name"], call_id=call["id"], by="user"))
