"""A graph's run: its task, whether it is one agent or a team, and why it stopped."""

from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import aclosing, closing, contextmanager
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from langgraph.errors import GraphBubbleUp, GraphInterrupt, GraphRecursionError, ParentCommand
from langgraph.pregel import Pregel
from langgraph.types import Command

from rolecall._internal.intercept.patches import Outcome, Patches
from rolecall._internal.runtime.failures import Attempt, watched
from rolecall._internal.runtime.live_run import LiveRun
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.spans import Team
from rolecall._internal.values import as_text, plain
from rolecall.run import Message, Stop
from rolecall_langgraph import calls as _calls
from rolecall_langgraph import private as _private
from rolecall_langgraph.state import Asked, Graph, Shared, messages_in

# A call may wait through an interrupt, so these last as long as the Run.
_asked: WeakKeyDictionary[LiveRun, dict[str, Asked]] = WeakKeyDictionary()


def install(patches: Patches, prepare: Callable[[], None]) -> None:
    patches.wrap(Pregel, "stream", partial(_stream, prepare))
    patches.wrap(Pregel, "astream", partial(_astream, prepare))
    patches.around(*_private.END_LOOP, _end_loop)


def _stream(
    prepare: Callable[[], None], original: Callable[..., Any], graph: Any, /, *args: Any, **kwargs: Any
) -> Generator[Any, None, None]:
    outer = current()
    if outer is None:
        yield from original(graph, *args, **kwargs)
        return
    with (
        _running(prepare, outer, graph, *args, **kwargs) as scope,
        closing(scope.iterate(original(graph, *args, **kwargs))) as items,
    ):
        yield from items


async def _astream(
    prepare: Callable[[], None], original: Callable[..., Any], graph: Any, /, *args: Any, **kwargs: Any
) -> AsyncGenerator[Any, None]:
    outer, items = current(), original(graph, *args, **kwargs)
    if outer is None:
        async with aclosing(items):
            async for item in items:
                yield item
        return
    with _running(prepare, outer, graph, *args, **kwargs) as scope:
        async with aclosing(scope.stream(items)) as stream:
            async for item in stream:
                yield item


@contextmanager
def _running(
    prepare: Callable[[], None], outer: Scope, graph: Any, input: Any, config: Any = None, **_: Any
) -> Iterator[Scope]:
    thread = ((config or {}).get("configurable") or {}).get("thread_id")
    with Team(outer, "langgraph", None if thread is None else ("thread", thread)) as team:
        with outer.lock:
            prepare()
            shared = outer.notes.get("shared") or Shared(_asked.setdefault(team.scope.drafts[0], {}))
        shared.names.update(graph.nodes)
        for node in graph.nodes.values():
            shared.tools.update(getattr(node.bound, "tools_by_name", ()))
        this = Graph(_agent_name(graph, outer), graph.nodes)
        scope = team.scope.but(shared=shared, graph=this, in_tool=None, routes=None, prompts={}, prebuilt=False)
        if team.own and (task := _task(input)) is not None:
            team.record_if_outermost(Message(sender="user", recipient="team", content=task))
        attempt = Attempt(this.agent or str(graph.name), _prompt(input))
        try:
            with attempt.running(outer, (GraphBubbleUp,)), watched(scope, (ParentCommand,)) as inside:
                yield inside
        except GraphRecursionError as error:
            team.end(Stop(reason="max_turns", detail=plain(str(error).partition(" You can")[0])), well=True)
            raise
        except GraphBubbleUp:  # a handoff or an interrupt, on its way to the graph around this one
            team.end(Stop(reason="completed"))
            raise
        if this.agent and this.last_result is not None and not this.interrupted:  # a tool returned directly
            scope.record(Message(sender=this.agent, recipient="team", content=this.last_result))
        if "shared" not in outer.notes and not this.interrupted:
            _calls.note_unanswered(scope)
        team.finish(Stop(reason="needs_human" if this.interrupted else "completed"), this.state)


def _agent_name(graph: Any, outer: Scope) -> str | None:
    """One model in a loop with its tools is one agent, named after its graph or else after the node that runs it."""
    nodes = [
        name for name, node in graph.nodes.items() if name != "__start__" and not hasattr(node.bound, "tools_by_name")
    ]
    helpers = ("pre_model_hook", "post_model_hook", "generate_structured_response", "tools")
    own = [name for name in nodes if name not in helpers and ".before_" not in name and ".after_" not in name]
    if len(own) != 1 or not hasattr(graph, "builder"):  # an entrypoint is one node, however many tasks it has
        return None
    return str(graph.name if graph.name != "LangGraph" else outer.notes.get("node") or own[0])


def _task(given: Any) -> str | None:
    if isinstance(given, Command):
        return None if given.resume is None else as_text(given.resume)
    if isinstance(given, dict) and "messages" in given:
        texts = [str(message.text) for message in messages_in(given["messages"]) if message.type == "human"]
        return as_text(texts[-1] if texts else given["messages"])
    return None if given is None else as_text(given)


def _prompt(given: Any) -> str:
    """All that a graph is given, in a form that another try would repeat. Messages get new ids each time."""
    if not isinstance(given, dict) or "messages" not in given:
        return as_text(given)
    messages, rest = given["messages"], {key: value for key, value in given.items() if key != "messages"}
    texts = [str(message.text) for message in messages_in(messages)] or [as_text(messages)]
    return "\n".join([as_text(rest), *texts])


def _end_loop(scope: Scope, outcome: Outcome, loop: Any, kind: Any, error: Any, traceback: Any) -> Iterator[None]:
    yield
    if graph := scope.notes.get("graph"):
        graph.interrupted = isinstance(error, GraphInterrupt)
        if isinstance(loop.output, dict):
            graph.state = plain({key: value for key, value in loop.output.items() if key != "messages"})
