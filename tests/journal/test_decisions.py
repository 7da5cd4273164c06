"""Decisions that arrive twice, after a crash, or where the journal's key is missing."""

import json

import pytest
from click.testing import CliRunner

import rolecall
from clerk import clerk
from rolecall._internal.cli.runs import runs as command

paid, crashes = [], []


class Crash(BaseException):
    pass


@pytest.fixture(autouse=True)
def nothing_paid():
    paid.clear()
    crashes.clear()


def pay(order):
    paid.append(order)
    if crashes:
        raise crashes.pop()
    return "paid"


def work(*orders):
    return clerk(*((pay, order) for order in orders))


def desk(store):
    gate = rolecall.Gate({"approvals": ["pay"]}, fallback=lambda: "fallback", store=store, wait=True)
    return gate, rolecall.Store(store)


def refused(cause, decide, *args, **options):
    with pytest.raises(rolecall.RolecallError, match=cause):
        decide(*args, by="pat", **options)


@pytest.mark.parametrize("first", ["approve", "reject"])
def test_a_decision_that_is_sent_again_does_not_decide_the_next_call(store, first):
    gate, opened = desk(store)
    run = gate.run(work, "A", "B").run.id
    (one,) = opened.waiting()
    getattr(opened, first)(run, by="pat")
    assert gate.resume(run, work, "A", "B").waiting
    (two,) = opened.waiting()
    for decide in (opened.approve, opened.reject):
        refused(f"first decision.* already {first}.* by pat.*--call {two.call}", decide, run)
        refused(f"no such call.* already {first}", decide, run, call=one.call)
    assert opened.waiting() == [two] and gate.resume(run, work, "A", "B").waiting
    opened.approve(run, by="pat", call=two.call)
    assert gate.resume(run, work, "A", "B").value[1] == "paid"
    assert paid == (["A", "B"] if first == "approve" else ["B"])


def test_each_rerun_of_a_call_that_was_cut_off_needs_a_decision_of_its_own(store):
    gate, opened = desk(store)
    run = gate.run(work, "A").run.id
    sent = [{"call": opened.waiting()[0].call}]
    refused("--again is for a call that has started", opened.approve, run, again=True)
    refused("not both", opened.approve, run, again=True, result="paid")
    for times in (1, 2, 3):
        opened.approve(run, by="pat", **sent[-1])
        crashes.append(Crash())
        with pytest.raises(Crash):
            gate.resume(run, work, "A")
        for earlier in sent:
            refused("no such call|has started and has no result", opened.approve, run, **earlier)
        assert gate.resume(run, work, "A").waiting and paid == ["A"] * times
        (call,) = opened.waiting()
        sent.append({"call": call.call, "again": True})
    opened.approve(run, by="pat", call=call.call, result="it went through")
    refused("already recorded as done", opened.approve, run, call=call.call, result="it went through")
    assert (gate.resume(run, work, "A").value, len(paid)) == (["it went through"], 3)


def test_a_call_that_was_cut_off_is_listed_as_a_new_question_that_no_late_rejection_answers(store):
    gate, opened = desk(store)
    run = gate.run(work, "ann@example.org").run.id
    (asked,) = opened.waiting()
    opened.approve(run, by="pat", call=asked.call)
    crashes.append(Crash())
    with pytest.raises(Crash):
        gate.resume(run, work, "ann@example.org")
    refused("no such call.* already approved", opened.reject, run, call=asked.call)
    (listed,) = json.loads(CliRunner().invoke(command, ["list", "--json", "--store", store]).stdout)["waiting"]
    assert (listed["call"], listed["for"]) == (f"{asked.call}.1", "result") and "ann" not in str(listed)
    opened.approve(run, by="pat", call=asked.call, again=True)
    assert gate.resume(run, work, "ann@example.org").value == ["paid"]


def test_the_command_line_runs_a_call_again_only_when_told(tmp_path):
    store = str(tmp_path / "runs.db")
    gate = rolecall.Gate({}, store=store, wait=True)
    crashes.append(Crash())
    with pytest.raises(Crash):
        gate.run(work, "A")

    def runs(*words):
        return CliRunner().invoke(command, [*words, "--store", store], catch_exceptions=False).stdout

    run = json.loads(runs("list", "--json"))["id"]
    with pytest.raises(rolecall.RolecallError, match="--again"):
        runs("approve", run, "--by", "pat")
    assert "allowed to run again" in runs("approve", run, "--by", "pat", "--again")
    assert (gate.resume(run, work, "A").value, paid) == (["paid"], ["A", "A"])


def test_a_journal_under_a_lost_key_hides_no_other_and_is_rejected_or_deleted(store, monkeypatch):
    gate, opened = desk(store)
    monkeypatch.setenv("ROLECALL_JOURNAL_KEY", "lost")
    rejected, deleted = (gate.run(work, "ann@example.org").run.id for _ in range(2))
    monkeypatch.setenv("ROLECALL_JOURNAL_KEY", "new")
    readable = gate.run(work, "bob@example.org").run.id
    first, second, third = opened.waiting()
    assert [first.run_id, second.run_id, third.run_id] == [rejected, deleted, readable]
    assert "not the one that wrote it" in first.error and "ann" not in first.arguments["order"]
    assert (third.error, third.arguments) == (None, {"order": "bob@example.org"})

    refused("not the one that wrote it", opened.approve, rejected)
    opened.reject(rejected, by="pat")
    refused("no call is known to wait", opened.reject, rejected)
    assert opened.delete(deleted) == 1 and opened.waiting() == [third]
    assert [run.id for run in opened.runs(status="waiting")] == [readable]

    monkeypatch.setenv("ROLECALL_JOURNAL_KEY", "lost")  # it was missing only there
    refused("already rejected by pat", opened.approve, rejected)
    assert gate.resume(rejected, work, "ann@example.org").value == ["Refused: a person rejected this call."]
    assert paid == []


def test_without_the_key_too_only_the_first_decision_may_leave_out_its_call(tmp_path, monkeypatch):
    gate, opened = desk(str(tmp_path / "runs.db"))
    run = gate.run(work, "A", "B").run.id
    opened.reject(run, by="pat")
    gate.resume(run, work, "A", "B")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "empty"))
    refused("first decision", opened.reject, run)
    (call,) = opened.waiting()
    assert "cannot get the journal's key" in call.error
    opened.reject(run, by="pat", call=call.call)
    assert opened.waiting() == []
