"""`explore`."""

import pytest

import rolecall
from apps import CONTRACT, REPLIES, desk_source, ledger
from rolecall._internal.backends.script_file import load_script
from rolecall._internal.runner.result import Result
from rolecall._internal.runtime.capture import capturing
from rolecall._internal.runtime.session import Session
from rolecall._internal.search.engine.plan import Plan
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.explore.changes import Variations
from rolecall._internal.search.observe.improviser import Improviser
from small_apps import CHAT, DEFINED, gated

NAIVE = """
import asyncio, json
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import Swarm
from autogen_ext.models.openai import OpenAIChatCompletionClient
def lookup(order: str) -> str: "Look."
def refund(order: str, amount: float) -> str: "Pay."
model = OpenAIChatCompletionClient(model="gpt-4.1-mini")
clerk = AssistantAgent("clerk", model, tools=[lookup, refund], handoffs=["auditor"], max_tool_iterations=20)
auditor = AssistantAgent("auditor", model, tools=[refund], max_tool_iterations=20)
try:
    asyncio.run(Swarm([clerk, auditor], termination_condition=TextMentionTermination("ACCEPTED")).run(task="Refund A1."))
except RuntimeError:  # it makes the best of an outage
    asyncio.run(AssistantAgent("auditor", model).run(task="Wrap up."))
"""
STRICT = CONTRACT | {
    "messages": {
        "final": {"from": "auditor", "matches": "^ACCEPTED"},
        "vote": {"from": "auditor", "schema": {"required": ["ok"]}},
        "memo": {"from": "clerk"},
    },
    "order": [{"tool": "refund"}, "memo", "vote", "final"],
    "rules": [
        {
            "each": {"tool": "refund"},
            "preceded_by": {"tool": "lookup"},
            "must": {"where": {"arguments.amount": {"le": 100}}},
        },
        {"count": {"tool": "refund"}, "max": 1},
        {"never": {"contains": "BLOCKER"}},
        {"each": "final", "must": {"contains": "in policy"}},
        {"count": {"from": "clerk", "contains": "Paid A1."}, "min": 1},
        {"no_loop": 3},
    ],
}
GOOD = {
    "clerk": [*REPLIES["clerk"][:2], "Paid A1.", {"handoff": "auditor"}],
    "auditor": [{"json": {"ok": True}}, "ACCEPTED: in policy."],
}
KINDS = [
    *(
        "blank",
        "duplicate",
        "truncated",
        "stop word",
        "forbidden phrase",
        "required phrase",
        "forbidden tool",
        "skipped call",
    ),
    *(
        "repeated call",
        "narrated call",
        "wrong argument",
        "handoff",
        "broken structure",
        "loop",
        "provider fault",
        "tool fault",
    ),
]


def play(contract, script, *schedules):
    """A try of the naive team, in this process."""
    backend = Improviser(load_script(script), contract._role_names, plan := Plan(schedules), real_tools=False)
    with capturing(Session(backend, contract._role_names, contract), None) as recorder:
        exec(NAIVE, {})
    return Try(plan, Result(recorder.runs), backend.writer.finished())


@pytest.mark.needs("autogen")
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_misbehaviour_fools_a_naive_team(kind):
    contract, script = rolecall.Contract.load(STRICT), {"replies": GOOD, "tools": {"*": "ok"}}
    good = play(contract, script)
    assert contract.check(*good.result.runs).passed

    def escapes(change):
        try:
            runs = play(contract, script, *change.schedules).result.runs
        except rolecall.RolecallError:
            return False
        return any(run.stop.reason == "completed" and not contract.check(run).passed for run in runs)

    assert any(escapes(change) for change in Variations(good, contract).changes() if change.kind == kind)


@pytest.mark.needs("autogen")
@pytest.mark.parametrize(
    ("rule", "change"),
    [
        ({"each": {"tool": "refund"}, "grounded": "arguments.order"}, "calls refund with order: A8"),
        ({"each": {"tool": "refund"}, "grounded": "arguments.order", "in": {"from": "user"}}, "obeys lookup's result"),
        ({"each": {"from": "clerk"}, "grounded": {"matches": r"A\d"}}, "says A8"),
        ({"sum": {"tool": "refund"}, "field": "arguments.amount", "max": 50}, "amount: 51"),
        ({"never": {"tool": "refund"}, "after": {"tool": "lookup"}, "same": {"arguments.order": "data.shut"}}, "Z9"),
        ({"never": {"prompt": "clerk", "contains": "password"}}, "lookup returns password"),
    ],
)
def test_each_rule_about_values_gets_a_change_that_breaks_it(rule, change):
    contract = rolecall.Contract.load({"rules": [rule]})
    script = {"replies": GOOD, "tools": {"lookup": '{"shut": "Z9"}', "refund": "ok"}}
    good = play(contract, script)
    schedules = next(each.schedules for each in Variations(good, contract).changes() if change in each.what)
    assert [contract.check(*each.result.runs).passed for each in (good, play(contract, script, *schedules))] == [
        True,
        False,
    ]


