"""The scratch folder: a process can start afresh in it, and nothing of it is left."""

import os
import signal
import sys
import time

import pytest

AFRESH = """
import os, tempfile
from pathlib import Path
from rolecall._internal.isolation.isolation import Isolation
from rolecall._internal.isolation.scratch import scratch_folder
isolation = Isolation(scratch_folder(), (os.getcwd(),))
isolation.confine()
isolation.begin(imports := tempfile.mkdtemp(dir=isolation.scratch))
Path("by_a_library").mkdir()
for number in range(2):
    refusals = isolation.begin(tempfile.mkdtemp(dir=isolation.scratch), on_top_of=imports)
    print(sorted(os.listdir()), os.listdir(tempfile.gettempdir()), refusals.notes())
    os.remove("kept.txt"), Path("by_a_library/new").touch(), tempfile.mkstemp(), os.system("true")
"""


def test_each_of_many_tries_in_one_process_starts_from_the_real_files(shell):
    shell.write("kept.txt", "real")
    done = shell.python("-c", AFRESH)
    assert done.out.splitlines() == ["['by_a_library', 'kept.txt'] [] []"] * 2, done.err


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGKILL")
def test_no_copy_is_left_after_a_kill(shell, tmp_path_factory):
    shell.env["TMPDIR"] = str(temporary := tmp_path_factory.mktemp("temporary"))
    shell.write(".env", "TOKEN=1\n")
    shell.write("app.py", "open('.env', 'a').write('MORE=2')\nprint('ready', flush=True)\ninput()")
    with shell.start("run", "app.py", "--isolate") as command:
        assert command.stdout.readline() == "ready\n" and list(temporary.rglob(".env"))
        command.send_signal(signal.SIGKILL)
        for _ in range(600):
            if not os.listdir(temporary):
                break
            time.sleep(0.05)
    assert os.listdir(temporary) == []
