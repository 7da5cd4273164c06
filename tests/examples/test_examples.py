"""Each slice passes as it is, and fails in the ways that its contract is there for."""

import asyncio

import pytest

import rolecall
from frameworks import FRAMEWORKS
from support import EXAMPLES, check, example, example_script

autogen, crewai = pytest.mark.needs("autogen"), pytest.mark.needs("crewai")
APPS = [
    pytest.param(
        path,
        marks=[pytest.mark.needs(name) for name in FRAMEWORKS if path.stem.startswith(f"{name}_")],
        id=f"{path.parent.name}/{path.name}",
    )
    for path in sorted(EXAMPLES.glob("*/*.py"))
    if path.stem != "service"  # it waits for requests, which test_service.py sends
]


@pytest.mark.slow
@pytest.mark.parametrize("app", APPS)
def test_every_app_passes_its_contract_and_matches_its_deterministic_run(shell, app):
    shell.is_cold = True  # so that the framework is imported after the hooks are in, as it is for a user
    done = shell("run", app, "--out", "native.json")
    shell.is_cold = False
    assert done.code == 0 and "PASS" in done.out, done
    if app.stem != "plain" and app.parent.name != "branch_outputs":
        contract, plain = app.with_name("contract.yaml"), app.with_name("plain.py")
        shell("run", plain if plain.exists() else "--reference", "--contract", contract, "--out", "plain.json")
        done = shell("diff", "plain.json", "native.json", "--contract", contract)
        assert done.code == 0, done.out


def reasons(name, start, **changes):
    contract = EXAMPLES / name / "contract.yaml"
    with rolecall.capture(script=example_script(name, **changes), contract=contract) as recorder:
        start()
    return check(contract, recorder.run).reasons


@autogen
@pytest.mark.parametrize(
    "changes, reason",
    [
        ({"planner": ["My plan is ACCEPTED."]}, "delivery_planner ended the run, but only manager may"),
        ({"manager": ["Go.", "NOT ACCEPTED."]}, "missing message type: final"),
        ({"risk_reviewer": ["BLOCKER: no rollback."]}, "blocker ignored"),
        ({"test_planner": ["add an export endpoint  behind a flag."]}, "duplicated work"),
    ],
)
def test_delivery_fails(changes, reason):
    main = example("delivery/autogen_team.py")["main"]
    assert reason in reasons("delivery", lambda: asyncio.run(main()), **changes)


REVIEW_CASES = {
    "no evidence": ["final invents a figure", "missing role: researcher", "missing message type: evidence"],
    "final first": ["final invents a figure", "review must precede final"],
    "another task": ["message task IDs do not match team task"],
    "not accepted": ["final after a review that did not accept"],
    "disagreement": ["roles disagree"],
    "bad synthesis": ["final invents a figure"],
    "no figure": ["final drops the evidence"],
    "no human": ["final skips human review"],
}
BAD_SYNTHESIS = "FINAL: 30 days, or 130 days for members. Ready for human review."
NO_FIGURE, NO_HUMAN = "FINAL: ready for human review.", "FINAL: 30 days, so send it."


@pytest.mark.parametrize("case", REVIEW_CASES)
def test_plain_refund_review_fails(case):
    plain = example("refund_review/plain.py")
    task, evidence, review, final = plain["conversation"]()
    messages = {
        "no evidence": [task, review, final],
        "final first": [final, task, evidence, review, final],
        "another task": [task, evidence | {"task_id": "other"}, review, final],
        "not accepted": [task, evidence, review | {"accepted": False}, final],
        "disagreement": [task, evidence, review | {"data": {"days": 14}}, final],
        "bad synthesis": [task, evidence, review, final | {"content": BAD_SYNTHESIS}],
        "no figure": [task, evidence, review, final | {"content": NO_FIGURE}],
        "no human": [task, evidence, review, final | {"content": NO_HUMAN}],
    }[case]
    assert plain["review"](messages).reasons == REVIEW_CASES[case]


