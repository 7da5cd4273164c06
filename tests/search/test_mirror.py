"""No try changes the user's files."""

import pytest

from rolecall._internal.runner.job import Job
from rolecall._internal.search.forks import attempt

CHANGES = {
    "write": "Path('data/deep/kept.txt').write_text('made up')",
    "append": "open('data/deep/kept.txt', 'a').write('!')",
    "hidden": "Path('.data/kept.txt').write_text('made up')",
    "beside __file__": "(Path(__file__).resolve().parent / 'data/deep/new.txt').touch()",
    "resolved": "Path('data/deep/kept.txt').resolve().write_text('made up')",
    "from a package": "import zone.code; Path(zone.code.__file__).resolve().with_name('new.txt').touch()",
    "above": "Path('../shared/kept.txt').write_text('made up')",
    "remove": "os.remove('data/deep/kept.txt')",
    "rename": "os.replace('data/deep/kept.txt', 'data/deep/moved.txt')",
    "remove a tree": "shutil.rmtree('data')",
    "a folder": "os.makedirs('data/deep/new/newer')",
    "after chdir": "os.chdir('data/deep'); Path('kept.txt').write_text('made up')",
    "a database": "sqlite3.connect('data/deep/new.db').execute('create table t (n)')",
    "a program": "assert os.system('echo made up > data/deep/kept.txt') == 0",
}


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def try_out(folder, line):
    (folder / "app/app.py").write_text(f"import os, shutil, sqlite3\nfrom pathlib import Path\n{line}\n")
    before = snapshot(folder)
    result = attempt(Job("app.py", folder=str(folder / "app"), silent=True))
    assert snapshot(folder) == before
    return result


@pytest.fixture(params=[0, 400], ids=["copied", "linked"])
def folder(request, tmp_path):
    names = ["app/data/deep/kept.txt", "app/.data/kept.txt", "app/zone/code.py", "shared/kept.txt"]
    for name in (*names, *(f"app/.{n}" for n in range(request.param))):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("'real'")
    return tmp_path


@pytest.mark.parametrize("line", CHANGES.values(), ids=CHANGES)
def test_a_change_works_on_the_copy_alone(folder, line):
    assert (result := try_out(folder, line)).failure == "no_team", result.error


def test_a_change_by_the_real_path_is_refused(folder):
    error = try_out(folder, f"Path({str(folder / 'app/data/deep/kept.txt')!r}).write_text('')").error
    assert error.startswith("app.py:3") and "no try change your files" in error
