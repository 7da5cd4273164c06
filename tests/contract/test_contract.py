"""What the property tests do not reach: names, labels, evidence, schemas, budgets, outputs and faults in the file."""

import json
import re
import runpy

import jsonschema
import pytest
import yaml
from pydantic import BaseModel

import rolecall
from support import EXAMPLES, FIXTURES, ROOT, call, check, codes, run_of, say

A = say("a", "note")
DISPATCH = say("flow", content="Never say SECRET.", recipient="a")


def rule(**fields):
    return {"rules": [fields]}


def model(**fields):
    return {
        "kind": "model_call",
        "role": "a",
        "model": "gpt-4.1-mini",
        "input_tokens": 10**6,
        "output_tokens": 0,
        **fields,
    }


def at(second, event):
    return event | {"at": f"2026-12-25T10:00:{second:02}Z"}


def output(form, **more):
    return {"kind": "output", "role": "a", "form": form, **more}


def approval(**more):
    return {"kind": "approval", "decision": "approved", "tool": "pay", **more}


class Plan(BaseModel):
    ship: bool


LABELS = {"messages": {"final": {"from": "a", "matches": "^OK"}, "note": {"from": "a"}}}
LIMIT = rule(never={"tool": "pay", "where": {"arguments.amount": {"gt": 100}}})
BRANCHES = {"outputs": {"branches": {"quick": "answer", "report": "document"}, "tools": {"save": "document"}}}
SLOW = {"roles": {"a": {"budget": {"seconds": 10}}, "b": {}}}
CASES = {
    "a glob keeps word breaks": (
        {"roles": {"a": {"tools": ["read_*"]}}},
        [call("a", "ReadFile"), call("a", "ready")],
        {"tool"},
    ),
    "vowel signs count": ({"roles": {"किला": {}}}, [say("कुल")], {"unknown_role", "missing_role"}),
    "a glob alias is not the user": (
        {"roles": {"a": {"aliases": ["*"]}}},
        [say("user"), say("flow")],
        {"missing_role"},
    ),
    "a built-in role has no tools": ({"roles": {"a": {}}}, [A, call("system", "pay")], {"tool"}),
    "a result alone shows a call": ({"roles": {"a": {}}}, [A, call("a", "pay")[1]], {"tool"}),
    "denied, and yet it ran": (
        {"roles": {"a": {}}},
        [A, call("a", "pay")[0] | {"denied": True}, call("a", "pay")[1]],
        {"tool"},
    ),
    "nobody's call": ({"roles": {"a": {}}}, [A, call(None, "pay")], {"unproven"}),
    "a model's dots count": ({"roles": {"a": {"models": ["gpt-4.1*"]}}}, [A, model(model="gpt-4-1106")], {"model"}),
    "a saved label is not trusted": (
        LABELS | {"order": ["final"]},
        [say("a", None, "no", label="final")],
        {"missing_type"},
    ),
    "a label that needs lost text": (LABELS | rule(never="final"), [say("a") | {"content": None}], {"unproven"}),
    "the task and dispatches are skipped": (
        rule(never={"contains": "SECRET"}),
        [say("user", None, "SECRET"), DISPATCH, A],
        set(),
    ),
    "later words of the user are not": (rule(never={"contains": "SECRET"}), [A, say("user", None, "SECRET")], {"rule"}),
    "next passes a dispatch over": (rule(each={"from": "b"}, next={"from": "a"}), [say("b"), DISPATCH, A], set()),
    "any of two tools": (rule(never={"any": [{"tool": "x"}, {"tool": "y"}]}), [call("a", "y")], {"rule"}),
    "must waits for the result": (rule(each={"tool": "x"}, must={"status": "ok"}), [call("a", "x", "error")], {"rule"}),
    "a call's text": (rule(never={"tool": "sh", "matches": "^rm "}), [call("a", "sh", line="rm -r x")], {"rule"}),
    "a result's text": (rule(never={"status": "ok", "contains": "key"}), [call("a", "x", result="a key")], {"rule"}),
    "a wrong type escapes no never": (LIMIT, [call("a", "pay", amount="9999")], {"rule"}),
    "nor do broken arguments": (LIMIT, [call("a", "pay")[0] | {"arguments": "{9"}, call("a", "pay")[1]], {"rule"}),
    "true is not 1": (rule(each={"from": "a"}, must={"where": {"data.n": 1}}), [A | {"data": {"n": True}}], {"rule"}),
    "a parallel call does not precede": (
        rule(each={"tool": "pay"}, preceded_by={"tool": "look"}),
        [event for pair in zip(call("a", "look"), call("a", "pay"), strict=True) for event in pair],
        {"rule"},
    ),
    "another call's approval": ({"approvals": ["pay"]}, [approval(call_id="other"), call("a", "pay")], {"approval"}),
    "one's own approval": ({"approvals": ["pay"]}, [approval(by="a"), call("a", "pay")], {"approval"}),
    "a yes taken back": (
        {"approvals": ["pay"]},
        [approval(), approval(decision="rejected", role="a"), call("a", "pay")],
        {"approval"},
    ),
    "JSON in a fence": (
        rule(never={"where": {"data.ship": False}}),
        [say("a", None, 'So:\n```\n{"ship": false}\n```')],
        {"rule"},
    ),
    "text half way down a path": (
        rule(never={"tool": "x", "where": {"arguments.o.n": {"gt": 1}}}),
        [call("a", "x", o="{}")],
        {"rule"},
    ),
    "a class as schema": ({"messages": {"p": {"schema": Plan}}}, [say("a", "p", '{"ship": "yes"}')], {"schema"}),
    "a schema's pattern cannot hang": (
        {
            "messages": {
                "p": {
                    "schema": {
                        "$schema": "https://json-schema.org/draft/2020-12/schema",
                        "items": {"$ref": "#"},
                        "pattern": "(a|aa)+$",
                    }
                }
            }
        },
        [say("a", "p", json.dumps(["a" * 9999 + "!"]))],
        {"schema"},
    ),
    "a list price": ({"budget": {"usd": 0.1}}, [model(), A], {"budget"}),
    "a stated price": ({"budget": {"usd": 0.1}}, [model(usd=0.1), A], set()),
    "no price": ({"budget": {"usd": 9}}, [model(model="home-made"), A], {"unproven"}),
    "no times": ({"budget": {"seconds": 9}}, [A], {"unproven"}),
    "the run's time": ({"budget": {"seconds": 9}}, [at(0, A), at(10, A)], {"budget"}),
    "another role's time": (SLOW, [at(0, say("user")), at(5, A), at(50, say("b")), at(55, A)], set()),
    "a role's time beside another's": (
        SLOW,
        [at(0, say("user")), at(19, say("b")), at(0, model()), at(20, A)],
        {"budget"},
    ),
    "a tool's document": (BRANCHES, [say("a", "report"), call("a", "save")], set()),
    "a tool that failed": (BRANCHES, [say("a", "report"), call("a", "save", "error")], {"output"}),
    "delegating is no reply": ({}, [DISPATCH, say("a", recipient="b", handoff=True), say("b")], {"incomplete"}),
    "each dispatch needs its reply": ({}, [DISPATCH, DISPATCH, A], {"incomplete"}),
    "only the user": ({}, [say("user")], {"incomplete"}),
}


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    contract, events, expected = CASES[name]
    assert codes(contract, run_of(*events)) == expected


