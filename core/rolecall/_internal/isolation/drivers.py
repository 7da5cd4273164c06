"""Refuses the well-known clients that connect in native code, where Python's hooks on sockets do not see it."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import zip_longest
from typing import Any
from urllib.parse import urlsplit

from rolecall._internal.intercept.sockets import NO_GRPC_SERVER, grpc_address
from rolecall._internal.isolation.hooks import Function, Hooks
from rolecall._internal.isolation.services import Address, Services

hooks = Hooks[Services]()

# (the positional arguments, the keyword arguments) -> where the call would connect
_Addresses = Callable[[tuple[Any, ...], dict[str, Any]], Iterator[Address]]


def install() -> None:
    mysql, sql_server = partial(_host_and_port, 3306), partial(_host_and_port, 1433)
    drivers: dict[str, _Addresses] = {
        "psycopg:connect": _psycopg,
        "psycopg:Connection.connect": _psycopg,
        "psycopg:AsyncConnection.connect": _psycopg,
        "psycopg2:_connect": _psycopg2,
        "MySQLdb.connections:Connection.__init__": lambda args, options: mysql(args[1:], options),
        "mysql.connector.abstracts:MySQLConnectionAbstract.connect": _mysql_connector,
        "mariadb:connect": mysql,
        "pymssql:connect": sql_server,
        "pyodbc:connect": _odbc,
        "cx_Oracle:connect": _oracle,
        "oracledb:connect": _oracle,
        "oracledb:create_pool": _oracle,
        "curl_cffi.requests.session:Session.request": _url,
        "curl_cffi.requests.session:AsyncSession.request": _url,
    }
    for target, addresses in drivers.items():
        hooks.add_on_import(target, partial(_check, target, addresses))
    for module in ("grpc", "grpc.aio"):
        for name in ("insecure_channel", "secure_channel"):
            hooks.add_on_import(f"{module}:{name}", _open_channel)


def _check(
    target: str, addresses: _Addresses, services: Services, original: Function, /, *args: Any, **options: Any
) -> Any:
    """It raises the error that the driver has for a server that is down, since the app may handle that one."""
    package = "mysql.connector" if target.startswith("mysql.") else re.split("[.:]", target)[0]
    for address in addresses(args, options):
        services.check(address, getattr(sys.modules[package], "OperationalError", None))
    return original(*args, **options)


def _open_channel(services: Services, original: Function, target: str, *args: Any, **options: Any) -> Any:
    """gRPC connects only at the first call, and many clients open a channel that they never use."""
    named = grpc_address(target)
    address = Address(re.sub("^unix:(//)?", "", named)) if named.startswith("unix:") else _with_port(named, 443)
    return original(target if services.allows(address) else NO_GRPC_SERVER, *args, **options)


def _with_port(server: str, default: Any) -> Address:
    """Of `host`, `host:port`, or SQL Server's `host,port` and `host\\instance`."""
    found = re.fullmatch(r"\[?(.*?)\]?(?:\\\w+)?(?:[:,](\d+))?", server)
    assert found
    return Address(found[1] if found[1] not in ("", ".") else "localhost", int(found[2] or default))


def _libpq(settings: dict[str, Any]) -> Iterator[Address]:
    hosts = settings.get("host") or settings.get("hostaddr") or os.environ.get("PGHOST") or ""
    ports = str(settings.get("port") or os.environ.get("PGPORT") or "").split(",")
    for host, port in zip_longest(hosts.split(","), ports, fillvalue=ports[-1]):
        if host.startswith("/"):
            yield Address(os.path.join(host, f".s.PGSQL.{port or 5432}"))
        else:
            yield Address(host or "localhost", int(port or 5432))


def _psycopg(args: tuple[Any, ...], options: dict[str, Any]) -> Iterator[Address]:
    conninfo = next((each for each in args if isinstance(each, str)), options.get("conninfo", ""))
    return _libpq(sys.modules["psycopg.conninfo"].conninfo_to_dict(conninfo) | options)


def _psycopg2(args: tuple[Any, ...], options: dict[str, Any]) -> Iterator[Address]:
    return _libpq(sys.modules["psycopg2.extensions"].parse_dsn(args[0]))


def _host_and_port(default: int, args: tuple[Any, ...], options: dict[str, Any]) -> Iterator[Address]:
    if options.get("unix_socket"):
        yield Address(options["unix_socket"])
    else:
        server = options.get("host") or options.get("server") or (args[0] if args else "")
        yield _with_port(server, options.get("port") or default)


def _mysql_connector(args: tuple[Any, ...], options: dict[str, Any]) -> Iterator[Address]:
    """It may connect again, to the server that it had."""
    had = {"host": args[0].server_host, "port": args[0].server_port, "unix_socket": args[0].unix_socket}
    return _host_and_port(3306, (), had | options)


def _odbc(args: tuple[Any, ...], options: dict[str, Any]) -> Iterator[Address]:
    """A data source's name stands for its host, since only the driver manager knows that."""
    pairs = [*(pair.partition("=")[::2] for pair in (args[0] if args else "").split(";")), *options.items()]
    settings = {name.strip().lower(): str(value).strip(" {}") for name, value in pairs}
    server = settings.get("server") or settings.get("host") or settings.get("dsn") or ""
    yield _with_port(server.removeprefix("tcp:"), settings.get("port") or 1433)


def _oracle(args: tuple[Any, ...], options: dict[str, Any]) -> Iterator[Address]:
    name = str(options.get("dsn") or (args[-1] if args else "")).rpartition("@")[2]
    if described := re.search(r"HOST\s*=\s*([^)\s]+).*?PORT\s*=\s*(\d+)", name, re.I | re.S):
        yield Address(described[1], int(described[2]))
    else:
        server = options.get("host") or re.sub(r"^(\w+:)?//", "", name).partition("/")[0]
        yield _with_port(server, options.get("port") or 1521)


def _url(args: tuple[Any, ...], options: dict[str, Any]) -> Iterator[Address]:
    url = options.get("url") or args[2]
    parts = urlsplit(url if "://" in url else args[0].base_url or f"http://{url}")
    yield Address(parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80))
