"""A port and the deterministic run are one state machine."""

import runpy

import pytest

import rolecall
from rolecall._internal.files import create_files
from rolecall._internal.runtime.adapters import adapters
from rolecall._internal.scaffold.contract_project import contract_project
from support import EXAMPLES

REVIEW = {"type": "object", "required": ["verdict"], "properties": {"verdict": {"enum": ["good", "again", "doubt"]}}}
DESK = {
    "roles": {
        "author": {},
        "judge": {},
        "lawyer": {"optional": True},
        "boss": {"models": "claude-*"},
        "idler": {"optional": True},
    },
    "messages": {
        "draft": {"from": "author"},
        "review": {"from": "judge", "schema": REVIEW},
        "opinion": {"from": "lawyer"},
        "final": {"from": "boss"},
    },
    "order": ["draft", "review", "final"],
    "final_owner": "boss",
    "stop": "completed",
    "rules": [
        {"each": {"type": "review", "where": {"data.verdict": "again"}}, "next": "draft"},
        {"each": {"type": "review", "where": {"data.verdict": "doubt"}}, "next": "opinion"},
        {"never": "final", "after": {"type": "opinion", "contains": "VETO"}},
        {"count": "draft", "max": 2},
    ],
    "outputs": {"fallback": "document"},
}
# What the judge and the lawyer say, and the turns and the stop that follow
PATHS = {
    "loop": (["again", "good"], "", "author judge author judge boss", "completed"),
    "limit": (["again", "again"], "", "author judge author judge", "rejected"),
    "branch": (["doubt"], "Fine.", "author judge lawyer boss", "completed"),
    "veto": (["doubt"], "VETO", "author judge lawyer", "rejected"),
    "retry": (["bad", "bad", "good"], "", "author judge boss", "completed"),
    "unfit": (["bad", "bad", "bad", "good"], "", "author judge", "rejected"),
    "blank": (["doubt"], [" "] * 3, "author judge lawyer", "rejected"),
}


def play(shell, *words):
    for name, (verdicts, opinion, _, _) in PATHS.items():
        replies = {"author": ["One.", "Two."], "judge": [{"json": {"verdict": each}} for each in verdicts]}
        shell.write(f"paths/{name}.yaml", {"replies": replies | {"lawyer": opinion, "boss": "Signed."}})
    shell("run", *words, "--script", "paths", "--out", "out.json")
    return dict(zip(sorted(PATHS), shell.saved(), strict=True))


def course(run):
    speakers = (each.sender for each in run.events if each.kind == "message")
    return " ".join(name for name in speakers if name not in ("user", "flow")), run.stop.reason


def test_the_deterministic_run_takes_loops_and_branches_and_rejects_at_a_limit(shell):
    runs = play(shell, "--reference", "--contract", shell.write("contract.yaml", DESK))
    assert {name: course(run) for name, run in runs.items()} == {name: path[2:] for name, path in PATHS.items()}


def test_the_budget_bounds_a_loop(shell):
    contract = DESK | {"rules": DESK["rules"][:1], "budget": {"turns": 4}}
    assert course(play(shell, "--reference", "--contract", shell.write("contract.yaml", contract))["loop"]) == (
        "author judge",
        "rejected",
    )


@pytest.mark.slow
def test_a_port_takes_every_path_as_the_deterministic_run_does(shell, port_target):
    done = shell("port", "--contract", shell.write("contract.yaml", DESK), "--to", port_target, "new")
    assert done.code == 0 and "no edge leads to idler" in done.out, done
    assert (
        "claude-sonnet-4-5" in (shell.folder / "new/app.py").read_text()
        and not (shell.folder / "new/final.md").exists()
    )
    expected, ported = play(shell, "--reference", "--contract", "contract.yaml"), play(shell, "new/app.py")
    assert [name for name in PATHS if rolecall.diff(expected[name], ported[name], DESK)] == []


MANAGED = {
    "roles": {"manager": {"aliases": ["flow"]}, "planner": {}},
    "messages": {"plan": {"from": "planner"}},
    "order": ["plan"],
    "final_owner": "manager",
}


@pytest.mark.parametrize("said", [["Plan it.", "ACCEPTED"], ["ACCEPTED"]])
def test_a_final_owner_outside_the_order_opens_if_the_script_has_that_for_it(shell, said):
    shell.write("script.yaml", {"replies": {"manager": said, "planner": "A plan."}})
    assert (
        shell("run", "--reference", "--contract", shell.write("contract.yaml", MANAGED), "--out", "out.json").code == 0
    )
    (run,) = shell.saved()
    assert [each.content for each in run.events if each.kind == "message"] == [*said[:-1], "A plan.", "ACCEPTED"]


