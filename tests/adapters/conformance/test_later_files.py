"""A file that the app writes after its team is an output of that team's Run."""

from pathlib import Path

import pytest

import rolecall
from support import codes, events

TABLE = {"outputs": {"files": "*.csv", "fallback": "table"}}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def team(recorder):
    recorder.message("clerk", "Here you are.")
    recorder.stop()


def export(name):
    Path(name).write_text("order,amount\nA1,4\n")


def paths(run):
    return [each.path for each in events(run, "output")]


def test_a_file_after_the_team_is_an_output(desk):
    script = {"replies": {"clerk": ["Done."], "auditor": ["Audited."]}}
    with rolecall.capture(script=script, contract=TABLE, guard=True) as recorder:
        desk.module.plain()
        export("orders.csv")
    assert paths(recorder.run) == ["orders.csv"] and codes(TABLE, recorder.run) == set()
    assert codes({"outputs": {"fallback": "answer"}}, recorder.run) == {"output"}


def test_each_file_goes_to_the_team_before_it():
    with rolecall.capture(contract=TABLE, guard=True, store="runs.db") as recorder:
        export("before.csv")
        for name in ("a.csv", "b.csv"):
            team(recorder)
            export(name)
    assert [paths(run) for run in recorder.runs] == [["a.csv"], ["b.csv"]]
    stored = rolecall.Store("runs.db")
    assert [paths(stored.get(run.id)) for run in recorder.runs] == [["a.csv"], ["b.csv"]]


def test_a_file_that_the_app_spoils_afterwards_is_judged_as_it_is_left():
    with rolecall.capture(contract=TABLE) as recorder:
        recorder.message("clerk", "Saved.")
        export("a.csv")
        recorder.stop()
        Path("a.csv").write_text("order,amount\n")
    assert paths(recorder.run) == ["a.csv"] and codes(TABLE, recorder.run) == {"output"}


@pytest.mark.parametrize("teams", [1, 2])
def test_the_guard_blocks_for_a_file_that_never_comes(teams):
    ended = 0
    with pytest.raises(rolecall.Blocked, match="table"), rolecall.capture(contract=TABLE, guard=True) as recorder:
        for _ in range(teams):
            team(recorder)
            ended += 1
    assert (ended, [run.stop.reason for run in recorder.runs]) == (1, ["blocked"] * teams)


def test_the_guard_does_not_wait_for_a_file_if_the_run_has_another_finding():
    contract = TABLE | {"final_owner": "auditor"}
    with pytest.raises(rolecall.Blocked), rolecall.capture(contract=contract, guard=True) as recorder:
        team(recorder)
        export("a.csv")
    assert not Path("a.csv").exists()
