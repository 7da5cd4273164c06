import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa
from click.testing import CliRunner

import rolecall
from rolecall._internal.cli.runs import runs as command
from rolecall._internal.store import database
from rolecall._internal.store.store import Store
from support import FIXTURES, run_of, said, say


def keep(store, text="hello", **owners):
    with rolecall.capture(store=store, contract={}, **owners) as recorder:
        recorder.message("a", text)
        recorder.stop()
    return recorder.run.id


def runs(store, *words):
    return CliRunner().invoke(command, [*map(str, words), "--store", store], catch_exceptions=False).stdout


def listed(store, *filters):
    return [json.loads(line)["id"] for line in runs(store, "list", "--json", *filters).splitlines()]


def test_runs_are_listed_and_deleted_by_their_owners(store):
    a, b, c = (
        keep(store, tenant="t1", actor="pat@example.org"),
        keep(store, tenant="t1"),
        keep(store, trace_id="x'; --"),
    )
    assert (listed(store, "--tenant", "t1"), listed(store, "--actor", "pat@example.org")) == ([a, b], [a])
    assert "pat@" not in runs(store, "list") and listed(store, "--trace-id", "x'; --", "--status", "pass") == [c]
    with pytest.raises(rolecall.RolecallError, match="nothing was deleted"):
        runs(store, "delete", "--tenant", "t1")
    runs(store, "delete", "--tenant", "t1", "--yes")
    assert listed(store) == [c]


def test_prune_spares_the_young_and_the_linked(store):
    linked, _ = keep(store), keep(store)
    runs(store, "link", linked, "INC-1")
    assert "Deleted 0" in runs(store, "prune", "--older-than", "1h", "--yes")
    runs(store, "prune", "--older-than", "0d", "--yes")
    assert listed(store) == [linked]


def test_a_store_is_checked_like_a_file_and_an_import_replaces_nothing(store, shell):
    runs(store, "import", shell.write("a.json", run_of(say("a", None, "nul \0"), id="r")))
    runs(store, "import", shell.write("b.json", run_of(say("b"), id="r")))
    assert [said(run) for run in rolecall.read(store)] == [[("a", "nul \0")]]
    assert shell("check", store, "--contract", shell.write("c.yaml", {"roles": {"b": {}}})).code == 1


def test_eight_processes_write_at_once_to_a_store_that_none_has_made(store):
    code = f"import rolecall\nwith rolecall.capture(store={store!r}) as r:\n    for n in range(15): r.message('a', str(n)); r.stop()"
    writers = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(8)]
    assert [writer.wait() for writer in writers] == [0] * 8 and len(listed(store)) == 120


def test_a_newer_schema_is_refused(store):
    with Store(store, create=True).writing() as connection:
        connection.execute(sa.text("UPDATE rolecall_meta SET version = 2"))
    with pytest.raises(rolecall.RolecallError, match="upgrade Rolecall"):
        Store(store)


def test_deletion_leaves_no_bytes_or_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE", 0.1)
    store = str(tmp_path / "runs.db")
    for n in range(60):
        keep(store, f"{'gone' if n % 2 else 'kept'}-text " * (n * 9 + 1), tenant=str(n % 2))
    with closing(sqlite3.connect(store, isolation_level=None)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM rolecall_runs").fetchone()
        with pytest.raises(rolecall.RolecallError, match="still in its log"):
            runs(store, "delete", "--tenant", "1", "--yes")
    runs(store, "prune", "--older-than", "9d")
    written = b"".join(path.read_bytes() for path in tmp_path.glob("runs.db*"))
    assert b"kept-text" in written and b"gone-text" not in written


def test_a_locked_a_damaged_and_an_unreachable_store_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE", 0.1)
    path = tmp_path / "runs.db"
    keep(str(path))
    with (
        closing(sqlite3.connect(path, isolation_level=None)) as other,
        pytest.raises(rolecall.RolecallError, match="locked"),
    ):
        other.execute("BEGIN IMMEDIATE")
        keep(str(path))
    path.write_bytes(path.read_bytes()[:100] + b"\xff" * 9000)
    with pytest.raises(rolecall.RolecallError, match=r"runs\.db: cannot use the store"):
        keep(str(path))
    with pytest.raises(rolecall.RolecallError, match=r"app:\*\*\*@127"):
        Store("postgresql://app:hunter2@127.0.0.1:9/db")


def test_the_frozen_store_opens_and_its_waiting_run_resumes(shell):
    """Its app is plain Python, which waits for an approval. Its paths are relative, and its key is `frozen`."""
    with closing(sqlite3.connect(shell.folder / "runs.db")) as made:
        made.executescript((FIXTURES / "format1/store.sql").read_text())
    shutil.copy(FIXTURES / "format1/store_app.py", shell.folder / "app.py")
    shell.env |= {"ROLECALL_JOURNAL_KEY": "frozen", "ROLECALL_STORE": "runs.db"}
    (waiting,) = shell("runs", "list", "--json").lines
    assert waiting["waiting"][0]["arguments"] == {"amount": 40} and waiting["tenant"] == "acme"
    assert (
        shell("runs", "approve", waiting["id"], "--by", "ops").code == 0 == shell("runs", "resume", waiting["id"]).code
    )
    assert said(shell.saved("runs.db")[0]) == [("user", "typed once"), ("clerk", "Paid.")]


def test_reading_makes_no_store_and_changes_no_other_database(shell):
    with closing(sqlite3.connect(shell.folder / "app.db")) as other:
        other.execute("CREATE TABLE orders (id)")
    before = (shell.folder / "app.db").read_bytes()
    shell("check", "app.db", "--contract", shell.write("c.yaml", {"name": "c"})).refused("holds no store")
    shell("runs", "delete", "--actor", "pat", "--yes", "--store", "typo.db").refused("no store")
    assert "no store" in shell("runs", "list", "--store", "typo.db").err
    assert (shell.folder / "app.db").read_bytes() == before and not (shell.folder / "typo.db").exists()
    shell("runs", "list", "--store", "postgresql://127.0.0.1:port/db").refused("port")


def test_a_run_that_is_under_way_does_not_pass(store):
    with rolecall.capture(store=store) as recorder:
        recorder.message("a", "so far")
        assert not rolecall.Contract.load({}).check(rolecall.read(store)[0])
        recorder.stop()
    assert rolecall.Contract.load({}).check(rolecall.read(store)[0])


def test_an_actor_is_found_with_a_key_and_after_redaction(store, shell, monkeypatch):
    early = keep(store, actor="pat@example.org")
    monkeypatch.setenv("ROLECALL_REDACT_KEY", "secret")
    keyed = keep(store, actor="pat@example.org")
    runs(store, "import", shell.write("out.json", rolecall.read(store)[1].model_copy(update={"id": "again"})))
    assert listed(store, "--actor", "pat@example.org") == [early, keyed, "again"]
    monkeypatch.delenv("ROLECALL_REDACT_KEY")
    assert listed(store, "--actor", "pat@example.org") == [early]
