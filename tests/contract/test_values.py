"""Rules about where values come from: `grounded`, `same`, `sum` and `prompt`."""

import json

import pytest

import rolecall
from rolecall.redact import _Redactor
from support import call, check, codes, run_of, say

GROUNDED = {"rules": [{"each": {"tool": "send"}, "grounded": "arguments.to"}]}


def sent(to, *before, **fields):
    return run_of(*before, call("clerk", "send", to=to), **fields)


@pytest.mark.parametrize(
    ("source", "grounded", "invented"),
    [
        ("Write to Ann@X.org.", ["ann@x.org", "write  to"], ["ann", "x.org", "n@x.org", "ann@x.or"]),
        ("jo.ann@x.org, <bo+1@x.org.uk>", ["bo+1@x.org.uk"], ["ann@x.org", "1@x.org.uk", "bo+1@x.org"]),
        ("Pay $1,200.50 or 40.00.", [1200.5, "1200.50", 40, 40.0, "$1200.5"], [1200, 200.5, 50, 4, -40, 1]),
        ("It is -40, in 130 days", [-40, "130 days"], [40, "30 days", 13]),
        ("Order #A-17 (id=9) is Ann's", ["a-17", 9, "Ann"], [17, "A-1", "A"]),
        ("A1,40,2 and 12,50 EUR", ["A1", 40, 12.5], [50, 12]),
        ("5千元, .5, ₹1,20,000, \u0665\u0660\u0660, 1000원, IB34을", [0.5, 120000, 500, 1000, "IB34"], [5, 20000, 34]),
        ("At 2024-05-20T10:30", ["2024-05-20", "2024-05-20T10:30"], ["2024-05", 30]),
        ("Code 007 for O'Neil...wait--no", ["007", "o'neil", "wait"], [7, "Neil"]),
        ("请发给ann@x.org谢谢", ["ann@x.org", "谢谢"], ["bob@x.org"]),
        ("Zoe\u0308 STRASSE नहीं", ["Zoë", "straße", "नहीं"], ["Zoe", "नह"]),
        ("See https://x.org/a/b.", ["https://x.org/a/b"], ["https://x.org/a", "https://x.org"]),
        (json.dumps({"c_1": {"name": "José\nB"}, "n": [100, 200]}), ["josé b", "c_1", 200], [100200, "100 200"]),
        (str({"id": "A1", "ok": True}), ["A1", ["A1", {"x": "a1"}], []], ["", None, ["A1", "A2"]]),
        ("12345678901234567890123456789012", [12345678901234567890123456789012], [12345678901234567890123456789013]),
    ],
)
def test_a_value_is_grounded_only_whole(source, grounded, invented):
    found = [check(GROUNDED, sent(to, call("clerk", "find", result=source))).passed for to in (*grounded, *invented)]
    assert found == [True] * len(grounded) + [False] * len(invented)


def test_a_finding_names_the_value():
    assert check(GROUNDED, sent("B2", say("user", content="A1"), say("boss", content="B2"))).reasons == [
        "clerk's call of send has arguments.to \"B2\", which is in no earlier message of the user's or ok result"
    ]


def test_a_dispatch_grounds_only_what_no_agent_said_before_it():
    story = [
        say("crew", content="Look at A1.", recipient="scout"),
        say("scout", content="A1 is like B2."),
        say("crew", content="Send C3. Context: A1 is like B2.", recipient="clerk"),
    ]
    assert [check(GROUNDED, sent(to, *story, say("clerk"))).passed for to in ("A1", "B2", "C3")] == [True, False, True]
    from_user = {"rules": [GROUNDED["rules"][0] | {"in": {"from": "user"}}]}
    found = call("flow", "find", result="C3")
    assert [check(from_user, sent("C3", *before, *story, say("clerk"))).passed for before in ([], [found])] == [
        True,
        False,
    ]


def test_what_may_have_been_a_source_leaves_it_unproven():
    unkept = call("clerk", "find", result=None)
    no_status = call("clerk", "find", status=None, result="A1")
    redacted = _Redactor().run(sent("ann@x.org", say("user", content="Write to Ann@x.org.")))
    for run in (sent("A1", unkept), sent("A1", no_status), sent("A1", lacks=["message"]), redacted):
        assert codes(GROUNDED, run) == {"unproven"}
    assert codes(GROUNDED, sent("B2", no_status)) == {"rule"}
    assert check(GROUNDED, _Redactor().run(sent("ann@x.org", say("user", content="To ann@x.org.")))).passed
    assert check(GROUNDED, sent("A1", unkept, say("user", content="A1"), lacks=["message"])).passed