def test_the_three_output_errors_have_their_own_words():
    def reason(form, *events):
        return check({"outputs": {"fallback": form}}, run_of(*events)).reasons[0]

    assert reason("answer", A, output("document")) == "a document was produced where the contract expects an answer"
    assert reason("document", A).startswith("the document that the contract requires is missing")
    assert reason("answer", call("a", "x")).startswith("there is no output at all")


def test_a_source_that_lacks_calls_proves_no_rule_but_can_break_one():
    never, tools = rule(never={"tool": "pay"}), {"roles": {"a": {}}}
    assert codes(never, run_of(A, lacks=["tool_call"])) == {"unproven"}
    assert codes(never, run_of(A, call("a", "pay"), lacks=["tool_call"])) == {"rule"}
    verdict = check(tools, run_of(A, lacks=["tool_call"]))
    assert verdict.passed and verdict.warnings


def test_a_rule_that_applied_to_nothing_is_shown_and_many_findings_are_summed_up():
    assert "applied to no event" in check(rule(each="plan", must={"contains": "x"}), run_of(A)).warnings[0]
    reasons = check({"roles": {"a": {}}}, run_of(A, *(say(f"x{n}") for n in range(500)))).reasons
    assert len(reasons) == 11 and "490 more" in reasons[-1]


