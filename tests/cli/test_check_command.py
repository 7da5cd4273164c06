import gzip
from xml.etree import ElementTree

import pytest

from rolecall._internal.report import progress
from support import run_of, say

GOOD, BAD = run_of(say("a"), say("b")), run_of(say("a"), say("<c>\x1b[31m&\x00"))


@pytest.fixture
def logs(shell):
    shell.write("contract.yaml", {"name": "gate", "roles": {"a": {}, "b": {}}})
    shell.write("logs/good.json", GOOD)
    shell.write("logs/old/bad.jsonl.gz", gzip.compress(f"{BAD.model_dump_json()}\n".encode() * 5))
    shell.write("logs/README.md", "Not a run.")
    return lambda *args, **options: shell("check", *args, "--contract", "contract.yaml", **options)


def test_many_runs_are_summed_up_by_finding(logs):
    done = logs("logs")
    assert done.code == 1 and "FAIL gate  6 Runs: 1 passed, 5 failed" in done.out
    assert "5  missing role: b\n          logs/old/bad.jsonl.gz, logs/old/bad.jsonl.gz:2," in done.out
    assert "\x1b" not in done.out


def test_globs_and_standard_input(logs):
    assert [
        line["source"] for line in logs("logs/*.json", "-", "--json", stdin=GOOD.model_dump_json().encode()).lines
    ] == [
        "logs/good.json",
        "<stdin>",
    ]
    logs("logs/*.txt").refused("matches no file")


def test_a_bad_file_is_an_error_beside_the_others_in_every_report(logs, shell):
    shell.write("logs/broken.json", "{")
    done = logs("logs", "--json", "--junit", "out/report.xml")
    done.refused("logs/broken.json:1")
    assert [line["status"] for line in done.lines] == ["error", "pass", *["fail"] * 5]
    suite = ElementTree.parse(shell.folder / "out/report.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["7", "5", "1"]
    assert "<c>\\x1b[31m&" in suite.find("testcase/failure").text


def test_a_progress_bar_appears_on_a_terminal_once_the_work_is_long(monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    progress.Progress("Quick", lambda: 10).advance(5)
    monkeypatch.setattr(progress, "PATIENCE", 0)
    progress.Progress("Long", lambda: 10).advance(5)
    shown = capsys.readouterr().err
    assert "Quick" not in shown and "Long" in shown and "50%" in shown
