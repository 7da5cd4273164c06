"""What every adapter must do, written once, on the plain desk of `apps.py`."""

import contextlib

import pytest

import rolecall
from apps import CONTRACT, LOOKUP, REFUND, REPLIES, desk_source, ledger
from frameworks import FRAMEWORKS
from support import EXAMPLES, check, codes, events, faults, provider_settings, results, said, served


@pytest.fixture
def play(framework, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def play(replies=REPLIES, raises=None, tools=None, **options):
        script = None if replies is None else {"replies": replies, "tools": tools or {}}
        with rolecall.capture(script=script, **options) as recorder:
            with pytest.raises(raises) if raises else contextlib.nullcontext():
                exec(desk_source(framework), {})
        return recorder.run

    return play


def test_a_run_has_its_roles_calls_and_stop(play, tmp_path):
    run = play()
    assert [pair for pair in said(run) if pair[0] in REPLIES] == [("clerk", "Refunded."), ("auditor", "Audited.")]
    assert results(run) == [("clerk", "lookup", "ok"), ("clerk", "refund", "ok")]
    assert [call.role for call in events(run, "model_call")] == ["clerk"] * 3 + ["auditor"]
    assert check(CONTRACT, run).passed and ledger(tmp_path) == ["lookup A1", "refund A1", "shipped"]


def test_a_tool_that_is_not_the_roles_or_does_not_exist_is_found(play, desk):
    desk.needs("unknown tools")
    run = play(REPLIES | {"auditor": [REFUND, {"call": {"nothing": {}}}, "Audited."]})
    assert codes(CONTRACT, run) == {"tool"} and results(run)[2:] == [
        ("auditor", "refund", "ok"),
        ("auditor", "nothing", "error"),
    ]


def test_canned_tools_do_not_execute(play, tmp_path):
    run = play(tools={"lookup": "canned", "refund": {"fail": "down"}})
    assert [status for _, _, status in results(run)] == ["ok", "error"] and ledger(tmp_path) == ["shipped"]


def test_faults_are_retried_or_shown(play):
    assert faults(play(REPLIES | {"auditor": [{"fail": 429}, {"fail": "truncated"}]})) == ["truncated"]


def test_a_dry_script_keeps_the_run(play):
    run = play(REPLIES | {"auditor": []}, rolecall.RolecallError)
    assert run.stop.reason == "error" and "auditor" in run.stop.detail and ("clerk", "Refunded.") in said(run)


@pytest.mark.parametrize(
    "rules, replies",
    [
        ([], {"clerk": ["Nothing."], "auditor": [REFUND, "Audited."]}),
        ([{"each": {"tool": "refund"}, "preceded_by": {"tool": "lookup"}}], {"clerk": [REFUND, "No."]}),
        (
            [{"each": {"tool": "refund"}, "must": {"where": {"arguments.amount": {"le": 10}}}}],
            {"clerk": [REFUND, "No."]},
        ),
    ],
)
def test_the_guard_refuses_a_call_before_it_executes(play, tmp_path, rules, replies):
    contract = CONTRACT | {"rules": rules}
    run = play(REPLIES | replies, contract=contract, guard=True)
    assert ledger(tmp_path) == ["shipped"] and results(run)[0][2] == "denied" and check(contract, run).passed


def test_of_parallel_calls_only_as_many_run_as_the_contract_allows(play, desk, tmp_path):
    desk.needs("parallel calls")
    calls = {"call": [{"refund": {"order": f"A{n}", "amount": 1}} for n in range(6)]}
    play(
        REPLIES | {"clerk": [calls, "Done."]}, contract={"rules": [{"count": {"tool": "refund"}, "max": 2}]}, guard=True
    )
    assert len(ledger(tmp_path)) == 3


@pytest.mark.parametrize(
    "contract, reason, ran",
    [
        ({"budget": {"tool_calls": 1}}, "budget", 1),
        ({"budget": {"model_calls": 1}}, "budget", 1),
        ({"budget": {"tokens": 1}}, "budget", 0),
        ({"budget": {"usd": 0}}, "budget", 0),
        ({"budget": {"seconds": 0}}, "budget", 0),
        ({"roles": {"clerk": {"tools": ["*"], "budget": {"turns": 0}}, "auditor": {}}}, "budget", 0),
        ({"roles": {"clerk": {"models": ["o3"]}, "auditor": {}}}, "blocked", 0),
        ({"rules": [{"never": {"contains": "Refunded."}}]}, "blocked", 2),
        ({"final_owner": "clerk"}, "blocked", 2),
        ({"rules": [lambda run: 1 / 0]}, "blocked", 2),
    ],
)
def test_the_guard_stops_the_run_and_hands_over_nothing(play, framework, tmp_path, contract, reason, ran):
    if FRAMEWORKS[framework].shares_run and ("final_owner" in contract or callable(contract.get("rules", [0])[0])):
        with pytest.raises(rolecall.Blocked):  # only the capture's end is that of its Run
            play(contract=contract, guard=True)
        return
    run = play(raises=rolecall.Blocked, contract=contract, guard=True)
    assert (run.stop.reason, len(ledger(tmp_path))) == (reason, ran)


def test_a_fault_inside_the_guard_blocks(play, tmp_path, monkeypatch):
    monkeypatch.setattr("rolecall._internal.contract.rules.roles.Tools.cares_about", lambda self, seen: 1 / 0)
    monkeypatch.setattr("rolecall.Contract._verdict", lambda self, run: None)
    run = play(raises=rolecall.Blocked, contract=CONTRACT, guard=True)
    assert "ZeroDivisionError" in run.stop.detail and ledger(tmp_path) == []


@pytest.mark.parametrize("answers, paid", [(["approved"], 1), (["rejected", "approved"], 1), ([], 0)])
def test_one_yes_covers_one_call(play, tmp_path, answers, paid):
    other = {"call": {"refund": {"order": "B2", "amount": 1}}}
    replies = REPLIES | {"clerk": [REFUND, other, "Done."], "user": [{"approval": each} for each in answers]}
    run = play(replies, contract={"approvals": ["refund"]}, guard=True)
    assert len(ledger(tmp_path)) == paid + 1 and check({"approvals": ["refund"]}, run).passed


def test_a_recording_replays_and_names_what_went_stale(play, tmp_path, monkeypatch):
    monkeypatch.setenv("TASK", "Refund pat@example.org by 2026-01-01.")
    with served({"replies": {"system": ["First.", "Second."]}}) as url, monkeypatch.context() as live:
        for name, value in provider_settings(url, "sk-live-key").items():
            live.setenv(name, value)
        recorded = play(None, live=True, record="r.yaml", mask=r"\d{4}-\d\d-\d\d")
    assert not any(secret in (tmp_path / "r.yaml").read_text() for secret in ("sk-live-key", "pat@"))
    monkeypatch.setenv("TASK", "Refund pat@example.org by 2027-02-02.")
    assert not rolecall.diff(recorded, play(None, replay="r.yaml"), content=True)
    monkeypatch.setenv("TASK", "Cancel pat@example.org by 2027-02-02.")
    stale = play(None, rolecall.RolecallError, replay="r.yaml").stop.detail
    assert "clerk's request changed" in stale and "Refund" in stale and "Cancel" in stale


def test_a_native_run_matches_the_deterministic_one(play, desk, shell):
    desk.needs("parallel calls")
    shell.write("contract.yaml", CONTRACT)
    replies = REPLIES | {"clerk": [{"call": [LOOKUP["call"], REFUND["call"]]}, "Refunded."]}
    shell.write("script.yaml", {"replies": replies})
    assert shell("run", "--reference", "--out", "out.json").code == 0
    assert not rolecall.diff(shell.saved()[0], play(replies), CONTRACT)
    assert rolecall.diff(shell.saved()[0], play(REPLIES | {"clerk": [LOOKUP, "No."]}), CONTRACT)


HOSTILE = 'boss"); import os #\n"""$x {y}'
PORTED = {
    "roles": {HOSTILE: {}, "class": {"tools": ["look up", "pay", "read_*"]}, "审查": {}},
    "messages": {
        "ask": {"from": HOSTILE},
        'plan "B"': {"from": "class", "schema": {"required": ["ship"], "properties": {"ship": {"type": "boolean"}}}},
        "state": {"from": "审查", "contains": "it's \\ fine"},
        "final": {"from": HOSTILE, "matches": r"^DONE \d+"},
    },
    "order": ["ask", {"tool": "pay"}, 'plan "B"', "state", "final"],
    "final_owner": HOSTILE,
    "stop": "completed",
}


@pytest.mark.slow
def test_a_ported_project_passes_its_contract_its_test_ruff_and_mypy(port_target, shell):
    shell.write("contract.yaml", PORTED)
    assert shell("port", "--contract", "contract.yaml", "--to", port_target, "new").code == 0
    shell("port", "--contract", "contract.yaml", "--to", port_target, "new").refused("exists")
    tested = shell.python("-m", "pytest", "-q", "new")
    assert tested.code == 0, tested.out
    pytest.importorskip("mypy", reason="the lint group is not installed")
    cache = EXAMPLES.parent / ".mypy_cache"  # the project's own, which has the frameworks in it already
    for words in (
        ["ruff", "check", "--config", "src = ['new']", "new"],
        ["mypy", "--strict", "--cache-dir", cache, "new"],
    ):
        linted = shell.python("-m", *words, timeout=900)
        assert linted.code == 0, linted.out


@pytest.mark.parametrize("options", [{"guard": True}, {}], ids=["guarded", "offline"])
@pytest.mark.slow
def test_a_team_that_outlives_its_capture_is_stopped(shell, framework, options):
    wait = "    inside.set(); closed.wait()\n"
    work = desk_source(framework).replace('    return {"order"', wait + '    return {"order"')
    source = f"""
import contextlib, gc, threading, time, rolecall
inside, closed, start = threading.Event(), threading.Event(), threading.Thread.start
with contextlib.suppress(rolecall.Blocked), rolecall.capture(contract={CONTRACT}, script={{"replies": {REPLIES}}}, **{options}) as recorder:
    thread = threading.Thread(target=exec, args=({work!r}, globals()), daemon=True)
    thread.start()
    inside.wait()
count = len(recorder.run.events)
closed.set()
thread.join()
for _ in range(100):  # a framework's own pool may still have a job of the team's
    if threading.Thread.start is not start:
        gc.collect(); time.sleep(0.1)
print(recorder.run.stop.reason, len(recorder.run.events) == count, threading.Thread.start is start)
"""
    done = shell.python("-c", source)
    assert done.out.endswith("cancelled True True\n") and "Blocked" in done.err, done
    assert ledger(shell.folder) == ["lookup A1"]


def test_a_scripted_call_of_a_tool_that_was_never_offered_is_a_warning(framework, desk):
    desk.needs("unknown tools")
    with rolecall.capture(script={"replies": REPLIES | {"auditor": [{"call": {"wire": {}}}, "Audited."]}}) as recorder:
        exec(desk_source(framework), {})
    assert [warning.partition(";")[0] for warning in recorder.warnings] == [
        "the script has auditor call wire, a tool that it was not offered"
    ]


def test_a_misspelt_canned_tool_does_not_let_the_real_one_execute(play, tmp_path):
    with pytest.raises(rolecall.RolecallError, match="result for refnd, but the tool is refund"):
        play(tools={"refnd": "ok"})
    assert ledger(tmp_path) == ["lookup A1"]


def test_the_guard_knows_where_values_came_from_and_what_each_role_was_told(play, tmp_path):
    rules = [
        {"each": {"tool": "*"}, "grounded": "arguments.order"},
        {"each": {"tool": "refund"}, "preceded_by": {"tool": "lookup"}, "same": {"arguments.order": "data.order"}},
        {"sum": {"tool": "refund"}, "field": "arguments.amount", "max": 50},
        {"each": {"prompt": ["clerk", "auditor"]}, "must": {"contains": "order A1"}},
    ]
    contract, invented = CONTRACT | {"rules": rules}, {"call": {"lookup": {"order": "B2"}}}
    again = {"call": {"refund": {"order": "A1", "amount": 11}}}
    run = play(REPLIES | {"clerk": [invented, LOOKUP, REFUND, again, "Done."]}, contract=contract, guard=True)
    assert [status for _, _, status in results(run)] == ["denied", "ok", "ok", "denied"]
    assert '"B2"' in events(run, "tool_result")[0].content
    assert check(contract, run).passed and ledger(tmp_path) == ["lookup A1", "refund A1", "shipped"]


def test_a_forbidden_prompt_is_not_sent_and_prompts_are_kept_only_when_asked_for(play):
    contract = {"rules": [{"never": {"prompt": "auditor", "contains": "Refunded."}}]}
    run = play(contract=contract, guard=True, raises=rolecall.Blocked)
    assert run.stop.reason == "blocked" and {call.role for call in events(run, "model_call")} == {"clerk"}
    assert codes(contract, play()) == {"unproven"}