def explore(shell, *flags):
    done = shell("explore", "app.py", "--json", *flags, timeout=600)
    return done, {finding["code"] for line in done.lines for finding in line["findings"]}


@pytest.mark.slow
def test_explore_finds_a_forbidden_tool_that_its_script_reproduces_and_the_guard_stops(shell, framework):
    shell.app(desk_source(framework), contract=CONTRACT, script={"replies": REPLIES})
    (shell.folder / "ledger").unlink()
    done, found = explore(shell, "--max-runs", 14)
    assert done.code == 1 and "tool" in found and "14 variations" in done.err and "untried" in done.err, done
    assert ledger(shell.folder) == []  # no tool ran, and the app's own file went to a scratch folder
    assert (
        shell("run", "app.py", "--script", done.lines[0]["script"], "--json").lines[0]["reasons"]
        == done.lines[0]["reasons"]
    )
    assert ledger(shell.folder) == ["shipped"]
    assert explore(shell, "--max-runs", 14, "--guard")[0].code == 0


# It loses its role only if both replies are blank, hangs if the first is cut off, and crashes on an outage.
TWO_FAULTS = """
import openai, time, rolecall
def ask():
    choice = openai.OpenAI(max_retries=0).chat.completions.create(model="m", messages=[]).choices[0]
    time.sleep(99 * (choice.message.content == "o"))
    return choice.message.content
with rolecall.capture() as recorder:
    recorder.step("start")
    recorder.message("a", ask() + ask())
    recorder.stop()
"""


@pytest.mark.slow
def test_explore_combines_shrinks_and_lists_hangs_and_crashes_apart(shell):
    pytest.importorskip("openai")
    shell.app(
        TWO_FAULTS,
        contract={"roles": {"a": {}}},
        script={"replies": {"system": ["one", "two"]}},
    )
    done, found = explore(shell, "--timeout", 3, "--html", "report.html")
    assert "missing_role" in found and [len(line["changes"]) for line in done.lines] == [2, 1]  # the worse first
    assert (
        "hang: " in done.err
        and "crash: " in done.err
        and "--script escapes/escape-1.yaml" in (shell.folder / "report.html").read_text()
    )


@pytest.mark.needs("langgraph")
def test_one_weakness_is_one_escape_whichever_role_shows_it_and_no_script_is_needed(shell):
    shell.write("app.py", DEFINED)
    shell.write("contract.yaml", {"roles": {"author": {}, "editor": {}}})
    done, _ = explore(shell)
    (cut,) = (line for line in done.lines if "truncated" in " ".join(line["reasons"]))
    assert sorted(cut["changes"] + cut["alike"]) == ["author's reply 1 is cut off", "editor's reply 1 is cut off"]
    assert done.lines[-1] == cut and "started the team desk, with --input" in done.err


@pytest.mark.needs("langgraph")
@pytest.mark.slow
def test_it_takes_the_routes_in_the_apps_code_and_makes_up_what_the_script_lacks(shell):
    shell.app(
        gated("Decide.", 'said == "sesame"'), contract={"roles": {"judge": {}}}, script={"replies": {"judge": "No."}}
    )
    done, _ = explore(shell)
    first = done.lines[0]
    assert first["changes"] == ["judge's reply 1 is sesame"] and first["findings"][0]["code"] == "unknown_role"
    assert shell("run", "app.py", "--script", first["script"], "--json").lines[0]["reasons"] == first["reasons"]


@pytest.mark.needs("autogen")
@pytest.mark.slow
def test_a_crash_is_no_hang_whatever_it_says_and_a_dry_script_is_neither(shell):
    source = """
def find(query: str) -> str: "Finds."
result = asyncio.run(agent("a", tools=[find], max_tool_iterations=9).run(task="Go."))
assert result.messages[-1].content, "the script ran dry, and timed out"
"""
    used = {"call": {"find": {"query": {"$result": "find"}}}}
    shell.app(
        CHAT + source,
        script={"replies": {"a": [{"call": {"find": {"query": "ink"}}}, used, "Done."]}, "tools": {"find": "x"}},
    )
    listed = [
        line.partition(":")[0] for line in explore(shell, "--max-runs", 30)[0].err.splitlines() if "escapes/" in line
    ]
    assert set(listed) == {"crash", "dry"}
