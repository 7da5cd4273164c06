"""A gate whose store hangs, or whose process dies."""

import asyncio
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

import rolecall
from clerk import clerk, die, outage_of, until_killed
from rolecall._internal.runtime.gate import resumable
from rolecall._internal.store.leases import Lease
from rolecall._internal.store.store import RunStore

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
paid, between = [], []


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("ROLECALL_STORE_TIMEOUT", "1")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    paid.clear()
    between.clear()


@pytest.fixture
def outage(store):
    RunStore(store, create=True)
    with outage_of(store) as made:
        yield made


def pay(order):
    paid.append(order)
    return "paid"


def work():
    return clerk((pay, "A"), lambda: between and between.pop()(), (pay, "B"))


def gate(store, wait=True, contract=None):
    return rolecall.Gate(contract or {}, fallback=lambda: "fallback", store=store, wait=wait)


def tickets(folder):
    return [*folder.rglob("*.ticket"), *folder.rglob("*.answered")]


def eventually(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_store_that_hangs_runs_the_fallback_and_is_told_so_once_it_is_back(store, outage, tmp_path):
    between.append(outage.begin)
    outcome = gate(outage.address).run(work)
    assert (outcome.value, paid) == ("fallback", ["A"]) and "cannot use the store" in outcome.verdict.error
    outage.end()
    eventually(lambda: not tickets(tmp_path))
    assert [run.stop.detail for run in rolecall.Store(store).runs(status="error")] == ["the gate ran its fallback"]
    with pytest.raises(rolecall.RolecallError, match="has finished"):
        gate(store).resume(outcome.run.id, work)


@pytest.mark.parametrize("has_the_ticket", [True, False])
def test_a_run_that_the_fallback_answered_stays_answered_if_the_store_is_never_told(
    store, outage, tmp_path, monkeypatch, has_the_ticket
):
    monkeypatch.setattr(resumable, "keep_trying", lambda write: None)  # as if the process died
    between.append(outage.begin)
    run, opened = gate(outage.address).run(work).run.id, rolecall.Store(store)
    outage.end()
    eventually(lambda: opened.runs(status="interrupted"))
    if has_the_ticket:
        assert opened.waiting() == []
    else:
        tickets(tmp_path)[0].unlink()
        with pytest.raises(rolecall.RolecallError, match="cannot tell whether its fallback has answered"):
            gate(store).resume(run, work)
        with pytest.raises(rolecall.RolecallError, match="--again"):
            opened.approve(run, by="pat")
        opened.reject(run, by="pat")
    with pytest.raises(rolecall.RolecallError, match="has finished"):
        gate(store).resume(run, work)
    assert (paid, tickets(tmp_path), len(opened.runs(status="error"))) == (["A"], [], 1)


@forks
@pytest.mark.parametrize("has_the_ticket", [True, False])
def test_a_killed_run_goes_on_by_itself_where_its_ticket_is_and_elsewhere_when_told(store, tmp_path, has_the_ticket):
    until_killed(lambda: (between.append(die), gate(store).run(work)))
    opened = rolecall.Store(store)
    (run,) = opened.runs(status="interrupted")
    if not has_the_ticket:
        tickets(tmp_path)[0].unlink()
        (call,) = opened.waiting()
        assert call.waits_for == "fallback"
        opened.approve(run.id, by="pat", call=call.call, again=True)
        with pytest.raises(rolecall.RolecallError, match="no such call"):
            opened.approve(run.id, by="pat", call=call.call, again=True)
    assert opened.waiting() == []
    assert (gate(store).resume(run.id, work).value, paid, tickets(tmp_path)) == (["paid", "paid"], ["B"], [])


def test_a_run_that_waits_needs_no_ticket(tmp_path):
    assert gate(str(tmp_path / "runs.db"), contract={"approvals": ["pay"]}).run(work).waiting
    assert tickets(tmp_path) == []


def test_no_fallback_runs_once_a_resume_has_taken_the_ticket(tmp_path):
    with outage_of(str(tmp_path / "runs.db")) as outage, pytest.raises(rolecall.RolecallError, match="locked"):
        between.append(lambda: (tickets(tmp_path)[0].unlink(), outage.begin()))
        gate(outage.address).run(work)


def test_a_resume_that_cannot_say_that_it_fell_back_raises_and_can_go_on_later(tmp_path):
    store = str(tmp_path / "runs.db")
    ours = gate(store, contract={"approvals": ["pay"]})
    run = ours.run(work).run.id
    rolecall.Store(store).approve(run, by="pat")
    with outage_of(store) as outage, pytest.raises(rolecall.RolecallError, match="locked"):
        ours.resume(run, lambda: (outage.begin(), 1 / 0))
    eventually(lambda: (lease := Lease.take(RunStore(store), run)) and not lease.release())
    assert ours.resume(run, work).waiting and paid == ["A"]


@forks
def test_a_killed_run_without_a_journal_is_interrupted_and_a_slow_one_is_not(store, monkeypatch):
    monkeypatch.setenv("ROLECALL_LEASE_SECONDS", "1")
    opened, seen = rolecall.Store(store), []
    until_killed(lambda: (between.append(die), gate(store, wait=False).run(work)))
    between.append(lambda: (time.sleep(1.2), seen.extend(opened.runs(status="running"))))
    slow = gate(store, wait=False).run(work).run.id
    (killed,) = opened.runs(status="interrupted")
    assert [run.id for run in seen] == [slow] != [killed.id] and opened.runs(status="running") == []
    assert opened.delete(killed.id) == 1
    with RunStore(store).reading() as connection:
        assert connection.scalar(sa.text("SELECT count(*) FROM rolecall_leases")) == 0


def test_a_run_whose_end_could_not_be_stored_does_not_stay_running(store, outage):
    between.append(outage.begin)
    assert gate(outage.address, wait=False).run(work).fell_back and paid == ["A"]
    outage.end()
    eventually(lambda: rolecall.Store(store).runs(status="interrupted"))


@pytest.mark.slow
@pytest.mark.parametrize("store", ["postgresql", "pgbouncer"], indirect=True)
def test_the_servers_isolation_level_does_not_matter(store, monkeypatch):
    monkeypatch.delenv("ROLECALL_STORE_TIMEOUT")
    import psycopg

    with psycopg.connect(os.environ["ROLECALL_TEST_POSTGRES"] + "/postgres", autocommit=True) as server:
        server.execute(f"ALTER DATABASE {store.rpartition('/')[2]} SET default_transaction_isolation = serializable")
    with ThreadPoolExecutor(40) as pool:
        outcomes = list(pool.map(lambda _: gate(store).run(work), range(40)))
    assert [outcome.verdict.error for outcome in outcomes] == [None] * 40


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
async def test_many_requests_to_a_server_that_hangs_all_fall_back_and_leave_the_default_pool_free(outage):
    await gate(outage.address).arun(work)
    outage.begin()
    requests = asyncio.gather(*(gate(outage.address).arun(work) for _ in range(40)))
    await asyncio.sleep(0)
    await asyncio.to_thread(int)
    assert not requests.done()
    assert {outcome.value for outcome in await requests} == {"fallback"} and paid == ["A", "B"]
