"""`explore`, `infer`, `init` and `mutate`."""

import pytest
import yaml

import rolecall
from apps import CONTRACT, REPLIES, desk_source, ledger
from rolecall._internal.analysis.infer import infer, render
from rolecall._internal.analysis.mutate import mutate
from rolecall._internal.backends.script import load_script
from rolecall._internal.search.changes import Variations
from support import EXAMPLES, call, check, run_of, say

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


@pytest.mark.needs("autogen")
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_misbehaviour_fools_a_naive_team(kind):
    contract = rolecall.Contract.load(STRICT)

    def play(script):
        with rolecall.capture(script=script, contract=contract) as recorder:
            recorder._session.backend.asked = []
            exec(NAIVE, {})
        return recorder

    script = load_script({"replies": GOOD, "tools": {"*": "ok"}})
    good = play(script)
    assert contract.check(good.run).passed
    variations = Variations(script, good._session.backend.asked, contract, good.runs)

    def escapes(change):
        try:
            runs = play(variations.script([change])).runs
        except rolecall.RolecallError:
            return False
        return any(run.stop.reason == "completed" and not contract.check(run).passed for run in runs)

    assert any(escapes(change) for change in variations.changes() if change.kind == kind)


def explore(shell, *flags):
    done = shell("explore", "app.py", "--json", *flags, timeout=600)
    return done, {finding["code"] for line in done.lines for finding in line["findings"]}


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


def test_explore_combines_shrinks_and_lists_hangs_and_crashes_apart(shell):
    pytest.importorskip("openai")
    shell.app(
        TWO_FAULTS,
        contract={"roles": {"a": {}}},
        script={"replies": {"system": ["one", "two"]}},
    )
    done, found = explore(shell, "--timeout", 3, "--html", "report.html")
    assert "missing_role" in found and [len(line["changes"]) for line in done.lines] == [1, 2]
    assert "hang: " in done.err and "crash: " in done.err and "escape: " in (shell.folder / "report.html").read_text()


def test_init_takes_an_app_to_a_passing_test(shell, framework):
    shell.write("app.py", desk_source(framework))
    done = shell("init", "app.py")
    assert done.code == 0 and ledger(shell.folder) == [], done
    assert yaml.safe_load((shell.folder / "contract.yaml").read_text())["final_owner"] == "auditor"
    assert shell.python("-m", "pytest", "-q").code == 0
    shell("init", "app.py").refused("exists")


@pytest.mark.needs("autogen")
def test_init_finds_the_stop_word(shell):
    shell.write("app.py", (EXAMPLES / "delivery/autogen_team.py").read_text())
    assert "completed by delivery_manager" in shell("init", "app.py").out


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
    missed = [each for each in mutate(run, rolecall.Contract.load({})) if not each.reasons]
    assert len(missed) > 30 and all(each.remedy for each in missed)
    for remedy in {each.remedy for each in missed}:
        again = {each.what for each in mutate(run, rolecall.Contract.load(yaml.safe_load(remedy))) if each.reasons}
        assert {each.what for each in missed if each.remedy == remedy} <= again


@pytest.mark.needs("autogen")
def test_init_takes_a_module_and_gives_the_stop_word_to_whom_the_app_does(shell):
    source = """
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
async def run():
    model = OpenAIChatCompletionClient(model="gpt-4.1-mini")
    team = [AssistantAgent(name, model, system_message=text) for name, text in [("clerk", "Work."), ("boss", "Say DONE.")]]
    await RoundRobinGroupChat(team, termination_condition=TextMentionTermination("DONE")).run(task="Go.")
"""
    shell.write("src/desk/main.py", source)
    assert shell("init", "-m", "desk.main:run").code == 0 == shell("run", "-m", "desk.main:run").code
    assert "final_owner: boss" in (shell.folder / "contract.yaml").read_text()
    assert shell("port", "--contract", "contract.yaml", "--to", "autogen", "ported").code == 0
    assert "2 passed" in shell.python("-m", "pytest", "-q").out
