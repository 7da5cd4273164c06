"""A finding has its rule, the contract's line, the role as the contract names it, the value, and its own turn."""

import pytest

from rolecall import Contract, Step
from support import call, run_of, say

CONTRACT = """\
roles:
  clerk:
    aliases: [Desk Clerk]
    tools: [pay, look]
    budget: {tool_calls: 5}
  closer: {optional: true}
messages:
  score:
    from: closer
    schema: {properties: {n: {type: integer}}}
rules:
  - RULE
"""


def found(tmp_path, rule, *events, above=""):
    (tmp_path / "contract.yaml").write_text(above + CONTRACT.replace("RULE", rule))
    return Contract.load(tmp_path / "contract.yaml").check(run_of(say("user", content="Hi."), *events)).findings


def pay(value):
    return [*call("Desk Clerk", "pay", n=value), say("Desk Clerk")]


RULES = {
    "grounded": "{each: {tool: pay}, grounded: arguments.n}",
    "sum": "{sum: {tool: pay}, field: arguments.n, max: 10}",
    "same": "{each: {tool: pay}, preceded_by: {tool: look}, same: arguments.n}",
    "followed_by": "{each: {tool: pay}, followed_by: {tool: look}, same: arguments.n}",
    "must": "{each: {tool: pay}, must: {where: {arguments.n: 1}}}",
    "never": "{never: {tool: pay, where: {arguments.n: {gt: 10}}}}",
    "named": "{name: invented, each: {tool: pay}, grounded: arguments.n}",
}


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_the_rule_and_the_id_do_not_depend_on_the_value_or_the_line(tmp_path, rule):
    (first,), (second,) = found(tmp_path, rule, *pay(77)), found(tmp_path, rule, *pay(88), above="\n\n")
    assert (first.rule, first.id) == (second.rule, second.id) and "77" not in first.rule
    assert (first.value, second.value, first.role, first.turn) == (77, 88, "clerk", 2)
    assert first.where.endswith("contract.yaml:12") and second.where.endswith("contract.yaml:14")


def test_an_id_stays_when_its_rule_gets_a_name_and_differs_between_rules(tmp_path):
    ids = {name: found(tmp_path, rule, *pay(77))[0].id for name, rule in RULES.items()}
    assert ids["named"] == ids["grounded"] and len(set(ids.values())) == len(RULES) - 1


def test_agree_has_one_rule_for_any_values(tmp_path):
    def votes(n):
        return [say("Desk Clerk", content='{"n": 1}'), say("closer", content=f'{{"n": {n}}}')]

    rule = "{agree: [{from: clerk}, {from: closer}], field: data.n}"
    (first,), (second,) = found(tmp_path, rule, *votes(2)), found(tmp_path, rule, *votes(3))
    assert first.rule == second.rule and (first.value, second.value) == (2, 3)


@pytest.mark.parametrize(
    ("events", "code", "line", "value"),
    [
        ([*call("clerk", "wipe"), say("clerk")], "tool", 4, "wipe"),
        ([*(event for n in range(6) for event in call("clerk", "look", n=n)), say("clerk")], "budget", 5, 6),
        ([say("clerk"), say("closer", content='{"n": "x"}')], "schema", 10, {"n": "x"}),
        ([say("closer", content="{}")], "missing_role", 2, None),
    ],
)
def test_the_other_parts_of_a_contract_have_their_lines(tmp_path, events, code, line, value):
    (finding,) = found(tmp_path, "{no_loop: 9}", *events)
    assert (finding.code, finding.where.rpartition(":")[2], finding.value) == (code, str(line), value)


def test_a_dict_has_no_line_and_a_long_value_is_cut():
    contract = Contract.load({"rules": [{"never": {"from": "clerk"}}]})
    (finding,) = contract.check(run_of(say("clerk", content="word " * 1000))).findings
    assert finding.where is None and finding.value.startswith("word word") and len(finding.value) <= 300


@pytest.mark.parametrize(
    ("events", "turn"),
    [
        ([say("user"), *call("clerk", "pay"), say("clerk"), say("closer")], 2),
        ([say("user"), say("clerk"), *call("clerk", "pay"), say("closer"), say("clerk")], 2),
        ([say("user"), say("clerk"), *call("clerk", "pay")], 2),
        ([say("user"), *call("clerk", "pay"), say("helper"), say("clerk")], 3),
        ([say("user"), *call("clerk", "pay"), say("closer")], None),
        ([say("user"), Step(name="screen"), say("screen"), say("closer")], 2),
        ([say("user"), say("clerk"), Step(name="screen"), say("closer")], None),
    ],
)
def test_a_call_or_a_step_is_in_its_own_turn(events, turn):
    contract = Contract.load({"rules": [{"never": {"tool": "pay"}}, {"never": {"step": "screen"}}]})
    assert [each.turn for each in contract.check(run_of(*events)).findings] == [turn]