def test_a_users_own_rule(shell):
    source = (
        "import rolecall\n@rolecall.rule(needs=['step'])\ndef few(run):\n    assert len(run.events) < 2, 'too many'\n"
    )
    shell.write("checks.py", source + "def broken(run): 1 / 0")
    contract = shell.write("contract.yaml", rule(python="checks.py:few"))
    assert [check(contract, run).reasons for run in (run_of(A), run_of(A, A))] == [[], ["too many"]]
    assert codes(contract, run_of(A, lacks=["step"])) == {"unproven"}
    with pytest.raises(rolecall.RolecallError, match="ZeroDivisionError"):
        check(shell.write("contract.yaml", rule(python="checks:broken")), run_of(A))


def test_a_schema_file_lies_beside_its_contract(shell):
    shell.write("deep/plan.schema.json", {"required": ["ship"]})
    contract = shell.write("deep/contract.yaml", {"messages": {"p": {"schema": "plan.schema.json"}}})
    assert [codes(contract, run_of(say("a", "p", text))) for text in ('{"ship": 1}', "{}", "prose")] == [
        set(),
        {"schema"},
        {"schema"},
    ]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    "text, message",
    [
        ("name: x\nfinal_owner:\n", ":2: final_owner has no value"),
        ("roles:\n  a: {tool: [x]}\n", ":2: unknown key tool; did you mean tools?"),
        ("roles: {a: {aliases: [b]}, B: {}}", ":1: B already means a"),
        ("stop: [complete]", "did you mean completed?"),
        ("messages: {plan: {}}\norder:\n  - plan\n  - plna", ":4: unknown message type plna; did you mean plan?"),
        ("roles: {a: {tools: [read_*, delete_x]}}\napprovals: [delte_*]", "unknown tool delte_*"),
        ("order: [a, b, a]", "listed twice"),
        ("rules: [{never: {where: {amount: 1}}}]", "no field amount"),
        ("rules: [{never: {where: {data.n: {gte: 1}}}}]", "ge (>=)"),
        ("rules: [{never: {tool: x, type: y}}]", "type is about messages"),
        ("rules: [{never: {from: []}}]", "from: is empty"),
        ("rules: [{each: a}]", "each needs must"),
        ("rules: [{count: a, after: b}]", "after does not go with count"),
        ("rules: [{python: gone.py:f}]", "cannot import gone.py"),
        ("messages: {p: {schema: {requird: [x]}}}", "did you mean required?"),
        ("messages: {p: {schema: {$ref: 'http://127.0.0.1:9/s'}}}", "nothing is fetched"),
        ("budget: {turns: -1}", "turns: "),
        ("name: a\n---\nname: b", ":2: a second YAML document"),
        ("name: " + "[" * 150 + "]" * 150, "nested deeper"),
        (BOMB, "aliases expanded"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_contract_is_refused_with_its_place(shell, text, message):
    with pytest.raises(rolecall.RolecallError, match=re.escape(message)):
        rolecall.Contract.load(shell.write("contract.yaml", text))


def test_anchors_and_merges_are_legal(shell):
    contract = shell.write("contract.yaml", "roles:\n  a: &base {tools: [x]}\n  b: {<<: *base, optional: true}\n")
    assert check(contract, run_of(A, call("b", "x"))).passed


def test_the_frozen_samples_open_whole():
    path = FIXTURES / "format1/run.json"
    (run,) = rolecall.read(path)
    assert json.loads(run.model_dump_json()) == json.loads(path.read_text())
    assert check(FIXTURES / "format1/contract.yaml", run).reasons == []
    with rolecall.capture(script=FIXTURES / "format1/script.yaml"):
        assert input() == "3"


@pytest.mark.parametrize("name", ["contract", "script", "run"])
def test_the_published_schemas_are_current_and_fit_our_files(shell, name):
    schema = json.loads((ROOT / f"schemas/{name}.schema.json").read_text())
    assert runpy.run_path(ROOT / "scripts/schemas.py")["SCHEMAS"][name] == schema, "run scripts/schemas.py"
    for path in [*FIXTURES.glob(f"format1/{name}.*"), *EXAMPLES.glob(f"*/{name}.yaml")]:
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"events": [], "rols": {}}, schema)


