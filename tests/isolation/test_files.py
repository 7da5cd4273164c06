"""An isolated app sees its own changes to files, and makes none."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

KEPT = "data/deep/kept.txt"
# Each change, and what the app then finds.
CHANGES = {
    "write": (f"Path('{KEPT}').write_text('new')", f"open('{KEPT}').read()", "new"),
    "append": (f"open('{KEPT}', 'a').write('!')", f"open('{KEPT}').read()", "'real'!"),
    "by the real path": (f"Path('{KEPT}').resolve().write_text('new')", f"open('{KEPT}').read()", "new"),
    "beside __file__": ("Path(__file__).with_name('new.txt').touch()", "sorted(Path().glob('*.txt'))[0]", "new.txt"),
    "in the home": ("(Path.home() / 'kept.txt').write_text('new')", "open('../home/kept.txt').read()", "new"),
    "remove": (f"os.remove('{KEPT}')", "os.listdir('data/deep')", "[]"),
    "rename a folder": ("os.rename('data', 'moved')", "sorted(map(str, Path().rglob('*.txt')))", "['moved/deep/kept.txt']"),
    "remove a tree": ("shutil.rmtree('data')", "os.path.exists('data/deep')", "False"),
    "copy a tree": ("shutil.copytree('data', 'more')", "open('more/deep/kept.txt').read()", "'real'"),
    "in a new folder": ("os.makedirs('a/b'); os.chdir('a/b'); open('c', 'w')", "Path('c').resolve(True).parts[-4:]", "('project', 'a', 'b', 'c')"),
    "through a new link": (f"os.symlink(os.path.abspath('{KEPT}'), 'link'); open('link', 'w').write('new')", f"open('{KEPT}').read()", "new"),
    "a link in its temporary folder": (f"os.symlink(os.path.abspath('{KEPT}'), link := tempfile.mktemp()); open(link, 'w').write('new')", f"open('{KEPT}').read()", "new"),
    "a hard link": (f"os.link('{KEPT}', 'link'); open('link', 'w').write('new')", f"open('{KEPT}').read()", "new"),
    "its mode": (f"os.chmod('{KEPT}', 0o600); os.chmod('data', 0o700)", f"oct(os.stat('{KEPT}').st_mode)", "0o100600"),
    "a temporary file here": ("tempfile.NamedTemporaryFile(dir='data').close(); tempfile.TemporaryFile(dir='data')", "os.listdir('data')", "['deep']"),
    "in one step": (f"file = tempfile.NamedTemporaryFile('w', delete=False); file.write('new'); file.close(); os.replace(file.name, '{KEPT}')", f"open('{KEPT}').read()", "new"),
    "a module": ("Path('zone/made.py').write_text('n = 1'); import zone.made, zone.code", "zone.made.n", "1"),
    "a log": ("import logging; logging.basicConfig(filename='app.log'); logging.error('new')", "open('app.log').read().strip()", "ERROR:root:new"),
    "an archive": ("shutil.unpack_archive(shutil.make_archive('all', 'bztar', 'data'), 'out')", "open('out/deep/kept.txt').read()", "'real'"),
    "a shelf": ("import shelve; shelf = shelve.open('shelf'); shelf['a'] = 1; shelf.close()", "shelve.open('shelf')['a']", "1"),
    "in a fork": (f"import multiprocessing as mp; p = mp.get_context('fork').Process(target=os.remove, args=['{KEPT}']); p.start(); p.join()", f"os.path.exists('{KEPT}')", "False"),
    "in a pool": (f"import multiprocessing as mp; pool = mp.Pool(1); pool.apply(os.remove, ['{KEPT}']); pool.close(); pool.join()", f"os.path.exists('{KEPT}')", "False"),
    "a library's own cache": ("import yaml; (cache := Path(yaml.__file__).with_name('cache')).write_text('new')", "cache.read_text()", "new"),
    "a history": ("import readline; readline.write_history_file('history')", "os.path.exists('history')", "True"),
    "a device": ("open(os.devnull, 'w').write('new')", "open('/dev/stdout', 'a').write('')", "0"),
}  # fmt: skip
if sys.version_info >= (3, 14):
    CHANGES |= {
        "Path.copy": ("Path('data').copy('more', preserve_metadata=True)", "open('more/deep/kept.txt').read()", "'real'"),
        "Path.copy_into": (f"Path('new').write_text('new'); Path('new').copy('{KEPT}'); Path('{KEPT}').copy_into('zone')", "open('zone/kept.txt').read()", "new"),
        "Path.move": ("Path('data').move_into('zone')", "sorted(map(str, Path().rglob('*.txt')))", "['zone/data/deep/kept.txt']"),
        "Path.info": (f"os.mkdir('data/new'); os.remove('{KEPT}')", f"[each.info.is_dir() for each in Path('data').iterdir()], Path('{KEPT}').info.exists()", "[True, True] False"),
    }  # fmt: skip


@pytest.mark.parametrize(("change", "look", "found"), CHANGES.values(), ids=CHANGES)
def test_a_change_lands_in_a_copy(isolated, change, look, found):
    assert isolated.prints(f"{change}\nprint({look})") == [found]


RANDOM_CHANGES = """
import random
names = [os.path.join(*parts) for first in "abc" for parts in ([first], *([first, second] for second in "abc"))]
def tree():
    return sorted((os.path.join(top, name), os.path.islink(path := os.path.join(top, name)), os.path.isfile(path) and open(path).read())
                  for top, folders, files in os.walk(".") for name in folders + files)
