"""A search by tenant or actor finds every Run, or says that it could not."""

import hmac

import pytest
import sqlalchemy as sa
from click.testing import CliRunner

import rolecall
from rolecall._internal.cli.main import main
from rolecall._internal.store.schema import runs
from rolecall._internal.store.store import RunStore
from rolecall.redact import _EarlierRedactor, _Redactor
from support import run_of, say

PAT = "pat@example.org"


def keep(store, contract=None, **owners):
    with rolecall.capture(store=store, contract=contract or {}, **owners) as recorder:
        recorder.message("a", "hello")
        recorder.stop()
    return recorder.run.id


def found(store, **owners):
    return [run.id for run in rolecall.Store(store).runs(**owners)]


def test_another_machine_finds_an_actor_with_no_key(store, tmp_path, monkeypatch):
    run = keep(store, actor=PAT)
    keep(store, actor="sam@example.org")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert found(store, actor=PAT) == found(store, actor=rolecall.Store(store).get(run).actor) == [run]


def test_under_another_key_a_tenant_is_found_and_a_delete_by_actor_says_what_it_left(store, monkeypatch):
    monkeypatch.setenv("ROLECALL_REDACT_KEY", "first")
    first = keep(store, tenant="acme", actor=PAT)
    monkeypatch.setenv("ROLECALL_REDACT_KEY", "second")
    second, other = keep(store, tenant="acme", actor=PAT), keep(store, tenant="other", actor=PAT)
    assert (found(store, tenant="acme"), found(store, tenant="other", actor=PAT)) == ([first, second], [other])
    done = CliRunner().invoke(main, ["runs", "delete", "--actor", PAT, "--yes", "--store", store])
    assert "Deleted 2 Runs" in done.output and f"1 of its Runs, such as {first}" in done.output and done.exit_code == 2
    with pytest.raises(rolecall.RolecallError, match=r"0 Runs were deleted, but .*could not be searched by actor"):
        rolecall.Store(store).delete(actor=PAT)
    monkeypatch.setenv("ROLECALL_REDACT_KEY", "first")
    assert rolecall.Store(store).delete(actor=PAT) == 1


def test_a_key_hides_an_owner_that_only_a_pattern_redacts(store, monkeypatch):
    monkeypatch.setenv("ROLECALL_REDACT_KEY", "first")
    run = keep(store, {"redact": "Falcon"}, tenant="Falcon")
    assert found(store, tenant="Falcon") == [run]
    monkeypatch.delenv("ROLECALL_REDACT_KEY")
    with pytest.raises(rolecall.RolecallError, match="could not be searched by tenant"):
        found(store, tenant="Falcon")


@pytest.mark.parametrize("how", ["here", "earlier", "elsewhere", "by a pattern"])
def test_a_run_that_came_redacted_is_found_or_reported(store, shell, monkeypatch, how):
    actor = "Falcon" if how == "by a pattern" else PAT
    redactor = _EarlierRedactor((), "") if how == "earlier" else _Redactor(["Falcon"])
    run = redactor.run(run_of(say("a"), actor=actor))
    if how == "elsewhere":
        monkeypatch.setenv("XDG_CONFIG_HOME", str(shell.folder))
    CliRunner().invoke(main, ["runs", "import", str(shell.write("run.json", run)), "--store", store])
    if how in ("here", "earlier"):
        assert found(store, actor=actor) == [run.id]
    else:
        with pytest.raises(rolecall.RolecallError, match=f"such as {run.id}"):
            found(store, actor=actor)


def test_what_an_earlier_release_stored_under_a_key_is_found_or_reported(store, monkeypatch):
    owners = {"tenant": "acme", "actor": PAT, "trace_id": "t1"}
    run = keep(store, **owners)
    with RunStore(store).writing() as connection:
        digests = {name: hmac.digest(b"first", value.encode(), "sha256").hex() for name, value in owners.items()}
        connection.execute(sa.update(runs).values(digests))
    assert found(store, tenant="acme") == found(store, trace_id="t1") == [run] and found(store, tenant="other") == []
    with pytest.raises(rolecall.RolecallError, match=f"such as {run}"):
        found(store, actor=PAT)
    monkeypatch.setenv("ROLECALL_REDACT_KEY", "first")
    assert (found(store, actor=PAT), found(store, actor="sam@example.org")) == ([run], [])
