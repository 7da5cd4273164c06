"""Connections to PostgreSQL that do not depend on the server's settings, nor wait for it without end."""

import re
import time
from collections.abc import Generator
from typing import Any
from urllib.parse import unquote, urlsplit

import sqlalchemy as sa

_CONNECT_SECONDS = 5
_PORT = 5432
_PARTS = re.compile(r"(.*?://(?:[^?]*@)?)([^/?]*)(.*)", re.S)  # up to the hosts, the hosts, and the rest


def parse(address: str) -> sa.URL:
    """libpq's URLs may list several hosts, or name a socket's folder as one. SQLAlchemy takes those as options."""
    start, hosts, rest = _PARTS.fullmatch(address).groups()  # type: ignore[union-attr]
    if "," not in hosts and "%" not in hosts:
        url = sa.make_url(address)
    else:
        places = [urlsplit(f"//{each}") for each in hosts.split(",")]
        names = (unquote(each.netloc.rpartition(":")[0] if each.port else each.netloc).strip("[]") for each in places)
        ports = (str(each.port or _PORT) for each in places)
        url = sa.make_url(start + rest).update_query_dict({"host": ",".join(names), "port": ",".join(ports)})
    backend, _, driver = url.drivername.partition("+")
    return url.set(drivername=f"postgresql+{driver or 'psycopg'}") if backend in ("postgres", "postgresql") else url


def missing_driver(url: sa.URL, error: ImportError) -> str:
    driver = url.get_driver_name()
    if driver != "psycopg":
        return f"its driver {driver} is not installed; install that, or take +{driver} out of the URL"
    cause = "PostgreSQL needs its driver" if error.name == "psycopg" else "psycopg is installed, but finds no libpq"
    return f'{cause}: pip install "rolecall[postgres]"'


def create_engine(url: sa.URL, timeout: float) -> sa.Engine:
    given: dict[str, Any] = {"connect_timeout": _CONNECT_SECONDS, "tcp_user_timeout": int(timeout * 1000)}
    if "," in str(url.query.get("host", "")):  # a standby takes no writes
        given["target_session_attrs"] = "read-write"
    engine = sa.create_engine(
        url,
        connect_args={name: value for name, value in given.items() if name not in url.query},
        isolation_level="READ COMMITTED",  # at a stricter level, requests that share nothing but a table fail
        pool_pre_ping=True,
        pool_size=4,
        max_overflow=4,
        pool_timeout=timeout,
    )
    if url.get_driver_name() == "psycopg":
        _give_up_on_silence(engine, timeout)
    return engine


def limits(timeout: float) -> str:
    """The first statement of a write.

    Nothing may outlast a transaction: behind pgbouncer the next one has another connection. A process that is paused
    in the middle of one loses it, and so holds nobody up for longer than they will wait.
    """
    milliseconds = max(int(timeout * 1000), 2)
    return (
        f"SELECT set_config('lock_timeout', '{milliseconds}', true), "
        f"set_config('idle_in_transaction_session_timeout', '{milliseconds * 2 // 3}', true)"
    )


def _give_up_on_silence(engine: sa.Engine, timeout: float) -> None:
    """libpq's timeouts miss a server, or a proxy, that takes our packets and never answers."""
    import psycopg

    class Connection(psycopg.Connection[Any]):
        def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
            try:
                return super().wait(_within(timeout, gen), *args, **kwargs)
            except TimeoutError:
                self.pgconn.finish()
                raise psycopg.OperationalError(f"the server has not answered for {timeout:g} seconds") from None

    @sa.event.listens_for(engine, "do_connect")
    def connect(dialect: Any, record: Any, args: Any, options: Any) -> Any:
        return Connection.connect(*args, **options, prepare_threshold=None)  # they would collide behind pgbouncer


def _within(seconds: float, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """psycopg resumes an operation's steps ten times a second, whether or not its socket is ready."""
    ready, deadline = None, time.monotonic() + seconds
    while True:
        try:
            wanted = steps.send(ready)
        except StopIteration as done:
            return done.value
        if time.monotonic() > deadline:
            raise TimeoutError
        ready = yield wanted
