"""The twin never takes what pydantic refuses, and never reads it otherwise. `support.check` compares their verdicts."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rolecall
from rolecall._internal.readers import twin
from support import FIXTURES, run_of, say

FROZEN = rolecall.read(FIXTURES / "format1/run.json")[0].model_dump(mode="json")
NAMES = sorted({name for model in rolecall.Run.model_json_schema()["$defs"].values() for name in model["properties"]})
odd = st.sampled_from([-1, 1.0, 10**30, "1", "true", "ok", "message", "2026-01-02T03:04:05Z", "2026-01-02", "\ud800"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | odd,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=1000)
@given(st.data(), st.sampled_from([*NAMES, *rolecall.Run.model_fields]), values)
def test_it_is_no_laxer_than_the_models(data, name, value):
    run = json.loads(json.dumps(FROZEN))
    data.draw(st.sampled_from([run, run["stop"], *run["events"]]))[name] = value
    raw = json.dumps(run).encode()
    if parsed := twin.parse(raw):
        assert twin.whole(parsed) == rolecall.Run.model_validate_json(raw)


def test_it_takes_every_kind_of_event_but_no_deep_data():
    assert twin.whole(twin.parse(json.dumps(FROZEN).encode())).model_dump(mode="json") == FROZEN
    assert twin.parse(b'{"events": [], "state": {"a": %s}}' % (b"[" * 300 + b"]" * 300)) is None


@pytest.mark.parametrize("rules", [[], [{"python": "mine.py:check"}]])
def test_reports_and_python_rules_get_a_real_run(shell, rules):
    shell.write("mine.py", "import rolecall\ndef check(run): return isinstance(run, rolecall.Run)")
    shell.write("runs.jsonl", "".join(run_of(say("ab"[n == 29])).model_dump_json() + "\n" for n in range(30)))
    contract = shell.write("contract.yaml", {"roles": {"a": {}}, "rules": rules})
    done = shell("check", "runs.jsonl", "--contract", contract, "--html", "report.html")
    assert done.code == 1 and "runs.jsonl:30" in done.out and "29 pass" in done.out, done