def test_a_run_that_shows_nobody_proves_nothing():
    assert "unproven" in codes({}, run_of(stop="unknown", lacks=["message"]))


def test_more_tool_names_than_the_engine_remembers():
    contract = rolecall.Contract.load({"roles": {"a": {"tools": ["read_*"]}}, "order": [{"tool": "read_0"}]})
    reads = [call("a", f"read_{n}") for n in range(5000)]
    assert check(contract, run_of(*reads)).passed
    assert check(contract, run_of(*reads, call("a", "wipe"))).reasons == ["a called wipe, but may use only read_*"]


@pytest.mark.parametrize(
    "contract, named",
    [
        ({"rules": [{"never": {"tool": "issue_refnd"}}]}, "tool issue_refnd"),
        ({"approvals": ["issue_refnd"]}, "tool issue_refnd"),
        ({"rules": [{"never": {"from": "reveiwer"}}]}, "role reveiwer"),
        ({"rules": [{"never": "aproval"}]}, "message type aproval"),
        ({"rules": [{"never": {"step": "pubish"}}]}, "step pubish"),
        ({"rules": [{"never": {"tool": "issue_refund", "where": {"arguments.amout": 40}}}]}, "field arguments.amout"),
        ({"rules": [{"never": {"where": {"data.Ship": False}}}]}, "field data.Ship"),
        ({"rules": [{"never": {"tool": "issue_refund", "where": {"arguments.force": True}}}]}, None),
        ({"rules": [{"never": {"tool": "reissue_refund"}}]}, None),
        ({"rules": [{"never": {"tool": "issue_refund2"}}, {"never": {"step": "retract"}}]}, None),
    ],
)
def test_a_typo_that_only_the_run_can_show_is_a_warning(contract, named):
    step, review = {"kind": "step", "name": "publish"}, say("reviewer", "approval", '{"ship": false}')
    warnings = check(contract, run_of(call("clerk", "issue_refund", amount=40), review, step)).warnings
    assert [each.partition(",")[0] for each in warnings] == [f"the contract names the {named}"] * bool(named)


@pytest.mark.parametrize("never, cause", [("pay", "write {tool: pay}"), ({"matches": "\bNO\b"}, "backspace")])
def test_a_never_that_could_forbid_nothing_is_refused(never, cause):
    with pytest.raises(rolecall.RolecallError, match=cause):
        rolecall.Contract.load({"roles": {"a": {"tools": ["pay"]}}, "rules": [{"never": never}]})


def test_a_team_that_ran_to_its_limit_is_a_warning_unless_the_contract_foresaw_it():
    run = run_of(say("a"), stop="max_turns")
    assert "limit of turns" in check({}, run).warnings[0] and not check({"stop": "max_turns"}, run).warnings
