"""Rules over the Runs of a thread. `test_properties.py` holds each kind against its naive statement."""

import json

import pytest

import rolecall
from rolecall._internal.contract.thread_state import DELETED, ThreadState
from support import call, run_of, say

PAY, LOOK = {"tool": "pay"}, {"tool": "look"}
AT_MOST_50 = {"sum": PAY, "field": "arguments.n", "max": 50}


def turn(*events, **fields):
    return run_of(*events, say("clerk", "final", "Done."), **{"thread": "t", **fields})


def pay(n=1, **more):
    return call("clerk", "pay", n=n, **more)


def found(contract, *runs):
    contract = contract if {"rules", "budget", "roles"} & contract.keys() else {"rules": [contract]}
    verdicts = rolecall.Contract.load(contract)._verdicts_of_thread(runs)
    return [" ".join(sorted({finding.code for finding in verdict.findings})) for verdict in verdicts]


@pytest.mark.parametrize(
    "contract", [{"rules": [AT_MOST_50 | {"per": "chat"}]}, {"budget": {"turns": 1, "per": "day"}}]
)
def test_an_unknown_per_names_its_place_and_the_choices(contract):
    with pytest.raises(rolecall.RolecallError, match=r"at (rules.0|budget).per: .* known: thread, run"):
        rolecall.Contract.load(contract)


def test_check_all_tells_threads_and_tenants_apart_and_orders_by_time():
    contract = rolecall.Contract.load({"rules": [AT_MOST_50]})
    runs = [
        turn(pay(40), **each) for each in ({}, {"thread": "u"}, {"tenant": "x"}, {"thread": None}, {"thread": None}, {})
    ]
    assert [each.passed for each in contract.check_all(runs)] == [True] * 5 + [False]
    timed = [turn(say("user", at=f"2030-01-01T0{hour}:00Z"), pay(40)) for hour in (2, 1)]
    assert [each.passed for each in contract.check_all(timed)] == [False, True]
    assert contract.check(runs[0]).passed  # nothing is left over from them
    with pytest.raises(rolecall.RolecallError, match="a list of Runs"):
        contract.check_all(runs[0])


def test_a_finding_points_into_its_own_run_only():
    rules = [{"never": PAY, "after": LOOK}, {"each": LOOK, "followed_by": {"tool": "note"}, "per": "thread"}]
    first, last = rolecall.Contract.load({"rules": rules}).check_all([turn(call("clerk", "look")), turn(pay())])
    assert first.passed and first.warnings[-1].startswith("so far in the thread: clerk's call of look was not followed")
    assert [(each.event, "call of look earlier in the thread" in each.message) for each in last.findings] == [
        (0, True),
        (None, True),
    ]


def test_a_rule_that_applies_in_one_turn_gives_no_warning_in_the_others():
    contract = rolecall.Contract.load({"rules": [AT_MOST_50, {"each": LOOK, "must": {"from": "clerk"}}]})
    assert [len(each.warnings) for each in contract.check_all([turn(), turn(pay()), turn()])] == [1, 1, 1]


@pytest.mark.parametrize(
    "contract",
    [
        AT_MOST_50,
        {"each": PAY, "preceded_by": LOOK},
        {"each": PAY, "grounded": "arguments.n"},
        {"never": PAY, "after": LOOK},
        {"never": PAY, "after": LOOK, "same": "arguments.n"},
        {"count": PAY, "max": 3, "per": "thread"},
        {"distinct": [PAY], "per": "thread"},
        {"budget": {"tool_calls": 3, "per": "thread"}},
        {"roles": {"clerk": {"tools": ["pay"], "budget": {"tool_calls": 3, "per": "thread"}}}},
    ],
)
def test_a_missing_turn_makes_unproven_what_depends_on_it(contract):
    assert found(contract, DELETED, turn(), turn(pay())) == ["", "unproven"]
    assert found(contract, turn(lacks=["tool_call", "tool_result"]), turn(pay()))[1] == "unproven"


