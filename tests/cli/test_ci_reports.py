"""SARIF, JUnit and annotations, and summaries that count each rule once."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from rolecall._internal.report import finding_log
from support import ROOT, call, run_of, say

GROUNDED = """\
roles:
  clerk: {tools: [pay]}
  closer: {}
rules:
  - {each: {tool: pay}, grounded: arguments.order}
  - {each: {from: closer, contains: never said}, next: {from: clerk}}
"""
HOSTILE = "x%0A\n::error file=evil.py::[a](http://127.0.0.1) {0} ##[group]"
APP = """
from openai import OpenAI
for _ in range(2):
    OpenAI().chat.completions.create(model="m", messages=[{"role": "system", "content": "You are the clerk."}])
"""


def paying(*orders):
    runs = [
        run_of(say("user", content="Refund A1."), call("clerk", "pay", order=each), say("clerk"), say("closer"))
        for each in orders
    ]
    return "".join(f"{run.model_dump_json()}\n" for run in runs)


def checked(shell, orders, *flags, contract="contract.yaml"):
    shell.write("runs.jsonl", paying(*orders))
    shell.write(contract, GROUNDED)
    return shell("check", "runs.jsonl", "--contract", contract, *flags)


def sarif(shell):
    (run,) = json.loads((shell.folder / "out.sarif").read_text())["runs"]
    return run


def place(result):
    location = result["locations"][0]["physicalLocation"]
    return location["artifactLocation"]["uri"], location["region"]["startLine"]


def test_the_summary_has_one_row_for_a_rule_and_one_for_a_rule_that_never_applied(shell):
    done = checked(shell, ["A1", "Z1", "Z2", "Z3"])
    assert re.findall(r"(?m)^ +(\d+)  (broke the rule each|warning: the rule each)", done.out) == [
        ("3", "broke the rule each"),
        ("4", "warning: the rule each"),
    ]
    assert done.out.count("applied to no event") == 1 and "No explicit output" not in done.out


def test_a_rule_that_applied_in_some_run_is_no_warning(shell):
    shell.write("runs.jsonl", paying("A1") + run_of(say("clerk"), say("closer")).model_dump_json())
    done = shell("check", "runs.jsonl", "--contract", shell.write("contract.yaml", GROUNDED))
    assert done.code == 0 and "grounded" not in done.out and done.out.count("applied to no event") == 1


def test_stats_blame_only_the_roles_with_a_finding_and_list_those_first(shell):
    both = run_of(say("user"), say("clerk", content="Sorry."), say("zed", content="Sorry."))
    one = run_of(say("user"), say("clerk"), say("zed", content="Sorry."))
    shell.write("runs.jsonl", f"{both.model_dump_json()}\n{one.model_dump_json()}\n")
    shell.write("contract.yaml", {"rules": [{"name": "no apology", "never": {"contains": "Sorry"}}]})
    assert shell("runs", "import", "runs.jsonl", "--store", "runs.db").code == 0
    (stats,) = shell(
        "runs", "stats", "--store", "runs.db", "--contract", "contract.yaml", "--by", "role", "--json"
    ).lines
    assert stats["findings"] == {"no apology": 2}
    failures = [(role, each["statuses"].get("fail", 0)) for role, each in stats["by"].items()]
    assert failures == [("zed", 2), ("clerk", 1), ("user", 0)]


def test_sarif_has_each_finding_at_the_contracts_line_as_seen_from_the_repository(shell):
    (shell.folder / ".git").mkdir()
    shell.write("team/runs.jsonl", paying("A1", "Z1", "Z2"))
    shell.write("team/my rules.yaml", GROUNDED)
    shell.folder /= "team"
    assert shell("check", "runs.jsonl", "--contract", "my rules.yaml", "--sarif", "out.sarif").code == 1
    run = sarif(shell)
    assert [(each["ruleId"], place(each)) for each in run["results"]] == [("rule", ("team/my%20rules.yaml", 5))] * 2
    assert [each["id"] for each in run["tool"]["driver"]["rules"]] == ["rule"]
    assert "Z2" in run["results"][1]["message"]["text"] and run["invocations"][0]["executionSuccessful"]


def test_a_failed_command_leaves_no_sarif_that_looks_clean(shell):
    assert checked(shell, ["A1"], "--sarif", "out.sarif").code == 0 and sarif(shell)["results"] == []
    shell("check", "runs.jsonl", "--contract", "gone.yaml", "--sarif", "out.sarif").refused("gone.yaml")
    assert "results" not in sarif(shell) and not sarif(shell)["invocations"][0]["executionSuccessful"]
    shell("check", "runs.jsonl", "--contract", "contract.yaml", "--sarif", shell.write("mine.json", {})).refused(
        "is not a SARIF"
    )


def test_the_first_finding_of_a_rule_is_listed_past_the_limit(monkeypatch):
    from rolecall import Verdict
    from rolecall.redact import _Redactor
    from rolecall.verdict import Finding

    monkeypatch.setattr(finding_log, "_MOST_LISTED", 2)
    whole, part = finding_log.FindingLog(), finding_log.FindingLog()
    for log, rules in ((whole, "aaa"), (part, "aabb")):
        for rule in rules:
            log.add(Verdict(status="fail", findings=[Finding(code="rule", message=rule)]), _Redactor())
    whole.merge(part)
    assert [(entry.finding.rule, count) for entry, count in whole.by_rule()] == [("a", 5), ("b", 2)]
    assert len(whole.entries) == 3


def test_users_text_is_no_command_in_github_actions(shell):
    shell.env["GITHUB_ACTIONS"] = "true"
    done = checked(shell, [HOSTILE, "Z2"], contract="a,b.yaml")
    (annotation,) = (line for line in done.out.splitlines() if line.lstrip().startswith("::"))
    assert annotation.startswith("::error file=a%2Cb.yaml,line=5,title=Rolecall rule::runs.jsonl, turn 2: ")
    assert "x%250A" in annotation and annotation.endswith("%0AAnd 1 more like it.") and "##[" not in done.out
    assert len(checked(shell, [HOSTILE], "--json").lines) == 1


def test_no_report_has_a_secret_or_what_the_contract_redacts(shell):
    shell.env["GITHUB_ACTIONS"] = "true"
    shell.write("runs.jsonl", paying("CASE-771", "jo@example.org"))
    shell.write("contract.yaml", GROUNDED + "redact: ['CASE-\\d+']\n")
    done = shell("check", "runs.jsonl", "--contract", "contract.yaml", "--sarif", "out.sarif", "--junit", "out.xml")
    for text in (done.out.splitlines()[-1], json.dumps(sarif(shell)), (shell.folder / "out.xml").read_text()):
        assert "[redacted-" in text and "CASE-771" not in text and "jo@example.org" not in text


def test_run_writes_the_same_reports_and_warns_once(shell):
    shell.env["GITHUB_ACTIONS"] = "true"
    flags = ["--sarif", "out.sarif", "--junit", "out.xml", "--repeat", "2"]
    shell.write("contract.yaml", GROUNDED), shell.write("script.yaml", {"default": "ok"})
    done = shell("run", shell.write("app.py", APP).name, *flags)
    assert done.code == 1 and done.out.count("grounded arguments.order applied to no event") == 1
    assert [(each["ruleId"], place(each)) for each in sarif(shell)["results"]] == [
        ("missing_role", ("contract.yaml", 3))
    ] * 2
    assert done.out.count("::error file=contract.yaml,line=3,") == 1
    assert ElementTree.parse(shell.folder / "out.xml").getroot().get("failures") == "2"


def test_sarif_fits_its_schema(shell):
    path = os.environ.get("ROLECALL_TEST_SARIF_SCHEMA") or pytest.skip("ROLECALL_TEST_SARIF_SCHEMA names no file")
    schema = json.loads(Path(path).read_text())
    shell.write("app.py", APP.replace("for _ in range(2)", "while True"))
    assert checked(shell, [HOSTILE], "--sarif", "1.sarif").code == 1
    assert shell("check", "gone.json", "--contract", "contract.yaml", "--sarif", "2.sarif").code == 2
    assert shell("check", "runs.jsonl", "--contract", "gone.yaml", "--sarif", "3.sarif").code == 2
    assert shell("audit", "app.py", "--baseline", "known.json", "--update-baseline", "--sarif", "4.sarif").code == 0
    files = [json.loads((shell.folder / f"{number}.sarif").read_text()) for number in (1, 2, 3, 4)]
    assert files[3]["runs"][0]["results"][0]["suppressions"]
    for each in files:
        jsonschema.validate(each, schema)


def test_actionlint_accepts_the_manuals_workflow():
    program = shutil.which("actionlint") or pytest.skip("actionlint is not on PATH")
    (workflow,) = re.findall(r"(?ms)^```yaml\n(name: .*?)^```", (ROOT / "docs/pull-requests.md").read_text())
    done = subprocess.run([program, "-"], input=workflow, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
