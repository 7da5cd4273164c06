"""Conversations through a gate and a store: each turn knows what the earlier ones really did."""

import asyncio
import json
import os
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

import rolecall
from clerk import clerk, die, until_killed
from rolecall._internal.cli.main import main
from rolecall._internal.store import held_thread, scrub
from rolecall._internal.store.schema import leases, turns
from rolecall._internal.store.store import RunStore
from rolecall._internal.store.turns import Turns
from support import FIXTURES, call, run_of, say

LOOKED_UP = {"each": {"tool": "pay"}, "preceded_by": {"tool": "look"}, "same": "arguments.order"}
AT_MOST_50 = {"sum": {"tool": ["pay", "pay_by_hand"]}, "field": "arguments.order", "max": 50}


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ledger").touch()


def look(order):
    return "found"


def pay(order):
    with open("ledger", "a") as ledger:
        ledger.write(f"{order}\n")
    return "paid"


def pay_by_hand(order):
    return pay(order)


def ask(order):
    return "asked"


def paid():
    return [int(line) for line in Path("ledger").read_text().split()]


def gate(store, *rules, thread="a", **options):
    contract = {"rules": list(rules or [AT_MOST_50]), "approvals": ["pay_by_hand", "ask"]}
    return rolecall.Gate(contract, lambda: "fallback", store=store, thread=thread, script={}, **options)