def write(mode):
    return lambda path, other: Path(path).open(mode).write(other)
steps = [write("w"), write("a"), write("x"), write("r+"), os.rename, os.replace, os.symlink, shutil.copyfile,
         *(lambda path, other, step=step: step(path) for step in (os.mkdir, os.rmdir, os.remove, shutil.rmtree, os.readlink)),
         lambda path, other: sorted(os.listdir(path)), lambda path, other: os.truncate(path, 1)]
for seed in range(40):
    os.chdir(f"{START}/{seed}")
    chance = random.Random(seed)
    for _ in range(30):
        number, path, other = chance.randrange(len(steps)), chance.choice(names), chance.choice(names)
        try:
            print(seed, number, path, other, steps[number](path, other), tree())
        except OSError as error:
            print(seed, number, path, other, "failed", tree())
"""


def test_any_series_of_changes_goes_as_it_does_on_the_real_files(isolated, tmp_path_factory):
    for seed in range(40):
        (start := isolated.project / f"cases/{seed}/a").mkdir(parents=True)
        (start / "a").write_text("real"), (start / "b").mkdir(), (start.parent / "b").write_text("also real")
        (start.parent / "c").symlink_to("a")
    printed = isolated.prints("START = os.path.abspath('cases')" + RANDOM_CHANGES)
    twin = shutil.copytree(isolated.project, tmp_path_factory.mktemp("twin") / "project", symlinks=True)
    assert printed == isolated.launch(folder=str(twin)).printed and len(printed) == 1200


@pytest.mark.parametrize(
    "change",
    [
        "open('../elsewhere/kept.txt', 'a')",
        "os.remove('../elsewhere/kept.txt')",
        f"os.replace('{KEPT}', '../elsewhere/kept.txt')",
        "os.utime('../elsewhere/kept.txt')",
        "os.fchmod(os.open('../elsewhere/kept.txt', os.O_RDONLY), 0o600)",
        "os.unlink('kept.txt', dir_fd=os.open('../elsewhere', os.O_RDONLY))",
        "io.FileIO('../elsewhere/kept.txt', 'w')",
        "sqlite3.Connection('../elsewhere/kept.txt')",
    ],
)
def test_any_other_change_is_refused_by_name(isolated, change):
    result = isolated(change)
    assert result.error.startswith("app.py:3: the app crashed: PermissionError")
    assert result.error.endswith(f"isolation refused a change to {isolated.elsewhere / 'kept.txt'}")


def test_a_folder_that_is_linked_into_the_project_is_a_part_of_it(isolated):
    (isolated.project / "linked").symlink_to(isolated.elsewhere)
    assert isolated.prints("open('linked/kept.txt', 'a').write('!'); print(open('linked/kept.txt').read())") == [
        "'real'!"
    ]


def test_nothing_is_copied_before_it_changes(isolated):
    (isolated.project / ".env").write_text("TOKEN=1")
    code = """
        open('.env').read(), list(os.walk('.')), os.system('ls'), open('data/new.txt', 'w')
        with os.popen('true'):
            scratch = Path(tempfile.gettempdir()).parent
        from rolecall._internal.isolation.files import hooks
        with hooks.bypassed():
            print([path.name for path in scratch.glob('**/files/**/*') if path.is_file()])
    """
    assert isolated.prints(code) == ["['new.txt']"]


@pytest.fixture(params=["delete", "wal"])
def database(request):
    """Makes one, and keeps it open as a running service would."""
    opened = []

    def make(path):
        opened.append(connection := sqlite3.connect(path, isolation_level=None))
        connection.execute(f"pragma journal_mode = {request.param}")
        connection.execute("create table tickets as select 1")

    yield make
    for connection in opened:
        connection.close()


@pytest.mark.parametrize(
    "name", ["'desk.db'", "'file:desk.db?mode=rw', uri=True", "database=Path('desk.db').resolve()"]
)
def test_a_database_of_the_project_is_changed_in_a_copy(isolated, database, name):
    database(isolated.project / "desk.db")
    code = f"""
        with sqlite3.connect({name}) as db:
            db.execute('insert into tickets values (2)')
        print(sqlite3.connect('desk.db').execute('select * from tickets').fetchall())
    """
    assert isolated.prints(code) == ["[(1,), (2,)]"]


@pytest.mark.parametrize(
    "change",
    [
        "db.execute('delete from tickets')",
        "db.execute('drop table tickets')",
        "sqlite3.connect(':memory:').execute(\"attach '../elsewhere/desk.db' as other\")",
    ],
)
def test_any_other_database_is_only_read(isolated, database, change):
    database(isolated.elsewhere / "desk.db")
    result = isolated(
        f"db = sqlite3.connect('../elsewhere/desk.db'); print(db.execute('select * from tickets').fetchall())\n{change}"
    )
    assert (result.printed, list(result.refusals.files)) == (["[(1,)]"], [str(isolated.elsewhere / "desk.db")])
    with closing(sqlite3.connect(isolated.elsewhere / "desk.db")) as real:
        assert real.execute("select * from tickets").fetchall() == [(1,)]


NATIVE = {
    "duckdb": "duckdb.connect('db/a.duckdb').execute('create table t as select 7').close(); print(duckdb.connect('db/a.duckdb').execute('from t').fetchone()[0])",
    "faiss": "faiss.write_index(faiss.IndexFlatL2(7), 'data/index'); print(faiss.read_index('data/index').d)",
    "lancedb": "lancedb.connect('db/a').create_table('t', [{'n': 7}]); print(lancedb.connect('db/a').open_table('t').to_arrow()['n'][0])",
    "pyarrow.parquet": "pyarrow.parquet.write_table(pyarrow.table({'n': [7]}), 'a.parquet'); print(pyarrow.parquet.read_table('a.parquet')['n'][0])",
    "pandas": "pandas.DataFrame({'n': [7]}).to_parquet('a.parquet'); print(pandas.read_parquet('a.parquet').n[0])",
    "chromadb": "(notes := chromadb.PersistentClient('db/a', chromadb.Settings(anonymized_telemetry=False)).create_collection('notes')).add(['7'], [[1.0]]); print(notes.get()['ids'][0])",
}


@pytest.mark.slow
@pytest.mark.parametrize("library", NATIVE)
def test_a_well_known_native_library_writes_to_copies(isolated, needs_package, library):
    needs_package(library.partition(".")[0])
    assert isolated.prints(f"import {library}\n{NATIVE[library]}") == ["7"]


def test_landlock_refuses_what_other_native_code_writes(isolated, has_landlock):
    target = KEPT if has_landlock else os.devnull
    code = f"import ctypes; print(ctypes.CDLL(None).open(b'{target}', os.O_WRONLY | os.O_TRUNC) >= 0)"
    assert isolated.prints(code) == [str(not has_landlock)]
