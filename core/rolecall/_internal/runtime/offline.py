"""Keeps an offline capture offline: dummy keys, no connection past loopback, no model request by other clients."""

import http.client
import ipaddress
import json
import socket
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.providers.detect import DUMMY_KEY, foreign_api
from rolecall._internal.runtime.model_calls import offline_scopes, refuse_foreign, refuse_ownerless
from rolecall._internal.runtime.scope import current

_PROVIDERS = (
    *("ANTHROPIC", "AZURE", "AZURE_OPENAI", "CEREBRAS", "COHERE", "DASHSCOPE", "DEEPSEEK", "FIREWORKS"),
    *("GEMINI", "GOOGLE", "GROQ", "MISTRAL", "OPENAI", "OPENROUTER", "TOGETHER", "XAI"),
)


def use_dummy_keys(patches: Patches) -> None:
    for provider in _PROVIDERS:
        patches.setenv(f"{provider}_API_KEY", DUMMY_KEY)


def ignore_proxies(patches: Patches) -> None:
    """A proxy on loopback would lead anywhere."""
    patches.setenv("no_proxy", "*")
    patches.setenv("NO_PROXY", "*")


def watch_connections(patches: Patches) -> None:
    patches.wrap(socket, "getaddrinfo", _look_up)
    patches.wrap(socket, "gethostbyname", _look_up)
    for name in ("connect", "connect_ex", "sendto"):
        patches.wrap(socket.socket, name, _connect)
    patches.wrap(http.client.HTTPConnection, "putrequest", _put_request)
    patches.wrap(http.client.HTTPConnection, "request", _request)
    patches.on_import("requests", lambda module: patches.wrap(module.adapters.HTTPAdapter, "send", _requests_send))
    patches.on_import("aiohttp", lambda module: patches.wrap(module.ClientSession, "_request", _aiohttp_request))


def _is_local(host: Any) -> bool:
    name = (host.decode(errors="replace") if isinstance(host, bytes) else host or "").lower().rstrip(".")
    try:
        address = ipaddress.ip_address(name.partition("%")[0])
    except ValueError:
        return name in ("", "localhost") or name.endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _check(host: Any) -> None:
    scope = current()
    if scope and scope.backend.sealed and not scope.sessions[-1].allow_network and not _is_local(host):
        name = host.decode(errors="replace") if isinstance(host, bytes) else host
        message = f"a connection to {name} was refused: the run is offline (see --allow-network)"
        scope.sessions[-1].warn(message)
        raise ConnectionRefusedError(message)


def _look_up(original: Callable[..., Any], host: Any, *args: Any, **kwargs: Any) -> Any:
    _check(host)
    return original(host, *args, **kwargs)


def _connect(original: Callable[..., Any], sock: socket.socket, *args: Any) -> Any:
    if sock.family in (socket.AF_INET, socket.AF_INET6) and args and isinstance(args[-1], tuple):
        _check(args[-1][0])
    return original(sock, *args)


def _check_request(method: str, url: Any, body: Any, client: str) -> None:
    """Only httpx is answered. A model request by another client is refused, even to loopback."""
    scope, path = current(), urlsplit(str(url)).path.rstrip("/")
    if method.upper() != "POST" or not (scope.backend.offline if scope else offline_scopes):
        return
    if isinstance(body, bytes | str):
        try:
            body = json.loads(body)
        except (ValueError, RecursionError):
            body = None
    if name := foreign_api(path, body):
        raise refuse_foreign(scope, f"{name} through {client}", path) if scope else refuse_ownerless(path)


def _put_request(original: Callable[..., Any], connection: Any, method: str, url: str, *args: Any, **more: Any) -> Any:
    _check_request(method, url, None, "http.client")
    return original(connection, method, url, *args, **more)


def _request(
    original: Callable[..., Any], connection: Any, method: str, url: str, body: Any = None, *args: Any, **more: Any
) -> Any:
    _check_request(method, url, body, "http.client")
    return original(connection, method, url, body, *args, **more)


def _requests_send(original: Callable[..., Any], adapter: Any, request: Any, *args: Any, **more: Any) -> Any:
    _check_request(request.method, request.url, request.body, "requests")
    return original(adapter, request, *args, **more)


async def _aiohttp_request(
    original: Callable[..., Any], session: Any, method: str, str_or_url: Any, **more: Any
) -> Any:
    _check_request(method, str_or_url, more.get("json") or more.get("data"), "aiohttp")
    return await original(session, method, str_or_url, **more)
