"""Starts a team through a FastAPI app's own routes, with no server and no port."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.kit.task import Task
from rolecall._internal.runner.entries.entry import Entry
from rolecall._internal.samples import resolved
from rolecall._internal.values import as_text, shorten

_BACKGROUND_WAIT = 3.0  # seconds that a route's background task has to start its team


class RouteFailed(Exception):
    """The app answered with a server error."""


def is_app(thing: Any) -> bool:
    return "fastapi" in sys.modules and isinstance(thing, sys.modules["fastapi"].FastAPI)


def take_over_servers(entry: Entry) -> None:
    """`uvicorn.run` would open a port, and wait for ever."""

    def note(wrapped: Callable[..., Any], instance: None, args: Any, kwargs: Any) -> None:
        from uvicorn.importer import import_from_string

        app = import_from_string(args[0] if args else kwargs["app"])
        entry.served += filter(is_app, [app() if kwargs.get("factory") else app])

    patches = Patches()
    patches.on_import("uvicorn", lambda module: patches.wrap(module, "run", note))


def use(app: Any, entry: Entry) -> None:
    """Calls one route after another, until a team has run."""
    from starlette.testclient import TestClient

    document, failure = app.openapi(), None
    with TestClient(app) as client:
        portal: Any = client.portal
        for method, path, operation in _routes(document):
            task = entry.task(f"the route {method.upper()} {path}")
            try:
                before = portal.call(asyncio.all_tasks)
                response = client.request(method, **_request(path, operation, document, task))
                portal.call(_background_work, before, entry)
                if response.status_code >= 500:
                    raise RouteFailed(f"{entry.taken} answered {response.status_code}: {shorten(response.text, 300)}")
            except Exception as error:
                if entry.has_run_team():
                    raise
                failure = failure or error
            if entry.has_run_team():
                return
    entry.taken = None
    if failure:
        raise failure


async def _background_work(before: set[asyncio.Task[Any]], entry: Entry) -> None:
    """A route may answer at once, and leave the team to a task."""
    if started := asyncio.all_tasks() - before - {asyncio.current_task()}:
        while (await asyncio.wait(started, timeout=_BACKGROUND_WAIT))[1] and entry.is_team_running():
            pass


def _routes(document: dict[str, Any]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Those that take input come first. None that replaces or deletes is called."""
    found = [
        (method, path, operations[method])
        for method in ("post", "get")
        for path, operations in document.get("paths", {}).items()
        if method in operations
    ]
    yield from sorted(found, key=lambda route: not (route[2].get("requestBody") or route[2].get("parameters")))


def _request(path: str, operation: dict[str, Any], document: dict[str, Any], task: Task) -> dict[str, Any]:
    def whole(schema: Any) -> dict[str, Any]:
        return {**resolved(schema, document), "components": document.get("components", {})}

    request: dict[str, Any] = {"params": {}, "headers": {}}
    parameters = {each["name"]: each for each in operation.get("parameters", ())}
    required = {name: whole(each.get("schema")) for name, each in parameters.items() if each.get("required")}
    for name, value in task.values(required, allowed=parameters).items():
        if (place := parameters[name]["in"]) == "path":
            path = path.replace(f"{{{name}}}", quote(as_text(value), safe=""))
        elif place == "query":
            request["params"][name] = value
        elif place == "header":
            request["headers"][name] = quote(as_text(value))
    for media, body in list(operation.get("requestBody", {}).get("content", {}).items())[:1]:
        request["json" if "json" in media else "data"] = task.fitting(whole(body.get("schema")))
    return {"url": path, **request}