def command(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def checked(store, *rules):
    Path("contract.json").write_text(json.dumps({"rules": list(rules or [AT_MOST_50])}))
    return [
        json.loads(line)
        for line in command("check", store, "--contract", "contract.json", "--json").stdout.splitlines()
    ]


def approve(store, outcome, **options):
    (waiting,) = [each for each in rolecall.Store(store).waiting() if each.run_id == outcome.run.id]
    rolecall.Store(store).approve(waiting.run_id, by="pat", call=waiting.call, **options)


def test_a_turn_goes_on_from_its_own_thread_and_check_agrees(store):
    rules = LOOKED_UP, AT_MOST_50
    gate(store, *rules).run(clerk, (look, 20))
    for other in ({"thread": "b"}, {"tenant": "other"}, {"thread": None}):
        assert "was not preceded" in gate(store, *rules, **other).run(clerk, (pay, 20)).value[0]
    told = [gate(store, *rules).run(clerk, (pay, 20)).value[0] for _ in range(3)]
    assert paid() == [20, 20] and "makes 60 in all" in told[2]
    assert {line["status"] for line in checked(store, *rules)} == {"pass"}
    assert [line["status"] for line in checked(store, AT_MOST_50 | {"max": 30})][-3:] == ["pass", "fail", "pass"]
    stats = command("runs", "stats", "--store", store, "--contract", "contract.json", "--json", "--thread", "a")
    assert json.loads(stats.stdout)["statuses"] == {"pass": 4, "fail": 1}


def test_a_new_rule_sees_the_turns_from_before_it(store):
    for _ in range(3):
        gate(store, {"no_loop": 9}).run(clerk, (pay, 15))
    gate(store).run(clerk, (pay, 6), (pay, 5))
    assert paid() == [15, 15, 15, 5]


def test_processes_at_once_spend_an_allowance_once(store):
    rolecall.Store(store).runs(), RunStore(store, create=True)
    children = []
    for _ in range(4):
        if (child := os.fork()) == 0:
            try:
                outcomes = [gate(store).run(clerk, lambda: time.sleep(0.02), (pay, 10)) for _ in range(3)]
                os._exit(any(each.fell_back for each in outcomes))
            finally:
                os._exit(2)
        children.append(child)
    assert [os.waitpid(child, 0)[1] for child in children] == [0] * 4
    assert paid() == [10] * 5 and len(rolecall.Store(store).runs(thread="a")) == 12


def test_async_requests_take_turns_without_holding_up_the_loop(store):
    async def work():
        await asyncio.sleep(0.05)
        return await asyncio.to_thread(clerk, (pay, 20))

    async def requests():
        return await asyncio.gather(*(gate(store).arun(work) for _ in range(4)))

    assert not any(each.fell_back for each in asyncio.run(requests())) and paid() == [20, 20]


def test_a_cancelled_request_frees_its_thread_whether_it_waits_or_works(store, monkeypatch):
    monkeypatch.setenv("ROLECALL_THREAD_WAIT", "10")

    async def requests():
        has_begun = asyncio.Event()

        async def work():
            has_begun.set()
            await asyncio.sleep(60)

        working = asyncio.create_task(gate(store).arun(work))
        await has_begun.wait()
        waiting = asyncio.create_task(gate(store).arun(work))
        await asyncio.sleep(0.1)
        waiting.cancel(), working.cancel()
        await asyncio.gather(waiting, working, return_exceptions=True)

    asyncio.run(requests())
    assert gate(store).run(clerk, (pay, 20)).value == ["paid"]


def test_a_request_that_does_not_get_its_turn_falls_back(store, monkeypatch):
    monkeypatch.setenv("ROLECALL_THREAD_WAIT", "0.1")
    meet = threading.Barrier(2, timeout=60)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(gate(store).run, clerk, meet.wait, meet.wait)
        meet.wait()
        late = gate(store).run(clerk, (pay, 1))
        meet.wait()
    assert late.fell_back and "ROLECALL_THREAD_WAIT" in late.verdict.error and paid() == []


def test_a_turn_that_has_lost_its_thread_runs_no_tool(store):
    def lose_it():
        with RunStore(store).writing() as connection:
            connection.execute(leases.delete().where(leases.c.job.startswith("thread")))

    with pytest.raises(rolecall.RolecallError, match="taken over the thread"):
        gate(store).run(clerk, lose_it, (pay, 20))
    assert paid() == []


def test_a_turn_that_falls_back_counts(store):
    assert gate(store).run(clerk, (pay, 40), lambda: 1 / 0).fell_back
    gate(store).run(clerk, (pay, 40), (pay, 10))
    assert paid() == [40, 10]


def dying_payment():
    def dying(order):
        pay(order)
        die()

    dying.__name__ = "pay"
    return dying


@pytest.mark.parametrize("wait", [False, True])
def test_a_turn_that_is_killed_in_a_tool_counts(store, wait):
    until_killed(lambda: gate(store, wait=wait).run(clerk, (dying_payment(), 40)))
    gate(store).run(clerk, (pay, 40), (pay, 10))
    assert paid() == [40, 10]


def test_a_look_up_that_was_killed_is_no_evidence(store):
    def killed(order):
        die()

    killed.__name__ = "look"
    until_killed(lambda: gate(store, LOOKED_UP).run(clerk, (killed, 1)))
    gate(store, LOOKED_UP).run(clerk, (pay, 1))
    assert paid() == []


def test_a_call_that_was_cut_off_counts_once_through_every_resume(store):
    def work():
        return clerk((pay if paid() else dying_payment(), 30))

    until_killed(lambda: gate(store, wait=True).run(work))
    (run,) = rolecall.Store(store).runs()
    outcome = gate(store, wait=True).resume(run.id, work)
    assert outcome.waiting
    gate(store).run(clerk, (pay, 30))
    approve(store, outcome, result="paid")
    assert gate(store, wait=True).resume(run.id, work).value == ["paid"]
    gate(store).run(clerk, (pay, 21), (pay, 20))
    assert paid() == [30, 20]


def test_a_waiting_turn_counts_for_what_it_did_and_its_resume_for_what_others_did(store):
    def work():
        return clerk((pay, 20), (pay_by_hand, 25), (ask, 0), (pay, 5))

    first = gate(store, wait=True).run(work)
    assert first.waiting
    gate(store).run(clerk, (pay, 31), (pay, 20))
    approve(store, first)
    assert gate(store, wait=True, thread=None).resume(first.run.id, work).waiting  # for `ask`
    gate(store).run(clerk, (pay, 1))
    approve(store, first)
    done = gate(store, wait=True).resume(first.run.id, work)
    assert done.verdict.passed and "after the thread's other turns" in done.value[1]
    gate(store).run(clerk, (pay, 5), (pay, 4))
    assert paid() == [20, 20, 1, 5, 4] and {line["status"] for line in checked(store)} == {"pass"}


def test_a_resumed_turn_repeats_what_a_later_turn_would_now_forbid(store):
    rule = {"never": {"tool": "pay"}, "after": {"tool": "look"}}

    def work():
        return clerk((pay, 1), (ask, 0), (pay, 2))

    first = gate(store, rule, wait=True).run(work)
    gate(store, rule).run(clerk, (look, 0))
    approve(store, first)
    with pytest.raises(rolecall.RolecallError, match="not of this Gate's thread"):
        gate(store, rule, wait=True, thread="b").resume(first.run.id, work)
    assert gate(store, rule, wait=True).resume(first.run.id, work).verdict.passed and paid() == [1]


@pytest.mark.parametrize("lost", [0, 1, 2])
def test_a_deleted_turn_refuses_only_the_call_that_depends_on_it(store, lost):
    runs = [gate(store).run(clerk, (pay, 1)).run for _ in range(3)]
    rolecall.Store(store).delete(runs[lost].id)
    assert gate(store).run(clerk, (look, 1)).verdict.passed
    refused = gate(store).run(clerk, (pay, 1))
    assert refused.fell_back and paid() == [1] * 3
    assert refused.verdict.findings[0].code == "unproven" and "was deleted" in refused.verdict.reasons[0]
    assert checked(store)[-1]["findings"][0]["code"] == "unproven"
    assert gate(store, LOOKED_UP).run(clerk, (pay, 1)).value == ["paid"]  # that look-up is still there


def test_pruning_frees_no_allowance_but_deleting_the_thread_forgets_it(store):
    gate(store).run(clerk, (pay, 50))
    assert "Deleted 1 Run" in command("runs", "prune", "--older-than", "0s", "--yes", "--store", store).stdout
    with RunStore(store).reading() as connection:
        assert connection.execute(turns.select()).all() == []
    assert gate(store).run(clerk, (pay, 50)).fell_back
    command("runs", "prune", "--older-than", "0s", "--yes", "--store", store)
    kept = gate(store, thread="b").run(clerk, (pay, 1)).run.id
    assert command("runs", "delete", "--thread", "a", "--yes", "--store", store).exit_code == 0
    gate(store).run(clerk, (pay, 50))
    listed = command("runs", "list", "--thread", "b", "--json", "--store", store).stdout
    assert paid() == [50, 1, 50] and (json.loads(listed)["id"], json.loads(listed)["thread"]) == (kept, "b")


def test_a_thread_is_spared_while_a_turn_is_under_way(store):
    gate(store).run(clerk, (pay, 1))

    def delete():
        with pytest.raises(rolecall.RolecallError, match="2 could not be"):
            rolecall.Store(store).delete(thread="a")

    assert gate(store).run(clerk, delete).verdict.passed


@pytest.mark.parametrize("damage", ["key", "bytes"])
def test_a_turn_that_cannot_be_read_is_unproven(store, damage, monkeypatch):
    gate(store).run(clerk, (pay, 1))
    if damage == "key":
        monkeypatch.setenv("ROLECALL_JOURNAL_KEY", "another")
    else:
        with RunStore(store).writing() as connection:
            connection.execute(turns.update().values(sealed=b"short"))
    assert "damaged, or was stored under another" in gate(store).run(clerk, (pay, 1)).verdict.reasons[0]
    assert paid() == [1]


@pytest.mark.parametrize("vacuum_bytes", [scrub.VACUUM_BYTES, 0])
def test_nothing_of_a_thread_is_readable_on_disk_and_all_goes_with_it(vacuum_bytes, monkeypatch):
    monkeypatch.setattr(scrub, "VACUUM_BYTES", vacuum_bytes)
    for thread in ("ann@example.org", "kept"):
        gate("runs.db", thread=thread).run(clerk, (look, "bob@example.org"), (pay, 30))
    with RunStore("runs.db").reading() as connection:
        row = connection.execute(turns.select()).first()

    def on_disk():
        return b"".join(file.read_bytes() for file in Path().glob("runs.db*"))

    assert b"@example.org" not in on_disk() and row.sealed[:40] in on_disk()
    assert rolecall.Store("runs.db").delete(thread="ann@example.org") == 1
    assert row.sealed[:40] not in on_disk() and row.thread.encode() not in on_disk()
    gate("runs.db", thread="kept").run(clerk, (pay, 30))
    assert paid() == [30, 30]


def test_a_turn_reads_only_the_latest_turns_unless_its_process_is_new(monkeypatch):
    counts, read = [], Turns.read
    monkeypatch.setattr(Turns, "read", lambda *args: (found := read(*args), counts.append(len(found)))[0])
    for _ in range(6):
        gate("runs.db").run(clerk, (pay, 10))
    held_thread._cache.clear()
    gate("runs.db").run(clerk, (pay, 10))
    assert counts == [0, 1, 2, 2, 2, 2, 6] and paid() == [10] * 5


def test_runs_at_once_in_one_capture_share_the_allowance():
    together = threading.Barrier(3)
    with rolecall.capture(contract={"rules": [AT_MOST_50]}, guard=True, thread="a"), ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: clerk(together.wait, (pay, 20), together.wait), range(3)))
    assert paid() == [20, 20]