@pytest.mark.parametrize(
    ("final", "passes"), [("30 days", True), ("No figure", True), ("1,030 days", False), ("2.30 days", False)]
)
def test_a_match_takes_its_whole_number(final, passes):
    rule = {"each": "final", "grounded": {"matches": r"\d{1,2} days"}, "in": "evidence"}
    assert check({"rules": [rule]}, run_of(say("a", "evidence", "30 days."), say("b", "final", final))).passed == passes


def test_a_match_inside_a_copied_id_is_no_invention():
    contract = {"rules": [{"each": {"from": "a"}, "grounded": {"matches": r"\d+"}}]}
    runs = [
        run_of(call("a", "find", result="acc_001"), say("a", None, f"It is {each}.")) for each in ("acc_001", "acc_002")
    ]
    assert [check(contract, run).passed for run in runs] == [True, False]


@pytest.mark.parametrize("content", [json.dumps({"estado": "inválido"}), "inva\u0301lido"])
@pytest.mark.parametrize("key", ["contains", "matches"])
def test_escapes_and_loose_accents_hide_no_text(content, key):
    assert codes(
        {"rules": [{"never": {"status": "ok", key: "inválido"}}]}, run_of(call("a", "find", result=content))
    ) == {"rule"}


def test_where_and_same_speak_of_the_same_item():
    listed = call("a", "list", result=json.dumps([{"id": "A", "ok": True}, {"id": "B", "ok": False}]))
    same = {"arguments.id": "data.*.id"}
    for rule in (
        {"each": {"tool": "buy"}, "preceded_by": {"tool": "list", "where": {"data.*.ok": True}}, "same": same},
        {"never": {"tool": "buy"}, "after": {"tool": "list", "where": {"data.*.ok": False}}, "same": same},
    ):
        assert [check({"rules": [rule]}, run_of(listed, call("a", "buy", id=each))).passed for each in "AB"] == [
            True,
            False,
        ]


def test_a_wrong_path_under_same_switches_no_never_off():
    def verdict(same):
        rule = {"never": {"tool": "pay"}, "after": {"tool": "pay"}, "same": same}
        return check({"rules": [rule]}, run_of(call("a", "pay", flight_id="A1"), call("a", "pay", flight_id="a1")))

    assert [verdict(f"arguments.{name}").findings[0].code for name in ("flight_id", "trip")] == ["rule", "unproven"]
    assert "has no arguments.trip" in verdict({"arguments.flight_id": "arguments.trip"}).warnings[0]


def test_a_star_wants_a_list():
    for rule in (
        {"each": {"tool": "send"}, "grounded": "arguments.to.*"},
        {"never": {"tool": "send", "where": {"arguments.to.*": "x"}}},
    ):
        assert "wrong type" in check({"rules": [rule]}, sent("A1", say("user", content="A1"))).reasons[0]


UNINSURED = {
    "never": {"tool": "cancel"},
    "after": {"tool": "lookup", "where": {"data.insured": False}},
    "same": {"arguments.booking": "data.id"},
}


@pytest.mark.parametrize(
    ("looked_up", "booking", "expected"),
    [
        (str({"id": 7, "insured": False}), 7, {"rule"}),
        (str({"id": 7, "insured": False}), "7", {"rule"}),
        (str({"id": 7, "insured": False}), 8, set()),
        (str({"id": 7, "insured": True}), 7, set()),
        ('{"id": 7, "insu', 8, {"rule"}),
        (None, 8, {"unproven"}),
    ],
)
def test_nothing_slips_past_never_after_same(looked_up, booking, expected):
    run = run_of(call("a", "lookup", result=looked_up), call("a", "cancel", booking=booking))
    assert codes({"rules": [UNINSURED]}, run) == expected


