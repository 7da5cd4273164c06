"""An app that is stopped gets a moment for its `finally`, and leaves no process behind."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="signals, and orphans that only Linux lets us adopt")

APP = """
import os, pathlib, subprocess, time, rolecall
with rolecall.capture() as r:
    r.message("a", "so far")
    child = subprocess.Popen(["sleep", "99"], start_new_session=True)
    orphan = subprocess.check_output("nohup sleep 99 >/dev/null 2>&1 & echo $!", shell=True, text=True)
    try:
        pathlib.Path("draft").write_text(f"{child.pid} {orphan}"); os.rename("draft", "children")
        time.sleep(99)
    HANDLER
"""
CLEANS_UP = "finally:\n        time.sleep(0.3); pathlib.Path('cleaned').touch()"


def heed_signals():
    """A shell starts a background job with some of them ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def stopped(shell, handler, how, on_terminal=False, flags=()):
    shell.write("app.py", APP.replace("HANDLER", handler))
    shell.write("contract.yaml", {"name": "bare"})
    flags = [*flags, *(["--timeout", "4"] if how == "timeout" else [])]
    keyboard, terminal = os.openpty()
    command = [sys.executable, "-P", "-m", "rolecall", "run", "app.py", "--out", "out.json", *flags]
    options = {"stdin": terminal if on_terminal else subprocess.DEVNULL, "start_new_session": True}
    options["preexec_fn"] = heed_signals
    with subprocess.Popen(command, cwd=shell.folder, env=shell.env, **options) as process:
        while not (shell.folder / "children").exists() and process.poll() is None:
            time.sleep(0.05)
        children = [psutil.Process(int(pid)) for pid in (shell.folder / "children").read_text().split()]
        if how != "timeout":  # a terminal signals its whole foreground group
            (os.killpg if on_terminal and how != "SIGTERM" else os.kill)(process.pid, getattr(signal, how))
        assert process.wait(30) == 2
    os.close(keyboard)
    os.close(terminal)
    left = [each for each in psutil.wait_procs(children, 0.5)[1] if each.status() != psutil.STATUS_ZOMBIE]
    for each in left:
        each.kill()
    assert left == []
    return shell.saved()[0]


@pytest.mark.parametrize("on_terminal", [False, True])
@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGHUP", "timeout"])
@pytest.mark.slow
def test_finally_runs_and_children_end(shell, how, on_terminal):
    run = stopped(shell, CLEANS_UP, how, on_terminal)
    assert (shell.folder / "cleaned").exists() and run.stop.reason == ("timeout" if how == "timeout" else "cancelled")


@pytest.mark.parametrize("then", ["pass", "time.sleep(99)"])
@pytest.mark.slow
def test_an_app_that_swallows_the_interruption_does_not_pass(shell, then):
    assert stopped(shell, f"except KeyboardInterrupt:\n        {then}", "SIGTERM").stop.reason == "cancelled"


@pytest.mark.slow
def test_the_store_has_a_timeout_as_the_stop(shell):
    stopped(shell, CLEANS_UP, "timeout", flags=["--store", "runs.db"])
    (row,) = shell("runs", "list", "--store", "runs.db", "--json").lines
    assert shell("runs", "show", row["id"], "--store", "runs.db", "--json").lines[0]["stop"]["reason"] == "timeout"
