import json
import random
import runpy
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa
from click.testing import CliRunner

import rolecall
from rolecall._internal.cli.runs import runs as command
from rolecall._internal.store import schema, scrub
from rolecall._internal.store.store import RunStore
from support import FIXTURES, events, run_of, said, say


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


@pytest.mark.slow
def test_eight_processes_write_at_once_to_a_store_that_none_has_made(store):
    code = f"import rolecall\nwith rolecall.capture(store={store!r}) as r:\n    for n in range(15): r.message('a', str(n)); r.stop()"
    writers = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(8)]
    assert [writer.wait() for writer in writers] == [0] * 8 and len(listed(store)) == 120


def test_a_newer_schema_is_refused(store):
    with RunStore(store, create=True).writing() as connection:
        connection.execute(schema.meta.update().values(version=schema.VERSION + 1))
    with pytest.raises(rolecall.RolecallError, match="upgrade Rolecall"):
        RunStore(store)


def test_fifty_threads_share_a_store(store):
    with ThreadPoolExecutor(50) as pool:
        kept = list(pool.map(keep, [store] * 100))
    assert sorted(listed(store, "--status", "pass")) == sorted(kept)


def test_a_large_store_loses_deleted_bytes_and_nothing_that_is_written_meanwhile(tmp_path, monkeypatch):
    monkeypatch.setattr(scrub, "VACUUM_BYTES", 0)
    store, chance = str(tmp_path / "runs.db"), random.Random(1)
    opened = RunStore(store, create=True)
    with opened.writing() as connection:  # Runs that grow are moved about, and leave copies
        for size in (5, 40, 90):
            for n in chance.sample(range(600), 600):
                run = run_of(
                    say("a", None, f"{'gone' if n % 2 else 'kept'}-text " * chance.randint(1, size)),
                    id=str(n),
                    tenant=str(n % 2),
                )
                opened.save(connection, run, run.model_dump_json(), None, status="pass")
    with monkeypatch.context() as killed, pytest.raises(ZeroDivisionError):
        killed.setattr(scrub, "_drop", lambda *_: 1 / 0)
        rolecall.Store(store).delete("1")
    with ThreadPoolExecutor(1) as pool:
        deleting, written = pool.submit(rolecall.Store(store).delete, tenant="1"), []
        while not deleting.done():
            written.append(keep(store))
    assert deleting.result() == 299 and len(written) > 1
    assert sorted(listed(store, "--status", "pass")) == sorted([*map(str, range(0, 600, 2)), *written])
    assert b"gone-text" not in b"".join(path.read_bytes() for path in tmp_path.glob("runs.db*"))
    with opened.reading() as connection:
        assert (
            len(sa.inspect(connection).get_table_names()) == 7
            and len(sa.inspect(connection).get_indexes("rolecall_runs")) == 7
        )


def test_list_and_stats_give_findings_and_cost(store, shell):
    contract = {"roles": {"a": {}, "b": {}}, "prices": {"house": {"input": 1e4, "output": 0}}}
    for tenant, roles in (("t1", "ab"), ("t1", "a"), ("t2", "a")):
        with rolecall.capture(store=store, contract=contract, tenant=tenant) as recorder:
            for role in roles:
                recorder.model_call(role, model="house", input_tokens=25, output_tokens=5)
                recorder.message(role, "hello")
            recorder.stop()
    rows = [json.loads(line) for line in runs(store, "list", "--json").splitlines()]
    assert [(row["finding"], row["usd"]) for row in rows] == [(None, 0.5), *[("missing role: b", 0.25)] * 2]
    ids = [row["id"] for row in rows]
    assert (listed(store, "--limit", 2), listed(store, "--limit", 1, "--tenant", "t1")) == (ids[1:], ids[1:2])
    assert (listed(store, "--since", "1h"), listed(store, "--since", "2999-01-01")) == (ids, [])
    with pytest.raises(rolecall.RolecallError, match="--since 7: expected"):
        listed(store, "--since", "7")

    def stats(*flags):
        return json.loads(runs(store, "stats", "--json", *flags))

    assert stats() == {
        "runs": 3,
        "statuses": {"fail": 2, "pass": 1},
        "findings": {"missing role: b": 2},
        "tokens": 120,
        "usd": 1.0,
        "unpriced": 0,
    }
    assert stats("--contract", shell.write("c.yaml", {"final_owner": "a"}))["statuses"] == {"pass": 2, "fail": 1}
    by = {
        key: {name: each["usd"] for name, each in stats("--by", key)["by"].items()} for key in ("tenant", "role", "day")
    }
    assert (by["tenant"], by["role"]["a"], sum(by["day"].values())) == ({"t1": 0.75, "t2": 0.25}, 0.75, 1.0)
    assert "t2: 1 Run (1 fail); 30 tokens, $0.2500" in runs(store, "stats", "--by", "tenant")


