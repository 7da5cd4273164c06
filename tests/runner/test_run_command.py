"""`rolecall run`, on apps in plain Python that start at once."""

import signal

import pytest

from support import said

HALF = "import os, sys, time, rolecall\nwith rolecall.capture() as r:\n    r.message('a', 'so far')\n"
WHOLE = HALF + "    r.stop()\n"


def test_json_keeps_standard_output_to_itself(shell):
    done = shell.app(WHOLE + "print(sys.argv[1:]); os.system('echo child')", "--json", "--", "--x", "1")
    assert [line["status"] for line in done.lines] == ["pass"] and "['--x', '1']" in done.err and "child" in done.err


@pytest.mark.parametrize(
    "end, reason, words",
    [
        ("1 / 0", "error", ["app.py:4", "ZeroDivisionError"]),
        ("sys.exit(3)", "error", ["status 3"]),
        ("os._exit(0)", "error", ["status 0"]),
        ("os.kill(os.getpid(), 9)", "error", ["SIGKILL"]),
        ("time.sleep(60)", "timeout", ["timed out"]),
        pytest.param("import re; re.match('(a+)+$', 'a' * 99 + '!')", "timeout", ["timed out"], marks=pytest.mark.slow),
        ("input()", "error", ["user"]),
    ],
)
def test_however_an_app_ends_the_run_so_far_is_kept(shell, end, reason, words):
    shell.app(f"{HALF}    {end}", "--timeout", 3 if reason == "timeout" else 60).refused(*words)
    (run,) = shell.saved()
    assert (said(run), run.stop.reason) == ([("a", "so far")], reason)


@pytest.mark.parametrize("caught", ["Exception", "BaseException"])
def test_an_app_that_keeps_asking_after_the_script_ran_dry_is_ended(shell, caught):
    loop = f"    for n in range(1000):\n        try: input(f'Topic {{n}}?')\n        except {caught}: print('again')"
    done = shell.app(HALF + loop)
    done.refused("the app called input('Topic 0?')")
    assert 1 < (done.out + done.err).count("again") < 20 and said(shell.saved()[0]) == [("a", "so far")]


@pytest.mark.parametrize("sent", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)])
def test_an_interrupted_run_is_kept(shell, sent):
    shell.write("app.py", HALF + "    print('ready'); time.sleep(60)")
    with shell.start("run", "app.py", "--out", "out.json") as process:
        process.stdout.readline()
        process.send_signal(sent)
        assert process.wait(30) == 2
    assert shell.saved()[0].stop.reason == "cancelled"


@pytest.mark.parametrize(
    "source, words",
    [
        (WHOLE + "raise KeyError('late')", ["app.py:5", "late"]),
        (WHOLE + "import threading; threading.Thread(target=lambda: 1 / 0).start()", ["ZeroDivisionError"]),
        ("import os\npid = os.fork()\n" + WHOLE + "os.wait() if pid else os._exit(0)", ["child process"]),
        ("print('hello')", ["ran no team"]),
        ("def broken(:", ["app.py:1", "SyntaxError"]),
        (
            "import sys; sys.path[:] = [p for p in sys.path if 'site-packages' not in p]; import crewai",
            ["rolecall[crewai]"],
        ),
    ],
)
def test_what_cannot_be_judged_does_not_pass(shell, source, words):
    shell.is_cold = "site-packages" in source
    shell.app(source).refused(*words)


def test_missing_files_are_named(shell):
    shell("run", "nothing.py").refused("nothing.py: no such file")
    shell("run", "-m", "no.such").refused("no module named no.such")
    shell.write("app.py", WHOLE)
    shell("run", "app.py").refused("contract.yaml")
    shell("run", "app.py", "--script", "gone.yaml").refused("gone.yaml")
    shell("run", "app.py", "--out", "app.py").refused("overwritten")
    shell("run", "app.py", "--out", "app.py/out.json").refused("app.py/out.json")


def test_an_app_ends_as_it_would_under_python(shell):
    source = "import atexit, threading\nlog = open('log', 'w')\natexit.register(log.write, 'bye')\ndef late():\n"
    source += "".join(f"    {line}\n" for line in ("import time; time.sleep(0.2)", *WHOLE.splitlines()))
    assert shell.app(source + "threading.Thread(target=late).start()").code == 0
    assert (shell.folder / "log").read_text() == "bye"


@pytest.mark.parametrize("end, code", [("r.stop()", 0), pytest.param("os._exit(0)", 2, marks=pytest.mark.slow)])
def test_where_there_is_no_fork(shell, end, code):
    shell.write("app.py", f"{HALF}    print('noise'); {end}")
    shell.write("contract.yaml", {"roles": {"a": {}}})
    shell.env["ROLECALL_START_METHOD"], shell.is_cold = "spawn", True
    done = shell.python(
        "-c",
        "import os, rolecall._internal.cli.main as m; os.fork = None; m.main()",
        "run",
        "app.py",
        "--json",
        "--out",
        "out.json",
    )
    assert (done.code, len(done.lines), said(shell.saved()[0])) == (code, 1, [("a", "so far")])


def test_a_failure_marks_its_turn_and_escapes_users_text(shell):
    done = shell.app(
        HALF + "    r.message('b', '\\x1b[2Jmine\\nPASS'); r.stop(by='b')",
        contract={"name": "gate", "final_owner": "a"},
    )
    assert done.code == 1 and done.out.splitlines()[:4] == [
        "FAIL gate  app.py",
        "   1  a  so far",
        "   2  b  \\x1b[2Jmine PASS",
        "      ^ b ended the run, but only a may",
    ]


@pytest.mark.slow
def test_check_imports_no_framework_and_nothing_heavy(shell):
    shell.app(WHOLE)
    shell.is_cold = True
    imported = shell.python(
        "-X", "importtime", "-m", "rolecall", "check", "out.json", "--contract", "contract.yaml"
    ).err
    assert "pydantic" in imported
    assert [
        name
        for name in ("crewai", "autogen_core", "httpx", "rich", "jsonschema", "asyncio")
        if f" {name}\n" in imported
    ] == []
