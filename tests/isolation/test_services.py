"""An isolated app connects only to its own servers, and to those that the user allows."""

import socket
import tempfile
import threading

import pytest

from rolecall import RolecallError
from rolecall._internal.isolation.services import Address


class Service:
    """It counts its connections, and closes each at once."""

    def __init__(self, listening):
        self.socket, self.connections = listening, 0
        self.port = listening.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        try:
            while connection := self.socket.accept()[0]:
                self.connections += 1
                connection.close()
        except OSError:
            pass


@pytest.fixture
def service():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield Service(listening)
        listening.shutdown(socket.SHUT_RDWR)


# Each ends only when the service has closed the connection.
CLIENTS = {
    "socket": "socket.create_connection(('127.0.0.1', PORT)).recv(1)",
    "_socket": "import _socket; (plain := _socket.socket()).connect(('127.0.0.1', PORT)); plain.recv(1)",
    "asyncio": "asyncio.run(read())",
    "urllib.request": "import urllib.request; urllib.request.urlopen(f'http://127.0.0.1:{PORT}')",
    "httpx": "import httpx; httpx.get(f'http://127.0.0.1:{PORT}')",
}
NATIVE_CLIENTS = {
    "uvloop": "import uvloop; uvloop.run(read())",
    "psycopg": "import psycopg; psycopg.connect(f'postgresql://me@127.0.0.1:{PORT}/db')",
    "psycopg.connection_async": "import psycopg; asyncio.run(psycopg.AsyncConnection.connect(host='127.0.0.1', port=PORT))",
    "psycopg2": "import psycopg2; psycopg2.connect(host='127.0.0.1', port=PORT)",
    "mysql.connector": "import mysql.connector; mysql.connector.connect(host='127.0.0.1', port=PORT, user='me')",
    "pymssql": "import pymssql; pymssql.connect(f'127.0.0.1:{PORT}', 'me', 'dummy', login_timeout=1)",
    "oracledb": "import oracledb; oracledb.connect(f'me/dummy@127.0.0.1:{PORT}/db')",
    "curl_cffi": "import curl_cffi; curl_cffi.get(f'http://127.0.0.1:{PORT}')",
    "grpc": "import grpc; grpc.insecure_channel(f'127.0.0.1:{PORT}').unary_unary('/a/b')(b'', timeout=5)",
}
READ = """
async def read():
    reader, writer = await asyncio.open_connection('127.0.0.1', PORT)
    await reader.read()
"""


@pytest.mark.parametrize("client", [*CLIENTS, *(pytest.param(each, marks=pytest.mark.slow) for each in NATIVE_CLIENTS)])
def test_a_service_is_reached_only_if_it_is_allowed(isolated, needs_package, service, client):
    needs_package(client.partition(".")[0])
    code = f"PORT = {service.port}{READ}try:\n    {(CLIENTS | NATIVE_CLIENTS)[client]}\nexcept Exception:\n    pass"
    result = isolated(code)
    assert service.connections == 0 and f"give --allow-service {service.address}" in result.error
    result = isolated(code, allow_service=(f"localhost:{service.port}",))
    assert service.connections > 0 and not result.refusals.services


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2", "mysql.connector"])
def test_a_driver_fails_with_its_own_error(isolated, needs_package, service, driver):
    needs_package(driver.partition(".")[0])
    code = f"""
        import {driver} as driver
        try:
            driver.connect(host='localhost', port={service.port})
        except driver.OperationalError as error:
            print(error)
    """
    assert isolated.prints(code) == ["Connection refused by Rolecall's isolation"]


def test_another_machine_is_refused_before_its_name_is_looked_up(isolated):
    code = """
        sys.addaudithook(lambda event, args: event == 'socket.getaddrinfo' and os._exit(3))
        socket.create_connection(('db.invalid', 5432))
    """
    assert isolated(code).error.endswith("give --allow-service db.invalid:5432")


def test_a_unix_socket_and_a_datagram_are_services_too(isolated):
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(path := f"{folder}/socket", family=socket.AF_UNIX),
        socket.socket(type=socket.SOCK_DGRAM) as datagrams,
    ):
        datagrams.bind(("127.0.0.1", 0))
        address = "127.0.0.1:%d" % datagrams.getsockname()[1]  # noqa: UP031
        code = f"""
            print(socket.socket(socket.AF_UNIX).connect_ex({path!r}) == 0)
            socket.socket(type=socket.SOCK_DGRAM).sendto(b'!', {datagrams.getsockname()})
        """
        refused, allowed = isolated(code), isolated(code, allow_service=(path, address))
        assert (refused.printed, list(refused.refusals.services)) == (["False"], [path, address])
        assert (allowed.printed, allowed.failure, datagrams.recv(9)) == (["True"], "no_team", b"!")


def test_the_app_reaches_its_own_server(isolated):
    code = """
        import multiprocessing
        with socket.create_server(('', 0)) as server:
            port = server.getsockname()[1]
        print(socket.socket().connect_ex(('localhost', port)) == 0)  # not yet
        with socket.create_server(('', port)) as server:
            socket.create_connection(('localhost', port)).send(b'!')
            print(server.accept()[0].recv(1))
        with multiprocessing.get_context('fork').Manager() as manager:
            print(manager.list([1]))
    """
    result = isolated(code)
    assert (result.printed, result.refusals.notes()) == (["False", "b'!'", "[1]"], []), result.error


def test_landlock_refuses_what_other_native_code_connects_to(isolated, has_landlock, service):
    code = f"""
        import ctypes
        address = socket.AF_INET.to_bytes(2, sys.byteorder) + ({service.port}).to_bytes(2, 'big') + bytes([127, 0, 0, 1]) + bytes(8)
        client = socket.socket()
        print(ctypes.CDLL(None).connect(client.fileno(), address, 16))
    """
    assert isolated.prints(code) == ["-1" if has_landlock else "0"]


@pytest.mark.parametrize("text", ["localhost", "5432", "db:port", "db:70000", "http://db:80", ":80"])
def test_an_address_that_is_none_is_refused(text):
    with pytest.raises(RolecallError, match=f"--allow-service {text}: expected HOST:PORT"):
        Address.parse(text)


@pytest.mark.parametrize("text", ["db:5432", "[::1]:6379", "/run/db.sock"])
def test_an_address_is_shown_as_it_is_given(text):
    assert str(Address.parse(text)) == text
