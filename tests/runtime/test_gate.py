import pytest

import rolecall
from rolecall._internal.runtime.live_run import LiveRun
from rolecall._internal.runtime.spans import TeamSpan

CONTRACT = {"roles": {"writer": {"tools": ["look"]}}, "rules": [{"never": {"contains": "promise"}}]}


def team(text):
    with rolecall.capture() as recorder:
        recorder.message("writer", text)
        recorder.stop()
    return text


async def async_team(text):
    return team(text)


def test_only_what_passes_is_handed_over():
    gate = rolecall.Gate(CONTRACT, fallback=lambda text: f"checklist for {text}")
    good, bad = gate.run(team, "fine"), gate.run(team, "a promise")
    assert (good.value, good.fell_back, good.verdict.passed) == ("fine", False, True)
    assert (bad.value, bad.fell_back, bad.run.stop.reason) == ("checklist for a promise", True, "blocked")


@pytest.mark.parametrize("work", [lambda: "no team", lambda: 1 / 0, lambda: (team("fine"), 1 / 0), lambda: team(" ")])
def test_no_team_a_crash_and_a_finding_at_the_end_all_fall_back(work):
    assert rolecall.Gate(CONTRACT, fallback=lambda: "checklist").run(work).value == "checklist"
    with pytest.raises(rolecall.Blocked) as blocked:
        rolecall.Gate(CONTRACT).run(work)
    assert not blocked.value.verdict.passed


async def test_async_work_and_the_rollback_switch(monkeypatch):
    gate = rolecall.Gate(CONTRACT, fallback=lambda: "checklist")
    assert (await gate.arun(async_team, "fine")).value == "fine"
    monkeypatch.setenv("ROLECALL_DELEGATION", "off")
    outcome = await gate.arun(lambda: 1 / 0)
    assert (outcome.value, outcome.run, outcome.fell_back) == ("checklist", None, True)


def test_after_a_finding_every_later_call_is_refused():
    with pytest.raises(rolecall.Blocked), rolecall.capture(contract=CONTRACT, guard=True) as recorder:
        with pytest.raises(rolecall.Blocked, match="may use only look"):
            recorder.tool_call("pay", role="writer")
        with pytest.raises(rolecall.Blocked):
            recorder.message("writer", "a promise")
        recorder.tool_call("look", role="writer")


def test_an_app_that_its_own_gate_ends_fails_and_one_that_hides_our_block_still_does(shell):
    speak = "def team():\n    with rolecall.capture() as r:\n        r.message('writer', 'a promise'); r.stop()\n"
    assert shell.app(f"import rolecall\n{speak}rolecall.Gate({CONTRACT}).run(team)").code == 1
    assert (
        shell.app(f"import rolecall\n{speak}try: team()\nexcept Exception: 1 / 0", "--guard", contract=CONTRACT).code
        == 1
    )


def test_a_team_that_is_left_running_is_guarded_while_its_capture_closes(monkeypatch):
    guarded, close = [], LiveRun.close

    def closing(live, was_cut):
        scope = left.scope.without_closed()
        guarded.append(bool(scope and scope.objections(rolecall.ToolCall(role="writer", tool="pay"))))
        return close(live, was_cut)

    monkeypatch.setattr(LiveRun, "close", closing)
    with pytest.raises(rolecall.Blocked), rolecall.capture(contract=CONTRACT, guard=True) as recorder:
        left = TeamSpan(recorder._scope, "any")
    assert guarded == [True]


def test_hooks_that_are_still_held_at_exit_go_quietly(shell):
    source = """
import rolecall
from rolecall._internal.runtime.spans import TeamSpan
with rolecall.capture(script={}) as recorder:
    left = TeamSpan(recorder._scope, "any")
"""
    done = shell.python("-c", source)
    assert (done.code, done.err) == (0, "")
