"""Takes over the calls that would open a port and wait for ever. What they were to serve is noted instead."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

from rolecall._internal.intercept.patches import Wrapper
from rolecall._internal.runner.entries.entry import Entry


def _imported(target: Any, is_factory: bool) -> Any:
    from uvicorn.importer import import_from_string

    app = import_from_string(target)
    return app() if is_factory else app


class _Server(NamedTuple):
    module: str
    owner: str | None  # the class that has the function
    function: str
    served: Callable[..., Any]  # what it would serve, from its object and its arguments
    returns: Callable[[Any], Any] = lambda owner: None


_SERVERS = [
    _Server("uvicorn", None, "run", lambda _, app, factory=False, **more: [_imported(app, factory)]),
    _Server("uvicorn", "Server", "serve", lambda it, *_, **more: [_imported(it.config.app, it.config.factory)]),
    _Server("flask", "Flask", "run", lambda app, *_, **more: [app]),
    _Server("flask_socketio", "SocketIO", "run", lambda _, app, *others, **more: [app]),
    _Server("waitress", None, "serve", lambda _, app, **more: [app]),
    _Server("agent_framework_devui", None, "serve", lambda _, entities=None, *others, **more: entities or ()),
    _Server("gradio", "Blocks", "launch", lambda it, *_, **more: [it], lambda it: (getattr(it, "app", None), "", None)),
]


def take_over(entry: Entry) -> None:
    def note(server: _Server, wrapped: Callable[..., Any], instance: Any, args: Any, kwargs: Any) -> Any:
        entry.served += server.served(instance, *args, **kwargs)
        return _nothing() if inspect.iscoroutinefunction(wrapped) else server.returns(instance)

    def in_gradio(module: ModuleType) -> None:
        entry.patches.wrap(module.Blocks, "block_thread", _do_nothing)
        for name in ("version_check", "_do_analytics_request"):  # the app may ask for analytics in its code
            if hasattr(module.analytics, name):
                entry.patches.wrap(module.analytics, name, _do_nothing)

    entry.patches.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    entry.patches.on_import("gradio", in_gradio)
    for server in _SERVERS:
        _wrap(entry, server, partial(note, server))


def explain_waiting(entry: Entry) -> None:
    """Without an input the server does run, and would seem to hang."""
    unsaid = ["rolecall: the app waits for requests; to have Rolecall send it one, give --input TEXT"]

    def explain(wrapped: Callable[..., Any], instance: Any, args: Any, kwargs: Any) -> Any:
        if unsaid:  # one server may start another
            print(unsaid.pop(), file=sys.stderr)
        return wrapped(*args, **kwargs)

    for server in _SERVERS:
        _wrap(entry, server, explain)


def _wrap(entry: Entry, server: _Server, wrapper: Wrapper) -> None:
    def patch(module: ModuleType) -> None:
        entry.patches.wrap(getattr(module, server.owner) if server.owner else module, server.function, wrapper)

    entry.patches.on_import(server.module, patch)


async def _nothing() -> None:
    pass


def _do_nothing(wrapped: Callable[..., Any], instance: Any, args: Any, kwargs: Any) -> None:
    pass
