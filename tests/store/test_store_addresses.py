"""libpq's URLs, and the driver that one needs."""

import pytest

import rolecall
from rolecall._internal.store import postgres
from rolecall._internal.store.store import RunStore
from support import run_of, say


@pytest.mark.parametrize(
    ("hosts", "names", "ports"),
    [
        ("one:1,two", "one,two", "1,5432"),
        ("[::1]:7,[::1]", "::1,::1", "7,5432"),
        ("%2Frun%2FPg:9", "/run/Pg", "9"),
    ],
)
def test_several_hosts_or_a_socket_become_options(hosts, names, ports):
    url = postgres.parse(f"postgres://me:p%40ss,1@{hosts}/runs?sslmode=require")
    assert (url.drivername, url.password, url.database) == ("postgresql+psycopg", "p@ss,1", "runs")
    assert dict(url.query) == {"host": names, "port": ports, "sslmode": "require"}


@pytest.mark.slow
@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_a_host_that_is_down_is_passed_over(store):
    with rolecall.capture(store=store.replace("@", "@127.0.0.1:9,")) as recorder:
        recorder.message("clerk", "Hello.")
        recorder.stop()
    assert rolecall.Store(store).get(recorder.run.id).id == recorder.run.id


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("postgresql+pg8000://u@127.0.0.1:9/d", "its driver pg8000 is not installed"),
        ("postgresql://u:hunter22@127.0.0.1:9,127.0.0.1:x/d", "its port is no number"),
    ],
)
def test_an_error_names_the_real_cause(shell, address, cause):
    done = shell("runs", "list", "--store", address)
    done.refused(cause)
    assert "hunter22" not in done.err


def test_reading_a_store_keeps_this_processs_locks_so_no_later_run_is_lost(shell):
    def keep():
        run = run_of(say("clerk"))
        with opened.writing() as connection:
            opened.save(connection, run, run.model_dump_json(), None, status="pass")

    opened = RunStore(store := str(shell.folder / "runs.db"), create=True)
    keep()
    assert len(rolecall.read(store)) == 1
    shell.is_cold = True
    count = "import sqlite3; db = sqlite3.connect('runs.db'); print(*db.execute('SELECT count(*) FROM rolecall_runs')); db.close()"
    assert shell.python("-c", count).out == "(1,)\n"  # if it took itself for the last user, it has deleted the log
    keep()
    assert shell.python("-c", count).out == "(2,)\n"
