"""A call is judged behind the app's middleware, once for each execution."""

import pytest

import rolecall
from support import check, codes, events, results

REPLIES = {"clerk": [{"call": {"refund": {"order": "A1", "amount": 40}}}, "Done."], "auditor": ["Audited."]}
SMALL = {"rules": [{"each": {"tool": "refund"}, "must": {"where": {"arguments.amount": {"le": 100}}}}]}
ONCE = {"rules": [{"count": {"tool": "refund"}, "max": 1}]}


def in_cents(name, arguments):
    return [arguments | {"amount": arguments["amount"] * 100}]


def twice(name, arguments):
    return [arguments, arguments]


def never(name, arguments):
    return []


def test_the_arguments_are_those_that_middleware_left(desk):
    run = desk.play("middleware", REPLIES, in_cents)
    assert [call.arguments for call in events(run, "tool_call")] == [{"order": "A1", "amount": 4000}]
    assert desk.ledger == ["refund A1 4000"] and codes(SMALL, run) == {"rule"}


def test_the_guard_refuses_what_middleware_made_of_a_good_call(desk):
    run = desk.play("middleware", REPLIES, in_cents, contract=SMALL, guard=True)
    assert results(run) == [("clerk", "refund", "denied")] and desk.ledger == []


@pytest.mark.parametrize("way", ["plain", "middleware"])
def test_arguments_are_not_coerced(desk, way):
    run = desk.play(way, REPLIES | {"clerk": [{"call": {"refund": {"order": "A1", "amount": "40"}}}, "Done."]})
    assert [call.arguments for call in events(run, "tool_call")] == [{"order": "A1", "amount": "40"}]


@pytest.mark.parametrize("guard, statuses", [(False, ["ok", "ok"]), (True, ["ok", "denied"])])
def test_each_retry_is_a_call(desk, guard, statuses):
    desk.needs("retry")
    run = desk.play("middleware", REPLIES, twice, contract=ONCE, guard=guard)
    assert [status for _, _, status in results(run)] == statuses
    assert len(desk.ledger) == statuses.count("ok") and check(ONCE, run).passed == guard


def test_a_call_that_middleware_skips_is_denied(desk):
    run = desk.play("middleware", REPLIES, never)
    assert results(run) == [("clerk", "refund", "denied")] and desk.ledger == []
    assert codes({"rules": [{"count": {"tool": "refund"}, "min": 1}]}, run) == {"rule"}


def test_a_model_that_keeps_asking_for_what_is_denied_is_in_a_loop(desk):
    call = REPLIES["clerk"][0]["call"]
    again = [{"call": [call] * 2}] if desk.framework == "autogen" else [{"call": call}] * 2
    contract = {"roles": {"clerk": {}, "auditor": {}}, "rules": [{"no_loop": 2}]}
    replies = REPLIES | {"clerk": [*again, "Done."]}
    run = desk.play("plain", replies, contract=contract, guard=True, raises=rolecall.Blocked)
    assert run.stop.reason == "blocked" and "rule" in codes(contract, run) and desk.ledger == []
