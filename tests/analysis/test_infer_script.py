"""`infer --script`."""

import json

import pytest
import yaml

import rolecall
from apps import LOOKUP, REFUND
from rolecall._internal.analysis.infer_script import infer_script
from support import FIXTURES, call, run_of, say

ASKS = {"kind": "model_call", "role": "a", "model": "m"}
WAYS = {
    "plain": {"clerk": [{"call": [LOOKUP["call"], REFUND["call"]]}, "Refunded.\nNote: 007"], "auditor": ["Audited."]},
    "handoffs": {"clerk": [{"handoff": "auditor"}, "Done."], "auditor": ["Audited."]},
}


def written(*runs):
    script = infer_script([("run.json", run) for run in runs])
    return script.as_written(), script.warnings


@pytest.mark.parametrize("way", WAYS)
def test_the_script_repeats_the_run_and_executes_no_tool(desk, way):
    run = desk.play(way, WAYS[way], prompts=True)
    (script, warnings), executed = written(run), desk.ledger
    again = desk.play(way, script["replies"], tools=script.get("tools"), prompts=True)
    assert not rolecall.diff(run, again, content=True)
    assert warnings == [] and desk.ledger == executed


def test_each_request_is_one_reply():
    (x, x_result), (y, y_result) = call("a", "x", n=1), call("a", "y", "error", "down")
    answer = say("a", None, '{"n": 2}', data={"n": 2})
    run = run_of(say("user"), ASKS, x, x_result, y, y_result, ASKS, call("a", "x", result="007"), ASKS, answer)
    assert written(run, run_of(say("a", None, "Sure?"), say("user", None, "yes"))) == (
        {
            "replies": {
                "a": [{"call": [{"x": {"n": 1}}, {"y": {}}]}, {"call": {"x": {}}}, {"json": {"n": 2}}, "Sure?"],
                "user": ["yes"],
            },
            "tools": {"x": ["done", "007"], "y": {"fail": "down"}},
        },
        [],
    )


@pytest.mark.parametrize("asks", [[ASKS], []], ids=["with requests", "without"])
def test_a_summary_of_results_is_no_reply(asks):
    script, _ = written(run_of(*asks, call("a", "x"), say("a", None, "done")))
    assert script["replies"] == {"a": [{"call": {"x": {}}}]}


def test_a_chosen_speaker_is_a_reply_of_system():
    script, _ = written(run_of(ASKS | {"role": "system"}, ASKS, say("a", None, "Hi."), framework="autogen"))
    assert script == {"replies": {"system": ["a"], "a": ["Hi."]}}


def test_a_nodes_structured_answer_is_taken_out_of_its_update():
    def node(update):
        return written(run_of(ASKS, say("a", None, json.dumps(update), data=update), framework="langgraph"))

    assert node({"review": {"ok": True}}) == ({"replies": {"a": [{"json": {"ok": True}}]}}, [])
    assert "what a wrote to the state" in node({"ok": True})[1][0]


def test_what_the_script_cannot_repeat_is_a_warning():
    asked, result = call("a", "helper")
    script, warnings = written(run_of(ASKS, asked, ASKS | {"role": "b"}, say("b"), result, ASKS, ASKS, say("a")))
    assert "tools" not in script and warnings == [
        "run.json: other roles speak inside helper, so it has no result in the script, and executes",
        "run.json: it does not show 1 of the replies to a; add any that the app needs",
    ]


def test_the_command_writes_no_secret_and_replaces_only_its_own_script(shell):
    key = "sk-proj-" + "a1B2c3D4" * 6
    run, path = shell.write("run.json", run_of(say("a", None, f"Use {key}"))), shell.folder / "s.yaml"
    assert "roles:" in shell("infer", run, "--script", path).out
    assert yaml.safe_load(path.read_text())["replies"]["a"][0].startswith("Use [redacted-")
    assert shell("infer", FIXTURES / "saved/autogen_result.json", "--script", path).code == 0
    path.write_text(edited := path.read_text().replace("billing", "sales"))
    shell("infer", run, "--script", path).refused("s.yaml", "would be overwritten")
    shell("infer", run, "--script", run).refused("inputs")
    assert path.read_text() == edited


def test_a_text_that_was_not_kept_is_an_error():
    with pytest.raises(rolecall.RolecallError, match=r"run\.json: turn 1: .* the text of a's message"):
        written(run_of(say("a") | {"content": None}))
