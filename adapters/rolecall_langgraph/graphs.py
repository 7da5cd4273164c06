"""A graph's run: its task, whether it is one agent or a team, and why it stopped."""

from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

from langgraph.errors import GraphBubbleUp, GraphInterrupt, GraphRecursionError, ParentCommand
from langgraph.types import Command

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope, as_text, plain
from rolecall.run import Message, Step, Stop
from rolecall_langgraph import calls, mcp, team_map, threads, updates
from rolecall_langgraph.state import Graph, Node, Requests, Shared, history, listed_routes, message_objects, messages_in
from rolecall_langgraph.versions import text_of

_SIGNALS = kit.Signals(ends=(ParentCommand,), suspends=(GraphBubbleUp,))


def stream(outer: Scope, original: Original, graph: Any, /, *args: Any, **kwargs: Any) -> Generator[Any, None, None]:
    with _running(outer, graph, *args, **kwargs) as scope:
        input, config = _input_and_config(*args, **kwargs)
        if threads.is_first_use(scope, graph, config):
            threads.rewind(scope, original, input, config, graph.checkpointer.get_tuple(threads.end_of(config)))
            scope.wait_until_committed()  # where the thread stood, before the graph moves it
            scope.raise_if_halted()
        yield from original.stream(scope)


async def astream(outer: Scope, original: Original, graph: Any, /, *args: Any, **kwargs: Any) -> AsyncGenerator[Any]:
    with _running(outer, graph, *args, **kwargs) as scope:
        input, config = _input_and_config(*args, **kwargs)
        if threads.is_first_use(scope, graph, config):
            threads.rewind(scope, original, input, config, await graph.checkpointer.aget_tuple(threads.end_of(config)))
            await scope.committed()
            scope.raise_if_halted()
        async with aclosing(original.stream(scope)) as items:
            async for item in items:
                yield item


def _input_and_config(input: Any, config: Any = None, **_: Any) -> tuple[Any, Any]:
    return input, config


@contextmanager
def _running(outer: Scope, graph: Any, input: Any, config: Any = None, **_: Any) -> Iterator[Scope]:
    thread = ((config or {}).get("configurable") or {}).get("thread_id")
    agent, around = _agent_name(graph, outer), outer.context(Graph)
    key = None if thread is None else ("thread", thread)
    with kit.TeamSpan(
        outer.child(signals=_SIGNALS), "langgraph", key, agent or str(graph.name), _prompt(input)
    ) as team:
        given = [input.update, input.resume] if isinstance(input, Command) else input
        team.declare(lambda: team_map.of_running(graph, agent, config), given)
        shared = around.shared if around else Shared(team.scope.memory(Requests))
        asked_around = set(shared.asked) if around else set()
        shared.names.update(graph.nodes)
        tools = dict(around.tools if around else {})
        for node in graph.nodes.values():
            for name, tool in getattr(node.bound, "tools_by_name", {}).items():
                tools[name] = tool
                shared.offered_names[mcp.server_name(tool) or name] = name
        declared = getattr(getattr(graph, "builder", None), "nodes", {})
        destinations = {name: node.ends or () for name, node in declared.items()}
        this = Graph(agent, graph.nodes, shared, destinations, tools)
        scope = team.scope.child(this)
        inner_keys = (outer.context(Node) or Node("")).inner_keys
        inner_keys.update(graph.channels)
        if (task := _task(input)) is not None:
            team.record_if_outermost(Message(sender="user", recipient="team", content=task))
        try:
            yield scope
        except GraphRecursionError as error:
            team.end(Stop(reason="max_turns", detail=plain(str(error).partition(" You can")[0])), ended_well=True)
            raise
        except GeneratorExit:
            if this.interrupted:  # apps stop reading at the chunk that says so
                team.end(Stop(reason="needs_human"), this.state, ended_well=True)
            raise
        except ParentCommand as taken:  # of several at once, LangGraph follows one
            for target in (each for each in this.exits if each not in listed_routes(taken.args[0].goto)):
                scope.record(Step(name=this.exits[target], branch=target, fault="unrouted"))
            for step in updates.lost_on_leaving(this):
                scope.record(step)
            raise
        inner_keys.update(this.state or ())  # an entrypoint's result has no channels
        if agent and this.last_result is not None and not this.interrupted:  # a tool returned directly
            scope.record(Message(sender=agent, recipient="team", content=this.last_result))
        if (team.is_outermost or not around) and not this.interrupted:
            calls.note_unanswered(scope, this, asked_around)
        ended: Any = "rejected" if (this.state or {}).get("stop_reason") == "rejected" else "completed"
        team.finish(Stop(reason="needs_human" if this.interrupted else ended), this.state)


def _agent_name(graph: Any, outer: Scope) -> str | None:
    """One model in a loop with its tools is one agent, named after its graph or else after the node that runs it."""
    if (own := team_map.model_node(graph)) is None:
        return None
    if graph.name != team_map.NO_NAME:
        return str(graph.name)
    node = outer.context(Node)
    around = outer.in_tool or (node and node.role)
    # In a capture of its own, as in a Gate, it must have the same name whether or not a test captures the rest.
    return around if around and outer.is_in_team else own


def _task(given: Any) -> str | None:
    if isinstance(given, Command):
        return None if given.resume is None else as_text(given.resume)
    messages = given.get("messages") if isinstance(given, dict) else messages_in(given)
    if messages:
        texts = [text_of(message) for message in messages_in(messages) if message.type == "human"]
        return as_text(texts[-1] if texts else messages)
    return None if given is None else as_text(given)


def _prompt(given: Any) -> str:
    """All that a graph is given, in a form that another try would repeat. Messages get new ids each time."""
    if message_objects(given):
        given = {"messages": given}
    if not isinstance(given, dict) or "messages" not in given:
        return as_text(given)
    messages, rest = given["messages"], {key: value for key, value in given.items() if key != "messages"}
    texts = [text_of(message) for message in messages_in(messages)] or [as_text(messages)]
    return "\n".join([as_text(rest), *texts])


async def end_loop(scope: Scope, original: Original, loop: Any, kind: Any, error: Any, traceback: Any) -> Any:
    is_suppressed = await original()
    if graph := scope.context(Graph):
        graph.interrupted = isinstance(error, GraphInterrupt) or (graph.interrupted and kind is GeneratorExit)
        calls.note_rewritten(scope, graph, history(loop.output))
        if isinstance(loop.output, dict):
            graph.state = plain({key: value for key, value in loop.output.items() if key != "messages"})
        if error is None:
            _record_waiting_joins(scope, loop.channels)
    return is_suppressed


def _record_waiting_joins(scope: Scope, channels: dict[str, Any]) -> None:
    """Those that have had some of their sources, and not all."""
    for name, channel in channels.items():
        if name.startswith("join:") and channel.seen != channel.names:
            for source in sorted(channel.seen):
                scope.record(Step(name=source, branch=name.rpartition(":")[2], fault="unrouted"))
