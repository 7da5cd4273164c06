"""What the plain labs print."""

import json

import pytest

import rolecall
from support import FIXTURES, said

STATE = {"goal": "Plan it", "accepted": True, "crew_outputs": {"notes": "It's\nfine", "plan": "Go."}, "final": "Sent."}
PRINTED = "FlowState({})".format(", ".join(f"{name}={value!r}" for name, value in STATE.items()))


def read(tmp_path, text):
    (tmp_path / "out.txt").write_text(text)
    return rolecall.read(tmp_path / "out.txt")


def test_a_state_beside_its_evaluation_reads_as_the_state_alone(tmp_path):
    path = FIXTURES / "saved/team_state.json"
    output = {"state": json.loads(path.read_text()), "evaluation": {"status": "fail"}}
    (run,) = read(tmp_path, f"\n> demo\n> tsx run_demo.ts\n\n{json.dumps(output, indent=2)}\n")
    assert run.model_dump(exclude={"id"}) == rolecall.read(path)[0].model_dump(exclude={"id"})


@pytest.mark.parametrize(
    "text", [f"{PRINTED}\n{{'status': 'pass'}}\n", json.dumps(STATE), json.dumps({"state": STATE, "evaluation": {}})]
)
def test_a_flow_state_has_a_message_from_each_task(tmp_path, text):
    (run,) = read(tmp_path, text)
    assert said(run) == [("notes", "It's\nfine"), ("plan", "Go."), ("flow", "Sent.")]
    assert (run.state, run.stop.reason) == (STATE, "completed")


def test_each_printed_flow_state_is_a_run(tmp_path):
    runs = read(tmp_path, f"{PRINTED}\n{PRINTED.replace('True', 'False')}\n")
    assert [run.stop.reason for run in runs] == ["completed", "rejected"]


@pytest.mark.parametrize(
    "line, cause",
    [
        (PRINTED[:-9], "cut short"),
        (PRINTED.replace("'Go.'", "print()"), "more than plain values"),
        (PRINTED.replace("True", "'no'"), "neither true nor false"),
        ("FlowState(goal='x')", "needs accepted and crew_outputs"),
    ],
)
def test_a_damaged_flow_state_is_named_with_its_line(tmp_path, line, cause):
    with pytest.raises(rolecall.RolecallError, match=rf"out\.txt:2: cannot read this flow state: .*{cause}"):
        read(tmp_path, f"starting\n{line}\n")
