"""A resumed Run starts its graph again, so a checkpointer's thread must be where it was the first time.

The graph is given that checkpoint, from which LangGraph forks. The abandoned attempt stays in the thread's history.
"""

from typing import Any

from rolecall._internal.kit import Original, Scope
from rolecall_langgraph.versions import stored_thread_id

_BEFORE_ANY = "00000000-0000-0000-0000-000000000000"  # no checkpoint has this id, so the graph starts empty


def is_first_use(scope: Scope, graph: Any, config: Any) -> bool:
    """Whether a journalled Run now first goes on from the end of this thread. Later calls go on from its fork."""
    given = (config or {}).get("configurable") or {}
    if not (scope.checkpoint and hasattr(graph.checkpointer, "get_tuple") and "thread_id" in given):
        return False
    is_at_the_end = not (given.get("checkpoint_id") or given.get("checkpoint_ns"))
    return scope.checkpoint.mark_once(_key(config)) and is_at_the_end


def end_of(config: Any) -> Any:
    """The config with which a checkpointer gives the thread's latest checkpoint."""
    given = config["configurable"]
    return {"configurable": given | {"thread_id": stored_thread_id(given["thread_id"])}}


def rewind(scope: Scope, original: Original, input: Any, config: Any, latest: Any) -> None:
    """An app that gave an input at first, and now none, goes on by itself. It is left to diverge."""
    assert scope.checkpoint
    now = latest.checkpoint["id"] if latest else None
    key = f"no input to {_key(config)}" if input is None else f"input to {_key(config)}"
    if (first := scope.checkpoint.as_at_first(key, now)) != now and now is not None:
        forked = config["configurable"] | {"checkpoint_id": first or _BEFORE_ANY}
        original.replace(config, config | {"configurable": forked})


def _key(config: Any) -> str:
    return f"thread {config['configurable']['thread_id']}"
