"""No output option destroys a file, and no report outlives a command that failed to renew it."""

import itertools
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

import rolecall
from rolecall._internal import files
from rolecall._internal.cli.main import main
from rolecall._internal.cli.outputs import RUNS
from rolecall._internal.cli.saved_scripts import ScriptFolder
from support import FIXTURES, Done, run_of, said, say

RUN = run_of(say("a"))
APP = "import rolecall\nwith rolecall.capture() as r:\n    r.message('a', 'new'); r.stop()\n"
CHECK = ("check", "logs", "--contract", "contract.yaml")
WRITERS = {
    "run --out": ("run", "app.py", "--out"),
    "run --html": ("run", "app.py", "--html"),
    "run --record": ("run", "app.py", "--live", "--record"),
    "check --junit": (*CHECK, "--junit"),
    "check --html": (*CHECK, "--html"),
    "diff --html": ("diff", "logs", "logs", "--html"),
    "audit --html": ("audit", "app.py", "--html"),
    "explore --html": ("explore", "app.py", "--html"),
}
OTHER_KINDS = {
    "index.html": '<!doctype html>\n<html lang="en">\n<title>Notes on Rolecall</title>\n',
    "pytest.xml": '<?xml version="1.0" encoding="utf-8"?><testsuites><testsuite name="pytest"/></testsuites>',
    "settings.yaml": "format: 2\nreplies: {}\n",
    "package.json": '{"name": "desk", "events": []}',
    "mixed.jsonl": f"{RUN.model_dump_json()}\nA line of the app's own.\n",
    "tools.py": "x = 1\n",
    "desk/__init__.py": "",
    ".env": "MODE=test\n",
    "photo.png": b"\x89PNG\0\xff\xfe",
}


@pytest.fixture
def command(shell, monkeypatch):
    """The command line in this process, for what starts no app."""
    monkeypatch.chdir(shell.folder)
    monkeypatch.setenv("PYDANTIC_DISABLE_PLUGINS", "1")
    for name in ("gc.freeze", "gc.set_threshold", "rolecall._internal.cli.main.on_stop_signals"):
        monkeypatch.setattr(name, lambda *_: None)
    shell.write("app.py", APP)
    shell.write("contract.yaml", {"name": "any"})
    shell.write("logs/a.json", RUN)

    def invoke(*words):
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        return Done(result.exit_code, result.output, result.output)

    return invoke


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def junit_error(path="r.xml"):
    root = ElementTree.parse(path).getroot()
    assert (root.get("tests"), root.get("errors")) == ("1", "1")
    return root.find("testsuite/testcase/error").get("message")


@pytest.mark.parametrize("words", WRITERS.values(), ids=WRITERS)
def test_a_file_of_another_kind_is_refused_and_stays(command, shell, words):
    for name, content in OTHER_KINDS.items():
        shell.write(name, content)
    with rolecall.capture(store="runs.db") as recorder:
        recorder.message("a", "stored")
    Path("link").symlink_to("tools.py")
    before = contents()
    for name in (*OTHER_KINDS, "app.py", "contract.yaml", "link", "runs.db", "runs.db-wal"):
        command(*words, name).refused(name, "would be overwritten")
    assert contents() == before


def test_an_input_is_refused_however_it_is_found_or_named(command, shell):
    shell.write("logs/old/empty.json", "")
    Path("soft").symlink_to("logs/a.json")
    os.link("logs/a.json", "hard")
    before = contents()
    for source, name in itertools.product(["logs", "logs/**/*.json"], ["soft", "hard", "logs/old/../old/empty.json"]):
        command("check", source, "--contract", "contract.yaml", "--junit", name).refused(name, "inputs")
    command("run", "app.py", "--out", "hard", "--", "logs/a.json").refused("inputs")
    assert contents() == before


@pytest.mark.parametrize(
    "words",
    [
        (*CHECK, "--junit", "new", "--html", "./new"),
        ("run", "app.py", "--out", "new", "--html", "new"),
        ("run", "app.py", "--live", "--record", "new", "--out", "new"),
        ("run", "app.py", "--store", "new", "--out", "new"),
        ("run", "app.py", "--store", "sqlite:///new", "--html", "new"),
        ("run", "app.py", "--store", "new", "--out", "new-wal"),
        ("audit", "app.py", "--out", "new", "--html", "new"),
    ],
)
def test_two_options_do_not_share_a_file(command, words):
    before = contents()
    command(*words).refused("new")
    assert contents() == before


