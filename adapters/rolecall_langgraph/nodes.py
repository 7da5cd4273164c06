"""Nodes and their routes: each node is a step, and one that speaks or calls a model is a role."""

from collections.abc import Iterable, Iterator
from typing import Any

from langgraph.constants import END
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.types import Command, Send

from rolecall._internal.intercept.patches import Outcome
from rolecall._internal.providers.exchange import Caller
from rolecall._internal.runtime.failures import Attempt, watched
from rolecall._internal.runtime.scope import Scope
from rolecall._internal.values import as_text
from rolecall.run import Step
from rolecall_langgraph import private as _private
from rolecall_langgraph.speech import speak
from rolecall_langgraph.state import Graph, Shared, history, listed


def run_node(outer: Scope, outcome: Outcome, task: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
    graph: Graph | None = outer.notes.get("graph")
    if graph is None or task.name == "__start__":
        yield
        return
    shared: Shared = outer.notes["shared"]
    outer.raise_if_halted()
    for message in history(task.input):
        shared.is_new(message)
    is_task = _private.is_task(task)
    agent = None if is_task else graph.agent
    role = agent or task.name
    routes: list[Step] = []  # a conditional edge chooses before the node's answer can be seen
    inside = outer.but(
        Caller(role),
        None if agent else task.name,
        node=role,
        routes=routes,
        prompts={},
        prebuilt=_private.is_prebuilt(graph.nodes.get(task.name)),
        listeners=(*outer.notes.get("listeners", ()), []),  # what agents inside it say, and not those beside it
    )
    with (
        Attempt(role, repr(task.input) if is_task else task.id).running(outer, (GraphBubbleUp,)),
        watched(inside, (ParentCommand,)) as scope,
        scope.entered(),
    ):
        if not agent or _private.is_apps_own(graph.nodes.get(task.name)):
            scope.begin(task.name)
        try:
            yield
        except ParentCommand as handed:
            command = handed.args[0]
            routes[:] = _steps(role, command.goto, shared.names)
            speak(scope, task, _private.writes(command), routes)
            for step in routes:  # it leaves its graph, so even one agent's is a route
                scope.record(step)
            raise
        scope.raise_if_halted()
        for command in listed(outcome.value):
            if isinstance(command, Command):
                routes += _steps(task.name, command.goto, graph.nodes)
        speak(scope, task, task.writes, routes)
        _record(scope, routes)
    outer.raise_if_halted()


def read_cache(scope: Scope, outcome: Outcome, loop: Any) -> Iterator[None]:
    """A node whose writes come from the cache does not run, but the graph goes on with what it said."""
    yield
    for task in outcome.value:
        for _ in run_node(scope, Outcome(), task):
            pass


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


def _steps(node: str, routes: Any, nodes: Iterable[str], labels: Any = ()) -> list[Step]:
    """LangGraph ignores a route to a node that it does not have, and ends as if all were well."""
    known = {END, *nodes, *map(as_text, labels)}
    names = dict.fromkeys(as_text(each.node if isinstance(each, Send) else each) for each in listed(routes))
    return [Step(name=node, branch=name, fault=None if name in known else "unrouted") for name in names]


def _record(scope: Scope, steps: list[Step]) -> None:
    for step in steps:
        if step.fault or not scope.notes["graph"].agent:  # one agent's own loop is no route
            scope.record(step)