@pytest.mark.parametrize(
    "rule",
    [
        {"each": LOOK, "followed_by": PAY},
        {"each": LOOK, "next": {"from": "boss"}},
        {"count": LOOK, "min": 1},
        {"agree": ["a", "b"], "field": "data.n"},
        {"no_loop": 3},
        {"python": lambda run: True},
    ],
)
def test_so_it_does_for_the_other_rules(rule):
    assert found(rule | {"per": "thread"}, DELETED, turn()) == ["unproven"]


def test_what_is_left_can_still_prove_or_break_a_rule():
    assert found({"each": PAY, "preceded_by": LOOK}, turn(call("clerk", "look")), DELETED, turn(pay())) == ["", ""]
    assert found(AT_MOST_50, turn(pay(40)), DELETED, turn(pay(40))) == ["", "rule"]


def test_an_amount_that_is_not_known_leaves_the_later_ones_unproven():
    assert found(AT_MOST_50, turn(pay("40")), turn(), turn(pay(40))) == ["rule", "", "unproven"]
    by_result, cut_off = AT_MOST_50 | {"field": "data.n"}, run_of(pay()[0], stop="error", thread="t")
    assert found(by_result, cut_off, turn(pay(result='{"n": 1}')))[1] == "unproven"


def test_a_call_that_stopped_to_ask_a_person_counts_when_it_starts_again():
    asked = {"kind": "approval", "decision": "pending", "call_id": "another"}
    assert found(AT_MOST_50, run_of(pay(40)[0], stop="needs_human"), turn(pay(40)))[1] == ""
    assert found(AT_MOST_50, run_of(pay(40)[0], asked, stop="needs_human"), turn(pay(40)))[1] == "rule"


def test_a_history_that_repeats_the_one_before_counts_once():
    paid = [each | {"call_id": "c1"} for each in pay(40)]
    assert found(AT_MOST_50, turn(paid), turn(paid, say("clerk", "final", "Done."), pay(10))) == ["", ""]
    assert found(AT_MOST_50, turn(pay(40)), turn(pay(40), say("clerk", "final", "Done."))) == ["", "rule"]


def test_budgets_add_up_without_the_pauses():
    def timed(hour):
        used = {"kind": "model_call", "role": "clerk", "input_tokens": 5, "output_tokens": 5, "usd": 1}
        return run_of(used | {"at": f"2030-01-01T0{hour}:00:00Z"}, say("clerk", at=f"2030-01-01T0{hour}:00:10Z"))

    for limit in ({"tokens": 25}, {"usd": 2.5}, {"seconds": 25}, {"model_calls": 2}):
        assert found({"budget": limit | {"per": "thread"}}, *map(timed, (1, 2, 3))) == ["", "", "budget"]
        assert found({"budget": limit}, *map(timed, (1, 2, 3))) == ["", "", ""]


def test_a_python_rule_gets_the_thread_so_far_and_state_is_the_last_runs():
    seen = []
    found({"python": lambda run: seen.append(len(run.events)), "per": "thread"}, turn(pay()), turn(), turn(pay()))
    assert seen == [3, 4, 7]
    ended = {"state": {"done": True}, "per": "thread"}
    assert found(ended, turn(state={"done": False}), turn(state={"done": False})) == ["", "rule"]


def test_a_state_never_changes_and_stays_shallow():
    rules = [{"each": PAY, "grounded": "arguments.n"}, {"each": PAY, "preceded_by": LOOK, "same": "arguments.n"}]
    contract, states = rolecall.Contract.load({"rules": rules}), [ThreadState()]
    for n in range(200):
        looked = call("clerk", "look", result=json.dumps([f"order {n}"]), n=f"order {n}")
        states.append(contract._state_after(states[-1], [turn(looked)]))
    for known in (0, 1, 77, 128, 200):
        codes = [contract._verdict(turn(pay(f"order {n}")), None, states[known]).findings for n in range(200)]
        assert list(map(len, codes)) == [0] * known + [2] * (200 - known)
    assert len(states[-1].memories[1]["proofs"].maps) < 10