def test_the_apps_own_database_does_not_become_a_store(command, shell):
    with closing(sqlite3.connect("shop.db", isolation_level=None)) as database:
        database.execute("create table orders as select 1")
    shell.write("one-byte", "7")
    before = contents()
    for name in ("shop.db", "one-byte", "app.py"):
        command("run", "app.py", "--store", name).refused(name)
    assert contents() == before


def test_a_report_replaces_its_own_kind_and_an_empty_file(command, shell):
    shell.write("r.xml", "")
    for name in ("first", "second"):
        shell.write("contract.yaml", {"name": name})
        assert command(*CHECK, "--junit", "r.xml", "--html", "r.html").code == 0
        assert f'name="{name}"' in Path("r.xml").read_text() and f"<title>{name}" in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        (RUNS, (FIXTURES / "format1/run.json").read_text()),
        (RUNS, RUN.model_dump_json(indent=2)),
        (RUNS, f"{RUN.model_dump_json()}\r\n" * 2),
        (files.RECORDING, (FIXTURES / "format1/recording.yaml").read_text()),
        (files.RECORDING, "# Reviewed.\n" + (FIXTURES / "format2/recording.yaml").read_text()),
        (
            files.JUNIT,
            '<?xml version="1.0" encoding="utf-8"?>\n<testsuites tests="0" failures="0" errors="0">\n'
            '<testsuite name="a" tests="0" failures="0" errors="0">\n</testsuite>\n</testsuites>\n',
        ),
        (
            files.PAGE,
            '<!doctype html>\n<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">\n'
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; "
            "script-src 'sha256-AA=='\">\n<title>Rolecall: a</title>\n",
        ),
    ],
    ids=["Run 1", "indented Run", "CRLF", "recording 1", "recording 2", "first JUnit", "first page"],
)
def test_what_an_earlier_release_wrote_is_replaced(shell, kind, content):
    files.write_output(path := shell.write("old", content), kind, "new")
    assert path.read_text() == "new"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("check", "logs", "--contract", "gone<b>.yaml"), "gone<b>.yaml: cannot read it"),
        (("check", "logs"), "Missing option '--contract'"),
        ((*CHECK, "--jobs", "0"), "--jobs"),
        ((*CHECK, "--typo"), "--typo"),
    ],
)
def test_a_report_that_could_not_be_renewed_says_so(command, words, cause):
    reports = ("--junit", "r.xml", "--html", "r.html")
    for _ in ("with no report yet", "over one that passed"):
        assert command(*words, *reports).code == 2
        assert "not renewed" in junit_error() and cause in junit_error()
        page = Path("r.html").read_text()
        assert "not renewed" in page and "<b>" not in page
        assert command(*CHECK, *reports).code == 0
        assert "not renewed" not in Path("r.html").read_text() + Path("r.xml").read_text()


@pytest.mark.parametrize(
    "words",
    [("run", "gone.py"), ("run",), ("audit", "gone.py"), ("explore", "gone.py"), ("diff", "logs", "gone.json")],
)
def test_every_page_says_so(command, words):
    command(*CHECK, "--html", "r.html")
    assert command(*words, "--html", "r.html").code == 2
    assert f"`rolecall {words[0]}` failed" in Path("r.html").read_text()


def test_a_refused_option_leaves_no_old_report_beside_it(command):
    command(*CHECK, "--junit", "r.xml")
    command(*CHECK, "--junit", "r.xml", "--html", "app.py").refused("app.py")
    assert "app.py" in junit_error() and Path("app.py").read_text() == APP


def test_an_interrupt_is_reported_and_a_kill_would_be(command, monkeypatch):
    command(*CHECK, "--junit", "r.xml")

    def interrupt(*_, **options):
        assert "has not finished" in junit_error()
        raise KeyboardInterrupt

    monkeypatch.setattr("rolecall._internal.cli.check._batches", interrupt)
    command(*CHECK, "--junit", "r.xml").refused("interrupted")
    assert junit_error().endswith("failed: interrupted")


