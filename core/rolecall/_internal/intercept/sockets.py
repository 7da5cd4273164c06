"""Calls a check before each connection. The check refuses one by raising."""

import ipaddress
import os
import re
import socket
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from rolecall._internal.intercept.patches import Patches, Wrapper

NO_GRPC_SERVER = f"unix:{os.devnull}"


class Connections:
    def __init__(self, check_host: Callable[[str], None]) -> None:
        """`check_host` gets hosts other than this machine."""
        self.is_on = True

        def look_up(host: Any, *args: Any, **kwargs: Any) -> None:
            name = host.decode(errors="replace") if isinstance(host, bytes) else host or ""
            if self.is_on and not _is_local(name):
                check_host(name)

        def connect(sock: socket.socket, *args: Any) -> None:
            if sock.family in (socket.AF_INET, socket.AF_INET6) and args and isinstance(args[-1], tuple):
                look_up(args[-1][0])

        def open_channel(wrapped: Callable[..., Any], instance: None, args: Any, kwargs: Any) -> Any:
            """gRPC connects in native code, at the first call. Many clients open a channel that they never use."""
            target, args = (args[0], args[1:]) if args else (kwargs.pop("target"), ())
            try:
                if not target.startswith("unix"):
                    look_up(urlsplit("//" + grpc_address(target)).hostname)
            except ConnectionRefusedError:
                target = NO_GRPC_SERVER
            return wrapped(target, *args, **kwargs)

        self._look_up, self._connect, self._open_channel = after(look_up), after(connect), open_channel

    def watch(self, patches: Patches) -> None:
        for name in ("getaddrinfo", "gethostbyname"):
            patches.wrap(socket, name, self._look_up)
        for name in ("connect", "connect_ex", "sendto"):
            patches.wrap(socket.socket, name, self._connect)
        for name in ("grpc", "grpc.aio"):
            patches.on_import(name, partial(self._watch_grpc, patches))

    def _watch_grpc(self, patches: Patches, module: ModuleType) -> None:
        for name in ("insecure_channel", "secure_channel"):
            patches.wrap(module, name, self._open_channel)


def grpc_address(target: str) -> str:
    """Without the name of its resolver."""
    return re.sub("^(dns|ipv4|ipv6):/*", "", target)


def after(check: Callable[..., None]) -> Wrapper:
    """Calls the function only after the check, which gets the same arguments."""

    def wrapper(wrapped: Callable[..., Any], instance: Any, args: Any, kwargs: Any) -> Any:
        if instance is None:
            check(*args, **kwargs)
        else:
            check(instance, *args, **kwargs)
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