REFUND_FLOW = EXAMPLES / "refund_flow"
PROMISE = {
    "researcher": "The refund window is 30 days.",
    "writer": "We promise payment now.",
    "flow": "It is accepted.",
}


def test_the_deterministic_run_of_the_refund_flow_rejects_a_promise(shell):
    script = shell.write("promise.yaml", {"replies": PROMISE})
    shell("run", "--reference", "--contract", REFUND_FLOW / "contract.yaml", "--script", script, "--out", "out.json")
    assert [course(run) for run in shell.saved()] == [("researcher writer", "rejected")]


def test_the_port_of_the_refund_flow_passes_and_rejects_a_promise(port_target, tmp_path):
    adapter = next(each for each in adapters() if each.name == port_target.replace("_", "-"))
    files, _ = contract_project(rolecall.Contract.load(REFUND_FLOW / "contract.yaml"), None, adapter)
    create_files(tmp_path, files)
    contract, main = rolecall.Contract.load(tmp_path / "contract.yaml"), runpy.run_path(tmp_path / "app.py")["main"]
    for script, reason in ((REFUND_FLOW / "script.yaml", "completed"), ({"replies": PROMISE}, "rejected")):
        with rolecall.capture(script=script, contract=contract) as recorder:
            result = main()
        assert course(recorder.run) == ("researcher writer", reason)
        assert contract.check(recorder.run).passed == ("Passed on" not in result) == (reason == "completed")


@pytest.mark.needs("langgraph")
@pytest.mark.slow
def test_a_port_that_fails_its_contract_says_so_and_has_a_rollback_path(shell):
    shell.write("contract.yaml", {"roles": {"a": {}}, "rules": [{"name": "too few", "count": {"from": "a"}, "min": 2}]})
    done = shell("port", "--contract", "contract.yaml", "--to", "langgraph", "new")
    assert done.code == 1 and "too few" in done.out
    shell.env["TEAM_ENABLED"] = "false"
    assert "Passed on to a person" in shell.python("new/app.py").out


HEAD = "roles: {a: {}}\nmessages: {x: {from: a}, y: {from: a}, z: {from: a}}\norder: [x, y, z]\n"


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("rules: [{never: y}]", "y must happen 1 or more times, and may happen 0"),
        ("rules: [{never: z, after: x}]", "z must come after x, and may not"),
        ("rules: [{each: x, preceded_by: y}]", "both before and after"),
        ("rules: [{each: x, next: z}]", "y must come first"),
        ("budget: {turns: 2}", "at least 3 turns"),
    ],
)
def test_a_contract_that_no_run_can_satisfy_is_refused_with_both_lines_but_still_loads(shell, line, why):
    path = shell.write("contract.yaml", HEAD + line)
    assert rolecall.Contract.load(path).name == "contract.yaml"
    for words in (["run", "--reference"], ["port", "--to", "autogen", "new"]):
        done = shell(*words, "--contract", "contract.yaml")
        assert done.code == 2 and "contract.yaml:4: no Run can satisfy this and line 3" in done.err and why in done.err
    assert not (shell.folder / "new").exists()


def test_a_branch_that_the_final_owner_ends_gets_no_further_turn(shell):
    contract = {
        "roles": {"sorter": {}, "clerk": {}},
        "messages": {"route": {"from": "sorter"}, "export": {"from": "clerk"}},
        "order": ["route"],
        "final_owner": "clerk",
        "rules": [{"each": {"type": "route", "contains": "EXPORT"}, "next": "export"}],
        "outputs": {"branches": {"export": "table"}},
    }
    shell.write("script.yaml", {"replies": {"sorter": "EXPORT", "clerk": "a,b\n1,2"}})
    assert (done := shell("run", "--reference", "--contract", shell.write("contract.yaml", contract))).code == 0, done


@pytest.mark.needs("langgraph")
@pytest.mark.slow
def test_a_made_up_script_calls_the_tool_that_a_turn_needs_with_the_arguments_that_rules_ask_for(shell):
    rules = [
        {"each": "sum", "preceded_by": {"tool": "fetch"}},
        {"each": {"tool": "fetch"}, "must": {"where": {"arguments.most": {"le": 9}}}},
    ]
    contract = {
        "roles": {"clerk": {"tools": "fetch"}},
        "messages": {"sum": {"from": "clerk"}},
        "order": ["sum"],
        "rules": rules,
    }
    assert shell("port", "--contract", shell.write("contract.yaml", contract), "--to", "langgraph", "new").code == 0
    assert "def fetch(most: float)" in (shell.folder / "new/tools.py").read_text()
