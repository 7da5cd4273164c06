"""Tells a search of each team that the app builds, since it may never start."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rolecall._internal.kit.bindings import Binding
from rolecall._internal.kit.hooks import Original
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.team_map import TeamMap


def on_build(
    target: str,
    read_map: Callable[[Any], TeamMap],
    is_own: Callable[[Any], bool] | None = None,  # False of a team that the framework builds for itself
    note: Callable[[Any], None] | None = None,  # it sees each team at once, while the map is read much later
) -> Binding:
    """`target` is a method that each new team goes through."""

    def hook(scope: Scope, original: Original, team: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        result = original.call()
        if (listener := scope.sessions[0].built_listener) and (is_own is None or is_own(team)):
            if note:
                note(team)
            listener(partial(read_map, team))
        return result

    return Binding(target, hook, scope_of=_scope_if_wanted)


def _scope_if_wanted(*args: Any, **kwargs: Any) -> Scope | None:
    scope = current()
    return scope if scope and scope.sessions[0].built_listener and not scope.framework_internal else None