def test_the_first_version_is_read_as_it_is_and_migrated_whole_by_a_write(store, tmp_path, monkeypatch):
    monkeypatch.setenv("ROLECALL_JOURNAL_KEY", "frozen")
    frozen = sa.create_engine("sqlite://")
    frozen.raw_connection().executescript((FIXTURES / "format1/store.sql").read_text())
    tables = sa.MetaData()
    tables.reflect(frozen)
    (tmp_path / "store").mkdir()
    engine = sa.create_engine(
        store.replace("://", "+psycopg://") if "://" in store else f"sqlite:///{store}", poolclass=sa.NullPool
    )
    with frozen.connect() as source, engine.begin() as target:
        for table in tables.sorted_tables:
            rows = [
                {key: value for key, value in row._asdict().items() if key != "number"}
                for row in source.execute(table.select())
            ]
            for column in table.columns:
                column.type = column.type.as_generic()
            table.create(target)
            for row in rows:
                target.execute(table.insert().values(row))
    before, (call,) = rolecall.Store(store).runs(), rolecall.Store(store).waiting()
    assert RunStore(store).version == 1
    new = keep(store)
    assert RunStore(store).version == schema.VERSION and listed(store) == [call.run_id, new]
    assert (rolecall.Store(store).runs()[:1], rolecall.Store(store).waiting()) == (before, [call])
    rolecall.Store(store).approve(call.run_id, by="pat")
    assert rolecall.Store(store).waiting() == []


def test_deletion_leaves_no_bytes_or_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("ROLECALL_STORE_TIMEOUT", "0.1")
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
    monkeypatch.setenv("ROLECALL_STORE_TIMEOUT", "0.1")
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
        RunStore("postgresql://app:hunter2@127.0.0.1:9/db")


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


def test_the_frozen_second_version_opens_and_its_gates_run_resumes(shell):
    with closing(sqlite3.connect(shell.folder / "runs.db")) as made:
        made.executescript((FIXTURES / "format2/store.sql").read_text())
    shutil.copy(FIXTURES / "format2/store_work.py", shell.folder)
    shell.env |= {"ROLECALL_JOURNAL_KEY": "frozen", "ROLECALL_STORE": "runs.db"}
    failed, waiting = shell("runs", "list", "--json").lines
    assert (failed["status"], failed["usd"]) == ("fail", 1.0) and failed["finding"].startswith(
        "clerk acted, but is not"
    )
    assert RunStore(str(shell.folder / "runs.db")).version == 2
    assert shell("runs", "approve", waiting["id"], "--by", "ops").code == 0
    assert RunStore(str(shell.folder / "runs.db")).version == schema.VERSION
    resume = f"from store_work import *; print(GATE.resume({waiting['id']!r}, work, 40).value)"
    assert shell.python("-c", resume).out == "paid\n"
    assert said(shell.saved("runs.db")[1]) == [("user", "typed once"), ("clerk", "Paid.")]


@pytest.mark.parametrize("sample", ["format2/store_with_requests.sql", "format3/store.sql"])
def test_a_frozen_journal_answers_its_model_requests(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROLECALL_JOURNAL_KEY", "frozen")
    with closing(sqlite3.connect("runs.db")) as made:
        made.executescript((FIXTURES / sample).read_text())
    app, store = runpy.run_path(str(FIXTURES / "format3/store_work.py")), rolecall.Store("runs.db")
    gate, (call,) = app["gate"]({"default": "Not from the journal."}), store.waiting()
    store.approve(call.run_id, by="pat")
    if sample.startswith("format3"):
        with pytest.raises(rolecall.RolecallError, match=r"closure \(account\)"):
            gate.resume(call.run_id, app["request"]("bob"))
        rejected = gate.resume(store.runs()[1].id, app["request"]("bob"))
        assert [(each.decision, each.by) for each in events(rejected.run, "approval")] == [("rejected", "sam")]
    assert gate.resume(call.run_id, app["request"]("ann")).value == "Forty."


@pytest.mark.parametrize("words", [("resume", "any", "--out"), ("stats", "--html")])
@pytest.mark.parametrize("target", ["runs.db", "notes.txt"])
def test_an_output_replaces_neither_the_store_nor_another_file(tmp_path, words, target):
    store = str(tmp_path / "runs.db")
    run = keep(store)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(rolecall.RolecallError, match="would be overwritten"):
        runs(store, *words, tmp_path / target)
    assert (listed(store), (tmp_path / "notes.txt").read_text()) == ([run], "mine")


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
    done = CliRunner().invoke(command, ["list", "--actor", "pat@example.org", "--store", store])
    assert done.exit_code == 2 and early in done.output and "2 of its Runs" in done.output


def test_stats_spell_a_role_as_the_app_does(tmp_path):
    store = str(tmp_path / "runs.db")
    with rolecall.capture(store=store) as recorder:
        recorder.message("sub-agent_Math", "6")
        recorder.message("Sub agent math", "7")
    assert list(json.loads(runs(store, "stats", "--by", "role", "--json"))["by"]) == ["sub-agent_Math"]


def test_stats_say_that_a_scripts_cost_is_an_estimate(tmp_path):
    store = str(tmp_path / "runs.db")
    with rolecall.capture(store=store, script={}) as recorder:
        recorder.model_call(role="a", model="gpt-4.1-mini", input_tokens=9, output_tokens=9)
    assert "1 scripted Run are estimates" in runs(store, "stats")
