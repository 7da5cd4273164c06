"""What CrewAI needs in a process that runs an app again and again."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

# Each moved when CrewAI 0.177 gathered its events in one package.
_BUS = ("crewai.events.event_bus", "crewai.utilities.events.crewai_event_bus")
_FORMATTER = ("crewai.events.utils.console_formatter", "crewai.utilities.events.utils.console_formatter")

_state_classes: dict[type, type] = {}


def prepare(wrap: Callable[..., None]) -> None:
    """Saves work that no try needs."""
    wrap(_module(_FORMATTER).ConsoleFormatter, "print", lambda *_: None)  # nobody sees the panels
    flow = sys.modules["crewai.flow.flow"].Flow
    if hasattr(flow, "model_config"):  # or `Flow[State]`, which only serves as a base, would get a validator too
        flow.model_config["defer_build"] = True
    wrap(flow, "_create_initial_state", _initial_state)


def _initial_state(create: Callable[..., Any], flow: Any, args: Any, kwargs: Any) -> Any:
    """An agent's executor is a Flow, for whose state CrewAI would define the same class each time."""
    kind = type(flow)
    if not kind.__module__.startswith("crewai.") or flow.initial_state is not None:
        return create(*args, **kwargs)
    if kind in _state_classes:
        return _state_classes[kind]()
    state = create(*args, **kwargs)
    if kind.__name__ == "AgentExecutor" and type(state).__name__ == "StateWithId":
        _state_classes[kind] = type(state)
    return state


def forget() -> None:
    """Takes out the hooks and the listeners that the app has registered."""
    if hooks := sys.modules.get("crewai.hooks"):
        hooks.clear_all_global_hooks()
    if dispatch := sys.modules.get("crewai.hooks.dispatch"):
        dispatch.clear_all()
    bus = _module(_BUS).crewai_event_bus
    for name in ("_handlers", "_sync_handlers", "_async_handlers", "_handler_dependencies"):
        by_event = getattr(bus, name, {})
        for event, handlers in list(by_event.items()):
            kept = [each for each in handlers if _is_crewais(each)]
            if len(kept) < len(handlers):
                is_dict = isinstance(handlers, dict)
                by_event[event] = {each: handlers[each] for each in kept} if is_dict else type(handlers)(kept)
                getattr(bus, "_execution_plan_cache", {}).pop(event, None)
    if cached := getattr(sys.modules.get("crewai.events.utils.handlers"), "_get_param_count_cached", None):
        cached.cache_clear()  # it holds the listeners, and with them all of the app's objects


def _module(names: tuple[str, ...]) -> Any:
    return next(sys.modules[name] for name in names if name in sys.modules)


def _is_crewais(handler: Any) -> bool:
    return str(getattr(inspect.unwrap(handler), "__module__", "")).startswith("crewai.")