def test_imported_runs_are_turns_in_the_order_of_their_times(store):
    def turn(tool, hour):
        return run_of(
            say("user", at=f"2030-01-01T0{hour}:00Z"), call("clerk", tool, order=30), say("clerk"), thread="a"
        )

    Path("export.jsonl").write_text("\n".join(each.model_dump_json() for each in (turn("pay", 2), turn("look", 1))))
    assert command("runs", "import", "export.jsonl", "--store", store).exit_code == 0
    assert [line["status"] for line in checked(store, LOOKED_UP)] == ["pass", "pass"]
    gate(store).run(clerk, (pay, 30), (pay, 20))
    assert paid() == [20]


@pytest.mark.parametrize("sample", ["format1", "format2", "format3"])
def test_an_earlier_store_has_no_threads_and_then_takes_them(sample):
    with closing(sqlite3.connect("runs.db")) as made:
        made.executescript((FIXTURES / sample / "store.sql").read_text())
    store = rolecall.Store("runs.db")
    before = store.runs()
    assert store.runs(thread="a") == []
    for _ in range(2):
        gate("runs.db").run(clerk, (pay, 30))
    assert paid() == [30] and store.runs()[:-2] == before


def test_the_frozen_thread_goes_on(monkeypatch):
    monkeypatch.setenv("ROLECALL_JOURNAL_KEY", "frozen")
    with closing(sqlite3.connect("runs.db")) as made:
        made.executescript((FIXTURES / "format4/store.sql").read_text())
    gate("runs.db", tenant="acme").run(clerk, (pay, 21), (pay, 20))
    assert paid() == [20] and gate("runs.db", thread="pruned").run(clerk, (pay, 1)).fell_back


def test_bad_input():
    with pytest.raises(rolecall.RolecallError, match=r"Gate\(thread=...\) needs a store"):
        rolecall.Gate({}, thread="a")
    with pytest.raises(rolecall.RolecallError, match="the thread is empty"):
        gate("runs.db", thread="")

    def inner():
        with pytest.raises(rolecall.RolecallError, match="has the same thread"):
            gate("runs.db", thread="7").run(clerk)

    assert gate("runs.db", thread=7).run(clerk, inner).verdict.passed
