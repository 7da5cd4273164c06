"""Takes over the calls that would open a port and wait for ever. What they were to serve is noted instead."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from rolecall._internal.runner.entries.entry import Entry


def take_over(entry: Entry) -> None:
    patches = entry.patches

    def note(target: Any, is_factory: bool) -> None:
        from uvicorn.importer import import_from_string

        app = import_from_string(target)
        entry.served.append(app() if is_factory else app)

    def run(wrapped: Callable[..., Any], instance: None, args: Any, kwargs: Any) -> None:
        note(args[0] if args else kwargs["app"], kwargs.get("factory", False))

    async def serve(wrapped: Callable[..., Any], server: Any, args: Any, kwargs: Any) -> None:
        note(server.config.app, server.config.factory)

    def in_uvicorn(module: ModuleType) -> None:
        patches.wrap(module, "run", run)
        patches.wrap(module.Server, "serve", serve)

    def run_flask(wrapped: Callable[..., Any], app: Any, args: Any, kwargs: Any) -> None:
        entry.served.append(app)

    def serve_wsgi(wrapped: Callable[..., Any], instance: Any, args: Any, kwargs: Any) -> None:
        entry.served.append(args[0] if args else kwargs["app"])

    def serve_teams(wrapped: Callable[..., Any], instance: None, args: Any, kwargs: Any) -> None:
        entry.served += (args[0] if args else kwargs.get("entities")) or ()

    def launch(wrapped: Callable[..., Any], blocks: Any, args: Any, kwargs: Any) -> tuple[Any, str, None]:
        entry.served.append(blocks)
        return getattr(blocks, "app", None), "", None

    def in_gradio(module: ModuleType) -> None:
        patches.wrap(module.Blocks, "launch", launch)
        patches.wrap(module.Blocks, "block_thread", _do_nothing)
        for name in ("version_check", "_do_analytics_request"):  # the app may ask for analytics in its code
            if hasattr(module.analytics, name):
                patches.wrap(module.analytics, name, _do_nothing)

    patches.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    patches.on_import("gradio", in_gradio)
    patches.on_import("uvicorn", in_uvicorn)
    patches.on_import("flask", lambda module: patches.wrap(module.Flask, "run", run_flask))
    patches.on_import("flask_socketio", lambda module: patches.wrap(module.SocketIO, "run", serve_wsgi))
    patches.on_import("waitress", lambda module: patches.wrap(module, "serve", serve_wsgi))
    patches.on_import("agent_framework_devui", lambda module: patches.wrap(module, "serve", serve_teams))


def explain_waiting(entry: Entry) -> None:
    """Without an input the server does run, and would seem to hang."""

    def explain(wrapped: Callable[..., Any], instance: Any, args: Any, kwargs: Any) -> Any:
        print("rolecall: the app waits for requests; to have Rolecall send it one, give --input TEXT", file=sys.stderr)
        return wrapped(*args, **kwargs)

    patches = entry.patches
    patches.on_import("uvicorn", lambda module: patches.wrap(module, "run", explain))
    patches.on_import("flask", lambda module: patches.wrap(module.Flask, "run", explain))
    patches.on_import("waitress", lambda module: patches.wrap(module, "serve", explain))
    patches.on_import("gradio", lambda module: patches.wrap(module.Blocks, "launch", explain))


def _do_nothing(wrapped: Callable[..., Any], instance: Any, args: Any, kwargs: Any) -> None:
    pass
