"""A suite says what none of its tests exercised."""

import pytest

from small_apps import gated

pytestmark = pytest.mark.needs("langgraph")

CONTRACT = {
    "roles": {"judge": {}, "printer": {"optional": True}},
    "rules": [{"name": "neat", "each": {"from": "printer"}, "must": {"contains": "."}}],
}
SCRIPTS = {
    "no": {"judge": "no"},
    "yes": {"judge": "yes", "printer": "Done."},
    "bad": {"judge": "yes", "printer": "Done"},
}
TESTS = f"""
import runpy, pytest
SCRIPTS = {SCRIPTS}
@pytest.mark.parametrize("name, expect", [("no", ()), ("no", ()), ("yes", ()), ("bad", "neat"), ("no", "rule")], ids=["a1", "a2", "b1", "c1", "d1"])
def test_it(rolecall, name, expect):
    with rolecall(contract="contract.yaml", script={{"replies": SCRIPTS[name]}}, expect=expect):
        runpy.run_path("app.py")
"""


@pytest.fixture
def desk(shell):
    tool = '{"name": "stamp", "parameters": {"type": "object", "properties": {}}}'
    source = gated("Decide.", 'said == "yes"').replace("max_retries=0)", f"max_retries=0).bind_tools([{tool}])")
    shell.write("app.py", source)
    shell.write("contract.yaml", CONTRACT)
    shell.write("test_desk.py", TESTS)
    return shell


def test_what_was_missed_is_listed_and_gates(desk):
    done = desk.python("-m", "pytest", "-q", "-k", "a1 or a2", "--rolecall-fail-under", 50)
    assert done.code == 1 and "2 passed" in done.out and "in all: 33%" in done.out, done.out
    assert all(f"never: {name}" in done.out for name in ("printer", "stamp", "judge -> printer", 'the rule "neat"'))


def test_a_rule_that_never_applied_is_named_once(desk):
    assert desk.python("-m", "pytest", "-q", "-k", "a1 or a2").out.count("applied to no event") == 1


@pytest.mark.slow
def test_workers_add_up_and_a_bad_run_can_be_expected(desk):
    out = desk.python("-m", "pytest", "-q", "-n", "2", "--rolecall-coverage").out
    assert "1 failed, 4 passed" in out and "expected, but not found: rule" in out
    assert "routes: 2 of 2 reached" in out and "rules: 1 of 1 applied" in out and "in all: 83%" in out


def test_run_gives_each_script_a_verdict_and_all_of_them_the_coverage(desk):
    for name, replies in SCRIPTS.items():
        desk.write(f"cases/{name}.yaml", {"replies": replies})
    done = desk("run", "app.py", "--script", "cases", "--json")
    verdicts = [(line["source"], line["status"], line["warnings"]) for line in done.lines]
    assert verdicts == [("cases/bad.yaml", "fail", []), ("cases/no.yaml", "pass", []), ("cases/yes.yaml", "pass", [])]
    assert done.code == 1 and "tools: 0 of 1 reached; never: stamp" in done.err
    (desk.folder / "empty").mkdir()
    desk("run", "app.py", "--script", "empty").refused("has no script")
