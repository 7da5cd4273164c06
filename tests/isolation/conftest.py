import importlib.util
import pickle
import textwrap

import pytest

from rolecall._internal.isolation import landlock
from rolecall._internal.runner import platform
from support import ROOT, Shell

IMPORTS = "import asyncio, io, os, shutil, socket, sqlite3, subprocess, sys, tempfile\nfrom pathlib import Path\n"
LAUNCH = """
import pickle, sys, time
from rolecall._internal.isolation import landlock
from rolecall._internal.runner.job import Access, App, Job, Replies
from rolecall._internal.runner.launch import launch
from rolecall._internal.runner.workers import Workers
if not {has_landlock}:
    landlock.is_available = lambda: False
options = {options}
app, replies = App("app.py", folder=options.pop("folder", None)), Replies(options.pop("script", None))
if {in_worker} and options.get("isolate"):
    sys.path.append({tests!r})
    from observers import Printed
    with Workers(1) as workers:
        job = Job(app, replies, access=Access(**options), observer=Printed())
        workers.submit(job, time.time() + 120).result()
        result = workers.again(job, time.time() + 120)
    sys.stdout.writelines(line + "\\n" for line in result.report)
else:
    result = launch(Job(app, replies, access=Access(**options), timeout=120))
with open("result", "wb") as file:
    pickle.dump(result, file)
"""


def contents(folder):
    """All that can change about each file and folder."""
    found = {}
    for path in folder.rglob("*"):
        status = path.lstat()
        found[path] = path.is_file() and path.read_bytes(), status.st_mode, status.st_mtime_ns, status.st_nlink
    return found


class Isolated:
    """Runs code as an isolated app, in a folder with a project, a home and a third place, none of which may change."""

    def __init__(self, folder, shell, has_landlock, in_worker):
        self.folder, self._shell = folder, shell
        self._how = {"has_landlock": has_landlock, "in_worker": in_worker, "tests": str(ROOT / "tests")}
        shell.env["HOME"] = str(folder / "home")
        self.project, self.home, self.elsewhere = folder / "project", folder / "home", folder / "elsewhere"
        for name in ("project/data/deep/kept.txt", "project/zone/code.py", "home/kept.txt", "elsewhere/kept.txt"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text("'real'")

    def __call__(self, code, **options):
        """The result, with what the app printed as `printed`."""
        (self.project / "app.py").write_text(IMPORTS + textwrap.dedent(code))
        before = contents(self.folder)
        result = self.launch(**{"folder": str(self.project), "isolate": True} | options)
        assert contents(self.folder) == before
        return result

    def launch(self, **options):
        done = self._shell.python("-c", LAUNCH.format(options=options, **self._how))
        assert done.code == 0, done.err
        result = pickle.loads((self._shell.folder / "result").read_bytes())
        result.printed = done.out.splitlines()
        return result

    def prints(self, code, **options):
        """For code that must run to its end."""
        result = self(code, **options)
        assert result.failure == "no_team", result.error
        return result.printed


@pytest.fixture(params=["landlock", "hooks alone"])
def has_landlock(request):
    if request.param == "landlock" and not landlock.is_available():
        pytest.skip("this kernel has no Landlock")
    return request.param == "landlock"


@pytest.fixture(params=["alone", pytest.param("second try", marks=pytest.mark.slow)])
def isolated(request, has_landlock, tmp_path, tmp_path_factory):
    in_worker = request.param == "second try"
    if in_worker and not platform.may_fork():
        pytest.skip("only a forked worker takes the test's settings")
    return Isolated(tmp_path, Shell(tmp_path_factory.mktemp("launcher")), has_landlock, in_worker)


@pytest.fixture
def needs_package():
    """Skips a test that lacks it, without the cost of importing it."""
    return lambda name: importlib.util.find_spec(name) or pytest.skip(f"needs {name}")
