"""Keeps the app from connecting to anything but its own servers and the services that the user allows."""

import asyncio
import errno
import ipaddress
import os
import socket
import stat
from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any, NamedTuple

from rolecall._internal.errors import RolecallError
from rolecall._internal.intercept.http import is_sending
from rolecall._internal.intercept.patches import patch_on_import
from rolecall._internal.isolation import landlock
from rolecall._internal.isolation.hooks import Function, Hooks
from rolecall._internal.isolation.refusals import Refusals

AUDITED = ("socket.connect", "socket.sendto", "socket.sendmsg")
_THIS_MACHINE = ("", "localhost", "127.0.0.1", "::1", "0.0.0.0", "::", "::ffff:127.0.0.1")


class Address(NamedTuple):
    host: str  # or the path of a Unix socket
    port: int | None = None

    @staticmethod
    def parse(text: str) -> "Address":
        if text.startswith(("/", "@")):
            return Address(text)
        host, _, port = text.rpartition(":")
        if not (host and port.isascii() and port.isdigit() and 0 < int(port) < 65536) or "/" in host:
            raise RolecallError(
                f"--allow-service {text}: expected HOST:PORT, such as localhost:5432, or the path of a Unix socket"
            )
        return Address(host.strip("[]"), int(port))

    def __str__(self) -> str:
        if self.port is None:
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def key(self) -> "Address":
        """Equal for the spellings of one address."""
        if self.port is None:
            return Address(os.path.realpath(self.host) if self.host.startswith("/") else self.host)
        host = self.host.lower().rstrip(".")
        return Address("localhost" if host in _THIS_MACHINE else host, self.port)

    @property
    def is_local(self) -> bool:
        host = self.key.host if self.port is not None else "localhost"
        with suppress(ValueError):
            return ipaddress.ip_address(host).is_loopback
        return host == "localhost" or host.endswith(".localhost")


class Services:
    def __init__(self, allowed: Sequence[Address], allow_network: bool, is_live: bool, refusals: Refusals) -> None:
        self._allowed = {each.key for each in allowed}
        self._allow_network, self._is_live, self._refusals = allow_network, is_live, refusals
        self._names: dict[Address, Address] = {}  # what the app looked up, for each address that it got
        self._pid = os.getpid()
        self._inherited = _open_sockets()  # a fork has its parent's, which are not the app's servers

    def allows(self, address: Address) -> bool:
        """An address that is not allowed is noted in the refusals."""
        named = self._names.get(address, address)
        is_allowed = (
            not self._allowed.isdisjoint((address.key, named.key))
            or is_sending()  # a request to the model, in a live run
            or (self._is_served_here(address) if address.is_local else self._allow_network)
        )
        if is_allowed:  # the app may have been waiting for its own server to start
            self._refusals.services.pop(str(named), None)
        else:
            self._refusals.services[str(named)] = None
        return is_allowed

    def check(self, address: Address, error: type[Exception] | None = None) -> None:
        """Raises that error, or else ConnectionRefusedError."""
        if not self.allows(address):
            message = "Connection refused by Rolecall's isolation"
            raise error(message) if error else ConnectionRefusedError(errno.ECONNREFUSED, message)

    def check_look_up(self, host: str, port: int | None) -> None:
        """A look-up of another machine's name is a request to a name server."""
        address = Address(host, port or 0)
        is_named = any(each.host == address.key.host for each in self._allowed)
        if address.is_local or _is_numeric(host) or is_named or self._allow_network or self._is_live:
            return
        if port:
            self.check(address)
        raise socket.gaierror(socket.EAI_NONAME, f"Rolecall's isolation refused to look up {host}")

    def found(self, host: str, port: int | None, numbers: list[str]) -> None:
        ports = [port] if port else [each.port for each in self._allowed if each.host == host.lower()]
        self._names |= {Address(number, each): Address(host, each) for number in numbers for each in ports}

    def _is_served_here(self, address: Address) -> bool:
        import psutil

        app = psutil.Process(self._pid)
        for process in (app, *app.children(recursive=True)):
            connections = getattr(process, "net_connections", None) or process.connections  # before psutil 6
            with suppress(psutil.Error):
                for each in connections("unix" if address.port is None else "inet"):
                    if each.laddr and not each.raddr and each.fd not in self._inherited:
                        bound = Address(each.laddr) if isinstance(each.laddr, str) else Address(*each.laddr)
                        if bound.key == address.key:
                            return True
        return False


def _open_sockets() -> set[int]:
    found = set()
    for descriptor in map(int, os.listdir("/dev/fd") if os.path.isdir("/dev/fd") else []):
        with suppress(OSError):
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                found.add(descriptor)
    return found


hooks = Hooks[Services]()


def install() -> None:
    hooks.add(socket, "getaddrinfo", _look_up)
    for name in ("gethostbyname", "gethostbyname_ex", "gethostbyaddr"):
        hooks.add(socket, name, _look_up_name)
    for name in ("connect", "sendto"):
        hooks.add(socket.socket, name, _connect)
    hooks.add(socket.socket, "connect_ex", _connect_with_code)
    hooks.add_on_import("asyncio.proactor_events:BaseProactorEventLoop.sock_connect", _connect_on_windows)
    patch_on_import("uvloop", _use_plain_loop)


def audit(args: tuple[Any, ...]) -> None:
    """For a socket that is made without the class in `socket`."""
    if (services := hooks.active) and args[1]:
        with hooks.bypassed():
            services.check(_address(args[1]))


def _use_plain_loop(uvloop: ModuleType) -> None:
    """Its own loop opens sockets and starts programs in native code."""
    vars(uvloop)["Loop"] = asyncio.SelectorEventLoop


def _text(host: Any) -> str:
    return os.fsdecode(bytes(host)) if isinstance(host, bytes | bytearray) else str(host or "")


def _is_numeric(host: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(host))
    return False


def _address(given: Any) -> Address:
    if isinstance(given, tuple):
        return Address(_text(given[0]), given[1])
    path = _text(given)
    return Address("@" + path[1:] if path.startswith("\0") else os.path.abspath(path))


def _look_up(services: Services, original: Function, host: Any, port: Any, *args: Any, **options: Any) -> Any:
    number = int(port) if _text(port).isdigit() else None
    services.check_look_up(_text(host), number)
    found = original(host, port, *args, **options)
    services.found(_text(host), number, [each[4][0] for each in found])
    return found


def _look_up_name(services: Services, original: Function, host: Any) -> Any:
    services.check_look_up(_text(host), None)
    found = original(host)
    services.found(_text(host), None, [found] if isinstance(found, str) else found[2])
    return found


def _connect(services: Services, original: Function, sock: socket.socket, *args: Any) -> Any:
    if sock.family not in (socket.AF_INET, socket.AF_INET6, getattr(socket, "AF_UNIX", None)):
        return original(sock, *args)
    services.check(_address(args[-1]))
    return landlock.unconfined(hooks.bypassed()(original), sock, *args)


def _connect_with_code(services: Services, original: Function, sock: socket.socket, address: Any) -> Any:
    try:
        return _connect(services, original, sock, address)
    except ConnectionRefusedError:
        return errno.ECONNREFUSED


def _connect_on_windows(services: Services, original: Function, loop: Any, sock: socket.socket, address: Any) -> Any:
    """There, asyncio connects without the socket's own method."""
    services.check(_address(address))
    return original(loop, sock, address)
