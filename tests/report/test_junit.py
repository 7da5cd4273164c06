"""JUnit XML."""

from collections import Counter
from xml.etree import ElementTree

from rolecall._internal.report import junit
from rolecall.redact import _Redactor
from rolecall.verdict import Finding, Verdict


def test_the_counts_agree_with_the_cases_and_a_waiting_run_is_skipped(tmp_path):
    verdicts = [
        Verdict(status="pass"),
        Verdict(status="fail", findings=[Finding(code="rule", message="no")]),
        Verdict(status="error", error="unreadable"),
        *[Verdict(status="waiting", warnings=["refund needs approval"])] * 2,
    ]
    cases = [junit.case(verdict, "desk", _Redactor()) for verdict in verdicts]
    junit.write(tmp_path / "r.xml", "desk", Counter(verdict.status for verdict in verdicts), cases, _Redactor())
    root = ElementTree.parse(tmp_path / "r.xml").getroot()
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for suite in (root, root.find("testsuite")):
        stated = [int(suite.get(attribute)) for attribute in tags]
        assert stated == [len(suite.findall(f".//{tag}")) for tag in tags.values()] == [5, 1, 1, 2]
