"""Shows a function each connection, and each request by an HTTP client other than httpx. It refuses by raising."""

import http.client
import ipaddress
import socket
from collections.abc import Callable
from typing import Any

from rolecall._internal.intercept.patches import Patches, Wrapper


class Watching:
    def __init__(self, check_host: Callable[[str], None], check_request: Callable[[str, Any, Any, str], None]) -> None:
        """`check_host` gets hosts other than this machine. `check_request` gets the method, URL, body and client."""

        def look_up(host: Any, *args: Any, **kwargs: Any) -> None:
            name = host.decode(errors="replace") if isinstance(host, bytes) else host or ""
            if not _is_local(name):
                check_host(name)

        def connect(sock: socket.socket, *args: Any) -> None:
            if sock.family in (socket.AF_INET, socket.AF_INET6) and args and isinstance(args[-1], tuple):
                look_up(args[-1][0])

        def put_request(connection: Any, method: str, url: str, *args: Any, **kwargs: Any) -> None:
            check_request(method, url, None, "http.client")

        def request(connection: Any, method: str, url: str, body: Any = None, *args: Any, **kwargs: Any) -> None:
            check_request(method, url, body, "http.client")

        def requests_send(adapter: Any, request: Any, *args: Any, **kwargs: Any) -> None:
            check_request(request.method, request.url, request.body, "requests")

        def aiohttp_request(session: Any, method: str, str_or_url: Any, **kwargs: Any) -> None:
            check_request(method, str_or_url, kwargs.get("json") or kwargs.get("data"), "aiohttp")

        self._standard = [
            *((socket, name, _after(look_up)) for name in ("getaddrinfo", "gethostbyname")),
            *((socket.socket, name, _after(connect)) for name in ("connect", "connect_ex", "sendto")),
            (http.client.HTTPConnection, "putrequest", _after(put_request)),
            (http.client.HTTPConnection, "request", _after(request)),
        ]
        self._requests, self._aiohttp = _after(requests_send), _after(aiohttp_request)

    def install(self, patches: Patches) -> None:
        for owner, name, wrapper in self._standard:
            patches.wrap(owner, name, wrapper)
        patches.on_import("requests", lambda module: patches.wrap(module.adapters.HTTPAdapter, "send", self._requests))
        patches.on_import("aiohttp", lambda module: patches.wrap(module.ClientSession, "_request", self._aiohttp))


def _after(check: Callable[..., None]) -> Wrapper:
    def wrapper(wrapped: Callable[..., Any], instance: Any, args: Any, kwargs: Any) -> Any:
        check(*args, **kwargs) if instance is None else check(instance, *args, **kwargs)
        return wrapped(*args, **kwargs)

    return wrapper


def _is_local(host: str) -> bool:
    name = host.lower().rstrip(".")
    try:
        address = ipaddress.ip_address(name.partition("%")[0])
    except ValueError:
        return name in ("", "localhost") or name.endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified
