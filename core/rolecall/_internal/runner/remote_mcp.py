"""Puts a server with no tools in the place of a remote MCP server that the app cannot reach.

This is done in the `mcp` client's transports, which all the frameworks use.
"""

import inspect
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress
from functools import partial
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.isolation.services import Address
from rolecall._internal.runner.job import Job

_TRANSPORTS = {
    "mcp.client.streamable_http": ("streamable_http_client", "streamablehttp_client"),
    "mcp.client.sse": ("sse_client",),
    "mcp.client.websocket": ("websocket_client",),
}
_RESULTS: dict[str, dict[str, Any]] = {
    "ping": {},
    "logging/setLevel": {},
    "tools/list": {"tools": []},
    "prompts/list": {"prompts": []},
    "resources/list": {"resources": []},
    "resources/templates/list": {"resourceTemplates": []},
}
_NO_SUCH_METHOD = -32601


class RemoteMcp:
    def __init__(self, job: Job, warn: Callable[[str], None]) -> None:
        self._access, self._warn, self._is_restart = job.access, warn, bool(job.app.failures)
        self.has_stood_in = False
        self.may_explain = False  # whether a second start would go on without a server on this machine

    def watch(self, patches: Patches) -> None:
        for name in _TRANSPORTS:
            patches.on_import(name, partial(self._stand_in, patches))

    def _stand_in(self, patches: Patches, module: ModuleType) -> None:
        """Libraries import a transport by name, so it is changed from within: in the cell that holds its generator."""
        for name in vars(module).keys() & _TRANSPORTS[module.__name__]:
            # It may be marked as deprecated, which puts one more function around it.
            transport = inspect.unwrap(getattr(module, name), stop=_holds_generator)
            for cell in transport.__closure__ or ():
                if inspect.isasyncgenfunction(cell.cell_contents):
                    patches.callback(setattr, cell, "cell_contents", cell.cell_contents)
                    cell.cell_contents = partial(self._open, cell.cell_contents)

    def _open(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        url = urlsplit(str(args[0] if args else kwargs["url"]))
        address = Address(url.hostname or "", url.port or (443 if url.scheme in ("https", "wss") else 80))
        if not address.host or self._is_worth_trying(address):
            return original(*args, **kwargs)
        if self._access.isolate:
            advice = f"if the app may use the real one, with made-up data, give --allow-service {address}"
        else:
            advice = "start it first" if address.is_local else "to use the real one, give --allow-network"
        self.has_stood_in = True
        self._warn(f"the MCP server at {address} cannot be reached, so the app went on without its tools; {advice}")
        # Before mcp 2, this transport also gives a function that returns the session's id.
        has_session_id = hasattr(sys.modules[original.__module__], "GetSessionIdCallback")
        return _empty_server((lambda: None,) if has_session_id else ())

    def _is_worth_trying(self, address: Address) -> bool:
        if address.key in [Address.parse(each).key for each in self._access.allow_service]:
            return True
        if not address.is_local:
            return self._access.allow_network
        if not self._is_restart:  # the app may be waiting for a server that it has started
            self.may_explain = True
            return True
        with suppress(OSError), socket.create_connection((address.host, address.port or 0), timeout=1):
            return True
        return False


def _holds_generator(function: Any) -> bool:
    return inspect.isasyncgenfunction(function.__wrapped__)


class _Requests:
    """The client's stream to the server. It answers each request at once, so that no task is needed."""

    def __init__(self, answers: Any) -> None:
        self._answers = answers

    async def send(self, sent: Any) -> None:
        from mcp import types
        from pydantic import TypeAdapter

        request = getattr(sent, "message", sent).model_dump(mode="json", by_alias=True)
        if request.get("id") is not None and "method" in request:
            answer = {"jsonrpc": "2.0", "id": request["id"], **_answer_to(request)}
            message: Any = TypeAdapter(types.JSONRPCMessage).validate_python(answer)
            await self._answers.send(type(sent)(message) if hasattr(sent, "message") else message)

    async def aclose(self) -> None:
        await self._answers.aclose()

    async def __aenter__(self) -> "_Requests":
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()


async def _empty_server(more: tuple[Any, ...]) -> AsyncIterator[tuple[Any, ...]]:
    import anyio

    to_client, from_server = anyio.create_memory_object_stream[Any](float("inf"))
    async with from_server, aclosing(_Requests(to_client)) as requests:
        yield from_server, requests, *more


def _answer_to(request: dict[str, Any]) -> dict[str, Any]:
    if request["method"] == "initialize":
        about = {"name": "unreachable", "version": "0"}
        version = request["params"]["protocolVersion"]
        return {"result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}}
    if request["method"] in _RESULTS:
        return {"result": _RESULTS[request["method"]]}
    return {"error": {"code": _NO_SUCH_METHOD, "message": "the MCP server cannot be reached, and has no tools here"}}
