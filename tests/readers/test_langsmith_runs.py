"""LangSmith's runs. The fixture is what LangChain's tracer sent for a graph of two agents, less some metadata."""

import json

import pytest

import rolecall
from support import FIXTURES, codes, events, faults, results, said

RUNS = [json.loads(line) for line in (FIXTURES / "saved/langsmith_runs.jsonl").read_text().splitlines()]
ENDS = ("end_time", "outputs")


def read(shell, value):
    (run,) = rolecall.read(shell.write("saved", value if isinstance(value, str) else json.dumps(value)))
    return run


def nested(run):
    own = {key: value for key, value in run.items() if key not in ("parent_run_id", "trace_id", "dotted_order")}
    return own | {"child_runs": [nested(each) for each in RUNS if each.get("parent_run_id") == run["id"]]}


def changed(name, **fields):
    return [run | fields if run["name"] == name else run for run in RUNS]


FORMS = {
    "one a line": "\r\n".join(map(json.dumps, RUNS[::-1])),
    "the API's answer": {"runs": RUNS, "cursors": {"next": None}},
    "a tree": nested(RUNS[0]),
    "a batch": {
        "post": [{key: value for key, value in run.items() if key not in ENDS} for run in RUNS],
        "patch": [{key: run[key] for key in ("dotted_order", *ENDS)} for run in RUNS],
    },
    "JSON as text": [run | {key: json.dumps(run[key]) for key in ("inputs", "outputs", "extra")} for run in RUNS],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_langsmith_trace_tells_the_same(shell, form):
    run = read(shell, FORMS[form])
    assert said(run) == [("user", "Refund A1."), ("billing", "Refunded."), ("legal", "Fine.")]
    assert (results(run), events(run, "tool_call")[0].arguments) == ([("billing", "pay", "ok")], {"order": "A1"})
    assert [step.name for step in events(run, "step")] == ["billing", "model", "tools", "model", "legal", "model"]
    assert [call.input_tokens for call in events(run, "model_call")] == [3, 16, 18]
    assert (run.thread, run.lacks, codes({}, run)) == ("s1", ["approval"], set())


@pytest.mark.parametrize(
    ("error", "expected", "reason"),
    [
        ("ValueError()", ["failed"], "unknown"),
        ("ParentCommand()", [], "unknown"),
        ("GraphInterrupt()", [], "needs_human"),
    ],
)
def test_langgraphs_own_exceptions_are_no_failures(shell, error, expected, reason):
    run = read(shell, changed("tools", error=error))
    assert (faults(run), run.stop.reason) == (expected, reason)


@pytest.mark.parametrize(
    "value",
    [
        {"runs": RUNS, "cursors": {"next": "abc"}},
        changed("tools", child_run_ids=["gone"]),
        changed("pay", run_type="wire", outputs={}),
        [run | {"inputs": {}, "outputs": {}} for run in RUNS],
    ],
    ids=["a page", "a missing child", "an unknown type", "hidden content"],
)
def test_what_an_export_does_not_show_proves_nothing(shell, value):
    rule = {"never": {"tool": "pay", "where": {"arguments.order": "B2"}}}
    assert codes({"rules": [rule]}, read(shell, value)) == {"unproven"}


def test_a_traced_function_that_asks_a_model_is_a_role(shell):
    root = RUNS[0] | {"name": "clerk", "extra": {"metadata": {"ls_method": "traceable"}}, "outputs": {"output": "Hi."}}
    model = RUNS[-1] | {"parent_run_id": root["id"], "extra": {}, "prompt_tokens": 7, "total_cost": "0.25"}
    run = read(shell, [root, model])
    assert said(run)[-1] == ("clerk", "Hi.")
    assert [(call.role, call.input_tokens, call.usd) for call in events(run, "model_call")] == [("clerk", 7, 0.25)]


def test_roots_alone_are_refused(shell):
    with pytest.raises(rolecall.RolecallError, match="export the traces with their child runs"):
        read(shell, RUNS[:1])
