import pytest

import rolecall
from rolecall._internal.report.columns import interval
from support import call, run_of, say

A, B, X, Y = say("a", "p"), say("b", "q"), call("a", "x"), call("a", "y")
ONE, TWO = A | {"parent": "s/crew#1"}, B | {"parent": "s/crew#2"}


def timed(*events):
    return [event | {"at": "2026-12-25T10:00:00Z"} for event in events]


@pytest.mark.parametrize(
    "left, right, differ",
    [
        ([A, B], [say("user"), say("crew", recipient="a"), say("A", "p", "other words"), B], False),
        ([A, B], [B, A], True),
        ([A], [say("a", "q")], True),
        ([A], [A | {"handoff": True, "recipient": "b"}], True),
        ([call("a", "x", n=1)], [call("a", "x", n=1.0)], False),
        ([call("a", "x", n=1)], [call("a", "x", n=2)], True),
        ([X], [call("a", "x", "error")], True),
        ([X, Y], [Y, X], True),
        ([X[0], Y[0], X[1], Y[1]], [Y, X], False),
        ([ONE, TWO], [TWO, ONE], False),
        (timed(ONE, TWO), timed(TWO, ONE), True),
        ([A], [A, {"kind": "output", "form": "table"}], True),
    ],
)
def test_what_is_compared(left, right, differ):
    assert (
        bool(rolecall.diff(run_of(*left), run_of(*right)))
        == bool(rolecall.diff(run_of(*right), run_of(*left)))
        == differ
    )


def test_the_columns_mark_the_first_divergence(shell):
    done = shell("diff", shell.write("a.json", run_of(A, B, A)), shell.write("b.json", run_of(A, A, stop="max_turns")))
    lines = done.out.splitlines()
    assert done.code == 1 and "b [q]" in lines[2] and "part ways here" in lines[3] and "3 turns" in lines[-1]


def test_repeat_gives_each_findings_rate(shell):
    source = "import os, rolecall\nos.mkdir(str(n := len(os.listdir())))\nwith rolecall.capture() as r:\n    r.message('ab'[n % 2], 'x'); r.stop()"
    done = shell.app(source, "--live", "--repeat", 4, contract={"roles": {"a": {}}})
    assert done.code == 1 and "2/4   50%  (15% to 85%)  missing role: a" in done.out and len(shell.saved()) == 4
    assert interval(0, 10) == pytest.approx((0, 0.2775), abs=1e-3)


def test_a_flows_first_dispatch_is_a_turn_only_beside_a_run_that_the_flow_opens():
    contract, work = {"roles": {"flow": {}, "a": {}}}, [say("a"), say("flow")]
    native = run_of(say("flow", recipient="a"), say("a", recipient="flow"), say("flow"))
    assert not rolecall.diff(run_of(*work), native, contract)
    assert not rolecall.diff(run_of(say("flow"), *work), native, contract)
    assert rolecall.diff(run_of(say("flow"), *work), run_of(*work), contract)