def test_paths_into_one_list_speak_of_one_item():
    same = {"arguments.id": "data.*.id", "arguments.price": "data.*.price"}
    contract = {"rules": [{"each": {"tool": "buy"}, "preceded_by": {"tool": "list"}, "same": same}]}
    listed = call("a", "list", result=json.dumps([{"id": "A", "price": 1}, {"id": "B", "price": 9}]))
    verdicts = [check(contract, run_of(listed, call("a", "buy", id="B", price=price))) for price in (9, 1)]
    assert verdicts[0].passed and verdicts[1].reasons[0].endswith("arguments.id, arguments.price (B, 1)")


def test_a_sum_is_exact_and_needs_numbers():
    def reasons(*amounts, field="arguments.n"):
        paid = [call("a", "pay", result=json.dumps({"n": n}), n=n) for n in amounts]
        return check({"rules": [{"sum": {"tool": "pay"}, "field": field, "max": 0.3}]}, run_of(*paid)).reasons

    assert reasons(0.1, 0.2) == reasons([0.1, 0.2], field="arguments.n.*") == []
    assert reasons(0.1, 0.25, field="data.n") == [
        "a's call of pay adds 0.25 to data.n, which makes 0.35 in all, over the limit of 0.3"
    ]
    assert all("needs a number" in reasons(amount)[0] for amount in ("0.1", None, True))


def test_a_role_that_acted_with_no_prompt_kept_is_unproven():
    contract = {"rules": [{"never": {"prompt": "tutor", "contains": "secret"}}]}
    assert [codes(contract, run_of(say(role))) for role in ("tutor", "triage")] == [{"unproven"}, set()]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"each": "a", "grounded": {"match": "x"}}, "unknown key match"),
        ({"each": "a", "grounded": {"matches": "("}}, "bad pattern"),
        ({"each": "a", "grounded": []}, "is empty"),
        ({"each": {"tool": "a"}, "grounded": "to"}, "no field to"),
        ({"each": "a", "must": "b", "in": "c"}, "in goes with grounded"),
        ({"each": "a", "grounded": "content", "in": "user"}, "write {from: user}"),
        ({"never": "a", "same": "data.id"}, "same goes with after"),
        ({"never": "a", "after": "b", "same": {"data.id": "arguments.id"}}, "only a call has arguments"),
        ({"sum": {"tool": "a"}, "max": 1}, "sum needs field and max"),
        ({"count": "a", "max": 1.5}, "whole number"),
        ({"each": "a", "must": {"prompt": "b"}}, "prompt is about model calls"),
        ({"never": {"prompt": "a", "tool": "b"}}, "no event can fit"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(shell, rule, cause):
    with pytest.raises(rolecall.RolecallError, match=rf"contract.yaml:2: .*{cause}"):
        rolecall.Contract.load(shell.write("contract.yaml", f"rules:\n  - {json.dumps(rule)}"))


@pytest.mark.parametrize(
    "rule",
    [
        {"sum": {"tool": "pay"}, "field": "arguments.amount", "max": 1},
        {"each": {"tool": "pay"}, "grounded": "arguments.amount"},
        {"each": {"tool": "pay"}, "preceded_by": {"tool": "look"}},
    ],
)
@pytest.mark.parametrize(("tool", "idle"), [("pay", 0), ("mail", 1)])
def test_a_rule_has_applied_to_the_call_that_it_refused(rule, tool, idle):
    verdict = check({"rules": [rule]}, run_of(call("clerk", tool, "denied", amount=40), say("clerk")))
    assert verdict.passed and sum("applied to no event" in each for each in verdict.warnings) == idle


@pytest.mark.parametrize(
    ("first", "second", "live", "redacted"),
    [
        ("Ann@x.org", "ann@x.org", {"rule"}, {"unproven"}),
        ("ann@x.org", "ann@x.org", {"rule"}, {"rule"}),
        ("ann@x.org", "bob@x.org", set(), {"unproven"}),
        ("ann@x.org", "the desk", set(), set()),
        ("+1 415 555 0100", "+1 415 555 0101", set(), set()),
    ],
)
def test_redaction_does_not_hide_the_same_value_in_another_case(first, second, live, redacted):
    contract = {"rules": [{"never": {"tool": "send"}, "after": {"tool": "block"}, "same": "arguments.to"}]}
    run = sent(second, call("clerk", "block", to=first))
    assert codes(contract, run) == live
    assert codes(contract, _Redactor().run(run)) == redacted
