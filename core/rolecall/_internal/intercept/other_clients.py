"""Calls a check before each request by a client that we cannot answer: http.client, WebSockets and gRPC."""

import http.client
from collections.abc import Callable, Mapping
from functools import partial
from types import ModuleType
from typing import Any

from rolecall._internal.intercept.http import is_sending, request_body
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.intercept.sockets import after
from rolecall._internal.providers.foreign import GRPC, WEBSOCKET

# (method, URL, body, headers, the client's name). It refuses by raising.
Check = Callable[[str, str, Any, Mapping[Any, Any], str], None]


class OtherClients:
    def __init__(self, check: Check) -> None:
        def put_request(connection: Any, method: str, url: str, *args: Any, **kwargs: Any) -> None:
            host = getattr(connection, "_tunnel_host", None) or connection.host
            origin = f"http://[{host}]" if ":" in host else f"http://{host}"
            connection._rolecall_request = method.upper(), url if "://" in url else origin + url, {}

        def put_header(connection: Any, header: Any, *values: Any) -> None:
            if values and (request := vars(connection).get("_rolecall_request")):
                request[2][header] = values[0]

        def end_headers(connection: Any, message_body: Any = None, **kwargs: Any) -> None:
            """Nothing is sent before this."""
            if (request := vars(connection).pop("_rolecall_request", None)) and not is_sending():
                method, url, headers = request
                check(method, url, request_body(message_body), headers, "http.client")

        def connect(uri: Any, *args: Any, **options: Any) -> None:
            check(WEBSOCKET, str(uri), None, _handshake_headers(options), "a WebSocket")

        def call(stub: Any, *args: Any, **kwargs: Any) -> None:
            if isinstance(method := getattr(stub, "_method", None), bytes):
                check(GRPC, method.decode("latin-1"), None, {}, "gRPC")

        self._http_wrappers = {
            "putrequest": after(put_request),
            "putheader": after(put_header),
            "endheaders": after(end_headers),
        }
        self._connect, self._call = after(connect), after(call)
        self._make_connector = after(lambda self, uri, *args, **options: connect(uri, **options))
        self._connect_socket = after(lambda self, url, **options: connect(url, **options))

    def watch(self, patches: Patches) -> None:
        for name, wrapper in self._http_wrappers.items():
            patches.wrap(http.client.HTTPConnection, name, wrapper)
        for kind in ("sync", "asyncio", "trio", "legacy"):
            patches.on_import(f"websockets.{kind}.client", partial(self._watch_websockets, patches))
        patches.on_import(
            "websocket._core", lambda module: patches.wrap(module.WebSocket, "connect", self._connect_socket)
        )
        for name in ("grpc._channel", "grpc.aio._channel"):
            patches.on_import(name, partial(self._watch_grpc, patches))

    def _watch_websockets(self, patches: Patches, module: ModuleType) -> None:
        connector = getattr(module, "reconnect", module.connect)  # where there is one, `connect` goes through it
        if isinstance(connector, type):
            patches.wrap(connector, "__init__", self._make_connector)
        else:
            patches.wrap(module, "connect", self._connect)

    def _watch_grpc(self, patches: Patches, module: ModuleType) -> None:
        for kind in [value for name, value in vars(module).items() if name.endswith("MultiCallable")]:
            for method in vars(kind).keys() & {"__call__", "with_call", "future"}:
                patches.wrap(kind, method, self._call)


def _handshake_headers(options: Mapping[str, Any]) -> dict[Any, Any]:
    """Each library has its own option for them, which takes a mapping, pairs or lines."""
    given = options.get("additional_headers") or options.get("extra_headers") or options.get("header") or {}
    if callable(given):
        given = {}
    entries = getattr(given, "raw_items", getattr(given, "items", lambda: given))()
    pairs = (each.partition(": ")[::2] if isinstance(each, str) else each for each in entries)
    return {"User-Agent": options.get("user_agent_header") or ""} | dict(pairs)
