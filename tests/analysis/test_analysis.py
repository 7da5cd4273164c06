"""`infer` and `mutate`."""

import yaml

import rolecall
from rolecall._internal.analysis.infer import infer, render
from rolecall._internal.analysis.mutate import mutate
from support import call, check, run_of, say

GO, FACTS, FINE, DONE = (
    say(role, None, text)
    for role, text in [("boss", "Go."), ("no: yes", "Facts."), ("judge", "Fine."), ("boss", "Done.")]
)
SEARCH = call("no: yes", "search")


def test_infer_generalises_and_memorises_no_wording():
    runs = [run_of(GO, SEARCH, FACTS, FINE, DONE), run_of(GO, SEARCH, SEARCH, FACTS, say("aide"), FINE, DONE)]
    text = render(infer(runs), 2)
    contract = yaml.safe_load(text)
    assert (
        "Facts" not in text
        and contract["roles"]["aide"] == {"optional": True}
        and contract["budget"] == {"turns": 8, "tool_calls": 3}
    )
    bad = [run_of(GO, FACTS, FINE, DONE), run_of(GO, FINE, SEARCH, FACTS, DONE), run_of(GO, SEARCH, FACTS, FINE)]
    assert [check(contract, run).passed for run in (*runs, *bad)] == [True, True, False, False, False]


def test_infer_keeps_the_whole_name_of_a_role_that_is_a_paragraph():
    name = "An analyst who reads every report, " * 4 + "twice"
    run = run_of(say("clerk"), say(name))
    assert infer([run])["order"] == [{"from": "clerk"}, {"from": name}] and check(infer([run]), run).passed


def test_infer_learns_nothing_from_a_bad_run(shell):
    shell("infer", shell.write("run.json", run_of(GO, stop="error"))).refused("no good Run")


def test_each_line_that_mutate_suggests_catches_its_mutation():
    approval = {"kind": "approval", "decision": "approved", "tool": "search"}
    run = run_of(
        GO,
        approval,
        SEARCH,
        FACTS,
        FINE | {"accepted": True},
        DONE,
        {"kind": "output", "form": "table"},
        state={"ok": True},
    )
    missed = [each for each in mutate([run], rolecall.Contract.load({})) if not each.reasons]
    assert len(missed) > 30 and all(each.remedy for each in missed)
    for remedy in {each.remedy for each in missed}:
        again = {each.what for each in mutate([run], rolecall.Contract.load(yaml.safe_load(remedy))) if each.reasons}
        assert {each.what for each in missed if each.remedy == remedy} <= again


def test_mutate_invents_values_and_names_the_rule_that_would_catch_each():
    run = run_of(
        say("user", None, "Refund A1."),
        {"kind": "model_call", "role": "clerk", "prompt": "Be kind.\nRefund A1."},
        call("clerk", "pay", result="Paid in 3 days", orders=["A1"], amount=40, note="as asked"),
        say("aide", None, "That is 40 off, of 95."),
        say("clerk", None, "It was 95."),
    )
    remedies = {each.what: each.remedy for each in mutate([run], rolecall.Contract.load({}))}
    assert "grounded: arguments.orders.*" in remedies["clerk's call of pay has an invented orders.*"]
    assert "field: arguments.amount, max: 40" in remedies["clerk's call of pay has 1,000 times the amount"]
    assert "in: [{from: [user, aide]}" in remedies["the last message has an invented figure"]
    assert "{prompt: clerk}" in remedies["clerk's prompt lacks the task"]
    assert not any("note" in what for what in remedies)
