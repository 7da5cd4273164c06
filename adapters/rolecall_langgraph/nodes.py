"""Nodes and their routes: each node is a step, and one that speaks or calls a model is a role."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from langgraph.constants import END
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.types import Command

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope
from rolecall.run import Step
from rolecall_langgraph import calls, updates, versions
from rolecall_langgraph.speech import speak
from rolecall_langgraph.state import Graph, Node, fields_in, history, listed, listed_routes


async def run_node(outer: Scope, original: Original | None, task: Any, *args: Any, **kwargs: Any) -> Any:
    graph, around = outer.context(Graph), outer.context(Node) or Node("")
    is_task = versions.is_task(task)
    if graph is None and not is_task:
        raise kit.refuse_unseen_start(outer, f"the node {task.name}")
    if graph is None or task.name == "__start__":
        return original and await original(outer.child(without=(Node,)))
    messages = history(task.input)
    for message in messages:
        graph.shared.is_new(message)
    agent, author = None if is_task else graph.agent, _module_of(graph.nodes.get(task.name))
    destinations = around.destinations.union(graph.destinations.get(task.name, ()))
    node = Node(
        agent or task.name,
        is_prebuilt=author == "langchain.agents.factory",
        destinations=destinations,
        said_inside=(*around.said_inside, []),
        input=task.input,
        given=fields_in(task.input),
        is_remote=type(getattr(graph.nodes.get(task.name), "bound", None)).__name__ == "RemoteGraph",
    )
    caller = kit.Caller(node.role, offered_names=lambda: graph.shared.offered_names)
    is_step = not (agent and author.startswith(("langgraph.prebuilt", "langchain.agents")))
    attempt = kit.Attempt(node.role, repr(task.input) if is_task else task.id)
    inside = outer.child(node, caller=caller, under=None if agent else task.name)
    async with kit.StepSpan(outer, task.name if is_step else None, attempt, inside) as step:
        scope = step.scope.child(calls.for_tool_nodes(step.scope), team_runs=partial(calls.is_the_graphs, graph, node))
        calls.note_left_over(scope, graph, messages)
        try:
            result = original and await original(scope)
        except GraphInterrupt:
            graph.interrupted = True
            raise
        except ParentCommand as handed:
            command, graph.left_in_step = handed.args[0], updates.step_of(task)
            node.routes[:] = _steps(node.role, command.goto, graph.shared.names)
            speak(scope, graph, node, task, command._update_as_tuples())
            graph.exits.update(dict.fromkeys(listed_routes(command.goto), node.role))
            for route in node.routes:  # it leaves its graph, so even one agent's is a route
                scope.record(route)
            raise
        except KeyError:  # if a label is not in its edge's path map, the node itself has finished
            if unrouted := [route for route in node.routes if route.fault]:
                speak(scope, graph, node, task, versions.state_writes(task))
                _record(scope, graph, unrouted)
            raise
        scope.raise_if_halted()
        for command in listed(result):
            if isinstance(command, Command):
                node.routes.extend(_steps(task.name, command.goto, graph.nodes))
        speak(scope, graph, node, task, versions.state_writes(task))
        updates.note_written(graph, task)
        for key in node.discarded:
            scope.record(kit.discarded_update(task.name, key))
        _record(scope, graph, node.routes)
    return result


async def read_cache(scope: Scope, original: Original, loop: Any) -> Any:
    """A node whose writes come from the cache does not run, but the graph goes on with what it said."""
    tasks = await original()
    for task in tasks:
        await run_node(scope, None, task)
    return tasks


async def choose_branch(
    scope: Scope, original: Original, spec: Any, writer: Any, input: Any, result: Any, config: Any
) -> Any:
    """A conditional edge."""
    if (graph := scope.context(Graph)) and versions.is_apps_branch(spec):
        steps = _steps(config["metadata"].get("langgraph_node", "__start__"), result, graph.nodes, spec.ends or ())
        if node := scope.context(Node):
            node.routes.extend(steps)
        else:
            _record(scope, graph, steps)
    return await original()


def _module_of(node: Any) -> str:
    """Where a node's function was written."""
    bound = getattr(node, "bound", None)
    return str(getattr(getattr(bound, "func", None) or getattr(bound, "afunc", None), "__module__", ""))


def _steps(node: str, routes: Any, nodes: Iterable[str], labels: Any = ()) -> list[Step]:
    """LangGraph ignores a route to a node that it does not have, and ends as if all were well."""
    known = {END, *nodes, *map(kit.as_text, labels)}
    return [Step(name=node, branch=name, fault=None if name in known else "unrouted") for name in listed_routes(routes)]


def _record(scope: Scope, graph: Graph, steps: list[Step]) -> None:
    for step in steps:
        if step.fault or not graph.agent:  # one agent's own loop is no route
            scope.record(step)
