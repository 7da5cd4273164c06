import importlib.util
import textwrap

import pytest

from rolecall._internal.isolation import landlock
from rolecall._internal.runner.job import Job
from rolecall._internal.runner.launch import launch

IMPORTS = "import asyncio, io, os, shutil, socket, sqlite3, subprocess, sys, tempfile\nfrom pathlib import Path\n"


def contents(folder):
    """All that can change about each file and folder."""
    found = {}
    for path in folder.rglob("*"):
        status = path.lstat()
        found[path] = path.is_file() and path.read_bytes(), status.st_mode, status.st_mtime_ns, status.st_nlink
    return found


class Isolated:
    """Runs code as an isolated app, in a folder with a project, a home and a third place, none of which may change."""

    def __init__(self, folder, capfd):
        self.folder, self._capfd = folder, capfd
        self.project, self.home, self.elsewhere = folder / "project", folder / "home", folder / "elsewhere"
        for name in ("project/data/deep/kept.txt", "project/zone/code.py", "home/kept.txt", "elsewhere/kept.txt"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text("'real'")

    def __call__(self, code, **options):
        """The result, with what the app printed as `printed`."""
        (self.project / "app.py").write_text(IMPORTS + textwrap.dedent(code))
        before = contents(self.folder)
        result = launch(Job("app.py", folder=str(self.project), isolate=True, timeout=120, **options))
        result.printed = self._capfd.readouterr().out.splitlines()
        assert contents(self.folder) == before
        return result

    def prints(self, code, **options):
        """For code that must run to its end."""
        result = self(code, **options)
        assert result.failure == "no_team", result.error
        return result.printed


@pytest.fixture(params=["landlock", "hooks alone"])
def has_landlock(request, monkeypatch):
    if request.param == "hooks alone":
        monkeypatch.setattr(landlock, "is_available", lambda: False)
    elif not landlock.is_available():
        pytest.skip("this kernel has no Landlock")
    return request.param == "landlock"


@pytest.fixture
def isolated(has_landlock, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return Isolated(tmp_path, capfd)


@pytest.fixture
def needs_package():
    """Skips without importing it, since a fork should not inherit its threads."""
    return lambda name: importlib.util.find_spec(name) or pytest.skip(f"needs {name}")