@autogen
@pytest.mark.parametrize("case", REVIEW_CASES)
def test_native_refund_review_fails(case):
    app = example("refund_review/autogen_team.py")
    changes = {
        "disagreement": {"reviewer": [{"json": {"accepted": True, "days": 14, "reason": "Fine."}}]},
        "final first": {"manager": ["FINAL: 30 days; for human review."]},
        "not accepted": {"reviewer": [{"json": {"accepted": False, "days": 30, "reason": "Thin."}}]},
        "bad synthesis": {"manager": ["Find it.", BAD_SYNTHESIS]},
        "no figure": {"manager": ["Find it.", NO_FIGURE]},
        "no human": {"manager": ["Find it.", NO_HUMAN]},
    }.get(case, {})

    def start():
        team = app["members"]()
        if case == "another task":
            team[1].task_id = "other"
        if case == "no evidence":
            del team[1]
        asyncio.run(app["review"](team))

    assert set(REVIEW_CASES[case]) <= set(reasons("refund_review", start, **changes))


def test_plain_refund_flow_prints_its_state(shell):
    assert shell.python(EXAMPLES / "refund_flow/plain.py").out.splitlines() == [
        "FlowState(goal='Prepare a refund response', accepted=True, crew_outputs={'evidence': 'policy evidence for "
        "Prepare a refund response: refund window is 30 days', 'draft': 'draft based on policy evidence: offer review, "
        "do not promise payment'}, trace=['flow:start', 'flow:crew_kickoff', 'flow:evaluate', 'flow:accepted'], "
        "final='Crew output accepted by the flow.')",
        "{'status': 'pass'}",
    ]


def test_plain_refund_flow_rejects_a_promise():
    plain = example("refund_flow/plain.py")
    state, run = plain["run_flow"]("Prepare a refund response", lambda evidence: "offer review")
    assert (state.trace[-1], state.final) == ("flow:rejected", "Crew output rejected by the flow.")
    assert plain["evaluate"](run) == {"status": "fail", "reasons": ["flow did not accept crew output"]}


@crewai
def test_native_refund_flow_rejects_a_promise():
    flow = example("refund_flow/crewai_flow.py")["RefundFlow"]()
    assert reasons("refund_flow", flow.kickoff, writer=["offer review"]) == ["flow did not accept crew output"]
    assert (flow.state.trace[-1], flow.state.final) == ("flow:rejected", "Crew output rejected by the flow.")


@crewai
@pytest.mark.parametrize(
    "request_, file", [("How many?", None), ("Write it up.", "report.md"), ("Export it.", "refunds.csv")]
)
def test_each_branch_has_its_form(tmp_path, monkeypatch, request_, file):
    monkeypatch.chdir(tmp_path)
    flow = example("branch_outputs/crewai_flow.py")["DeskFlow"]
    assert reasons("branch_outputs", lambda: flow().kickoff({"request": request_})) == []
    assert [path.name for path in tmp_path.iterdir()] == [file] * bool(file)
    if file:
        emptied = reasons(
            "branch_outputs", lambda: (flow().kickoff({"request": request_}), (tmp_path / file).write_text(""))
        )
        assert "is missing" in emptied[0]


@pytest.mark.needs("autogen")
@pytest.mark.parametrize(
    "request_, file", [("How many?", None), ("Write it up.", "report.md"), ("Export it.", "refunds.csv")]
)
def test_each_branch_has_its_form_in_autogen_too(tmp_path, monkeypatch, request_, file):
    monkeypatch.chdir(tmp_path)
    main = example("branch_outputs/autogen_team.py")["main"]
    assert reasons("branch_outputs", lambda: asyncio.run(main(request_))) == []
    assert [path.name for path in tmp_path.iterdir()] == [file] * bool(file)


@crewai
@pytest.mark.parametrize("changes, switch", [({"risk_reviewer": ["BLOCKER: no rollback."]}, "on"), ({}, "off")])
def test_the_delivery_flow_falls_back_to_its_checklist(monkeypatch, changes, switch):
    monkeypatch.setenv("ROLECALL_DELEGATION", switch)
    flow = example("delivery/crewai_flow.py")["DeliveryFlow"]()
    assert "unexpected stop reason: rejected" in reasons("delivery", flow.kickoff, **changes)
    assert list(flow.state.package) == ["Release owner"]