def test_the_cause_is_redacted(command, shell):
    shell.write("contract.yaml", {"redact": [r"ticket-\d+"]})
    command("run", "app.py", "--script", "ticket-12.case-34.yaml", "--redact", r"case-\d+", "--html", "r.html")
    page = Path("r.html").read_text()
    assert "cannot read it" in page and "ticket-12" not in page and "case-34" not in page


def test_a_report_that_cannot_be_replaced_is_emptied(command, monkeypatch):
    command(*CHECK, "--junit", "r.xml")

    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    command(*CHECK, "--junit", "r.xml").refused("No space")
    assert Path("r.xml").read_text() == ""


def test_standard_output_is_written_to_and_never_replaced(command, shell):
    with shell.write("job.log", "Earlier.\n").open("a") as log:
        words = [sys.executable, "-m", "rolecall", *CHECK, "--junit", "/dev/stdout", "--html", os.devnull]
        assert subprocess.run(words, stdout=log, env=shell.env).returncode == 0
    text = Path("job.log").read_text()
    assert text.startswith("Earlier.\n<?xml") and "</testsuites>\nPASS any" in text


def test_a_failed_start_keeps_the_last_runs(shell):
    shell.write("out.json", RUN)
    done = shell.app("import a_missing_package", "--whole", "--html", "r.html")
    done.refused("a_missing_package")
    assert shell.saved() == [RUN] and "out.json: not renewed" in done.err
    done = shell("run", "app.py", "--contract", "missing.yaml", "--out", "out.json")
    assert shell.saved() == [RUN] and "out.json: not renewed" in done.err
    assert "a_missing_package" in (shell.folder / "r.html").read_text()
    assert shell.app(APP).code == 0 and said(shell.saved()[0]) == [("a", "new")]


def test_a_file_that_the_app_writes_meanwhile_stays(shell):
    shell.app(APP + "open('out.json', 'w').write('[1]')").refused("out.json", "would be overwritten")
    assert (shell.folder / "out.json").read_text() == "[1]"


def test_no_run_passes_without_a_contract(shell):
    shell.write("app.py", APP * 2)
    done = shell("run", "app.py", "--json", "--repeat", 2, "--html", "r.html", "--store", "runs.db")
    done.refused("nothing was judged", "contract.yaml")
    assert [line["status"] for line in done.lines] == ["error"] * 4 and "0 Runs judged, 4 not" in done.err
    assert '"status":"pass"' not in (shell.folder / "r.html").read_text()
    assert len(list(rolecall.Store(shell.folder / "runs.db").runs(status="unjudged"))) == 4


def save(reply, in_use=()):
    names = (f"{number}.yaml" for number in itertools.count(1))
    return ScriptFolder("found", in_use).save(names, ["why"], f"replies:\n  a: {reply}\n")


def test_a_saved_script_is_replaced_unless_it_is_in_use(command):
    assert save("one") == "found/1.yaml"
    path = Path("found/1.yaml")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))  # as git does on Windows
    assert (save("two"), os.listdir("found")) == ("found/1.yaml", ["1.yaml"])
    assert save("three", ["found/1.yaml"]) == "found/2.yaml" and path.read_text().endswith("a: two\n")


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("a: one", "a: mine"),
        lambda text: f"# My note.\n{text}",
        lambda text: "".join(line for line in text.splitlines(keepends=True) if "Checksum" not in line),
        lambda text: "replies:\n  a: mine\n",
        lambda text: "# Mine.\nreplies: {a: [",
    ],
)
def test_an_edited_script_stays(command, capsys, edit):
    path = Path(save("one"))
    path.write_text(edited := edit(path.read_text()))
    assert (save("two"), path.read_text()) == ("found/2.yaml", edited)
    assert "found/1.yaml is not as Rolecall wrote it" in capsys.readouterr().err


def test_an_earlier_releases_script_is_replaced_and_kept_if_it_differs(command, shell):
    shell.write("found/1.yaml", old := "# why\nreplies:\n  a: one\n")
    assert (save("one"), os.listdir("found")) == ("found/1.yaml", ["1.yaml"])
    shell.write("found/1.yaml", old)
    assert (save("two"), Path("found/1.yaml.1.bak").read_text()) == ("found/1.yaml", old)
