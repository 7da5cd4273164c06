"""What a node writes, and its graph throws away without a word."""

from collections.abc import Callable, Iterator
from typing import Any

from langgraph.types import Command

from rolecall._internal.kit import Original, Scope, discarded_update
from rolecall.run import Step
from rolecall_langgraph import versions
from rolecall_langgraph.state import Graph, Node, fields_in, listed

# Takes what a node has returned, and gives the keys and values that the state has a place for.
Filter = Callable[[Any], Any]


def write(scope: Scope, original: Original, config: Any, writes: Any, *args: Any, **kwargs: Any) -> Any:
    """All that a node returns passes here, and so does a `Command` that a graph inside it sends to its parent."""
    result = original.call()
    if node := scope.context(Node):
        for entry in writes:
            # A state without fields has another function, and keeps everything.
            if getattr(getattr(entry, "mapper", None), "__name__", None) == "_get_updates":
                node.discarded[:] = dict.fromkeys(_discarded(node, entry.value, entry.mapper))
    return result


def _discarded(node: Node, returned: Any, keep: Filter) -> Iterator[str]:
    if not keep(returned):  # it may have changed its own copy of the state instead
        yield from (key for key, value in fields_in(node.input).items() if _is_changed(node, key, value))
    has_commands = any(isinstance(each, Command) for each in listed(returned))
    for update in listed(returned) if has_commands else [returned]:
        if isinstance(update, Command):
            if update.graph != Command.PARENT:
                yield from _unknown_keys(node, dict(update._update_as_tuples()), keep)
        elif isinstance(update, dict):
            yield from _unknown_keys(node, update, keep)
        elif (fields := fields_in(update)) and not keep(fields):  # of an object, the state takes the fields it knows
            yield type(update).__name__


def _unknown_keys(node: Node, update: dict[Any, Any], keep: Filter) -> Iterator[str]:
    """A graph inside the node may have keys that it does not share, as long as it shares some."""
    kept = dict(keep(update))
    for key, value in update.items():
        is_private = bool(kept) and (node.is_remote or key in node.inner_keys)
        if key not in kept and value is not None and _is_changed(node, key, value) and not is_private:
            yield key


def _is_changed(node: Node, key: Any, value: Any) -> bool:
    return key not in node.given or node.given[key] is not value


def note_written(graph: Graph, task: Any) -> None:
    """As a node ends."""
    if not (graph.agent or versions.is_task(task)):
        keys = (key for key, _ in versions.state_writes(task) if not key.startswith(("branch:", "join:", "__")))
        graph.written.setdefault(step_of(task), []).extend((task.name, key) for key in keys)


def step_of(task: Any) -> int:
    return int(task.config["metadata"]["langgraph_step"])


def lost_on_leaving(graph: Graph) -> list[Step]:
    """The updates of the nodes that ran beside one which has left for the parent graph."""
    lost = [] if graph.left_in_step is None else graph.written.get(graph.left_in_step, [])
    return [discarded_update(node, key) for node, key in sorted(set(lost))]
