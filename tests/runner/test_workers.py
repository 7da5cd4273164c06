"""A worker serves many tries, and each of them starts as in a new process."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from apps import desk_source
from observers import Printed
from rolecall._internal.runner import platform
from rolecall._internal.runner.job import App, Job
from rolecall._internal.runner.result import Libraries
from rolecall._internal.runner.worker import libraries, shortcuts
from rolecall._internal.runner.workers import Workers
from rolecall._internal.runtime import own_code
from support import ROOT, installed

IMPORTS = "import asyncio, atexit, logging, os, sqlite3, sys, threading, time\nprint(os.getpid())\n"
SPAWN = pytest.param("spawn", marks=pytest.mark.slow)
both_ways = pytest.mark.parametrize("method", ["fork", SPAWN], indirect=True)


def soon():
    return time.time() + 120


@pytest.fixture
def method(request, monkeypatch):
    method = getattr(request, "param", "fork" if platform.may_fork() else "spawn")
    if method == "spawn":
        monkeypatch.setenv("ROLECALL_START_METHOD", "spawn")
        monkeypatch.setattr(os, "fork", None, raising=False)
    elif not platform.may_fork():
        pytest.skip("forks")
    return method


@pytest.fixture
def app(shell, method, monkeypatch):
    """Makes a job of some code. The first line that it prints is its process's id."""
    monkeypatch.setenv("HOME", str(shell.folder))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT / "tests"), str(shell.folder / "site-packages")]))

    def job(code="", name="app.py", timeout=60):
        shell.write(name, IMPORTS + textwrap.dedent(code))
        return Job(App(name, folder=str(shell.folder)), observer=Printed(), timeout=timeout)

    return job


@pytest.fixture
def workers(app):
    with Workers(1) as started:
        yield started


def twice(workers, job):
    return workers.submit(job, soon()).result(), workers.again(job, soon())


def same_twice(workers, job):
    """What it printed after the id, which like the rest must be the same both times."""
    earlier, later = twice(workers, job)
    assert earlier.failure in (None, "no_team"), earlier.error
    assert (later.report, later.error) == (earlier.report, earlier.error)
    return later.report[1:]


@both_ways
def test_a_try_finds_nothing_of_the_one_before(workers, app, shell):
    shell.write("parts/state.py", "seen = []")
    code = """
        from parts import state
        log = logging.getLogger("desk")
        print(state.seen, os.environ.get("MODE"), sys.argv, len(sys.path), os.getcwd(), os.path.exists("made"))
        print(log.handlers, log.isEnabledFor(logging.DEBUG), sys.modules["sqlite3"].__name__, "late" in globals())
        if sys.version_info < (3, 14):  # from which it makes no loop
            asyncio.get_event_loop().run_until_complete(asyncio.sleep(0))
        asyncio.run(asyncio.sleep(0))
        state.seen.append(1), sys.argv.append("x"), sys.path.append("x"), os.mkdir("made"), os.chdir("made")
        log.addHandler(logging.StreamHandler()), logging.root.setLevel(logging.DEBUG)
        os.environ["MODE"], sys.modules["sqlite3"], late = "set", os, True
    """
    first, second = same_twice(workers, app(code))
    assert first.startswith("[] None ['app.py']") and first.endswith(f"{shell.folder} False")
    assert second == "[] False sqlite3 False"


@pytest.mark.slow
def test_a_try_waits_for_its_threads_and_runs_only_its_own_exit_hooks(workers, app):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        def late(seconds, text):
            time.sleep(seconds), print(text)
        atexit.register(print, "exit")
        exec(compile("atexit.register(print, 'library')", os.__file__, "exec"))
        (first := threading.Thread(target=late, args=(0.02, "thread"))).start()
        ThreadPoolExecutor().submit(lambda: (first.join(), late(0.02, "job")))
    """
    assert same_twice(workers, app(code)) == ["thread", "job", "exit"]


@pytest.mark.slow
def test_the_apps_objects_are_freed(workers, app):
    code = """
        import gc, typing
        print(sum(type(each).__name__ == "Kept" for each in gc.get_objects()))
        class Kept: pass
        kept = Kept()
        kept.cycle, hint = kept, typing.Optional[Kept]
        def work(): pass
        Kept.work = work
    """
    job = app(code)
    assert [workers.submit(job, soon()).result().report[1:] for _ in range(4)][-1] == ["0"]


def test_what_a_try_leaves_open_cannot_reach_the_real_files(workers, app, shell):
    shell.write("notes.txt", "real"), shell.write("desk.db", b"")
    code = """
        if not hasattr(os, "left"):
            os.left = open("notes.txt", "a"), sqlite3.connect("desk.db", isolation_level=None), open
        else:
            file, database, opener = os.left
            file.write("!"), file.flush()
            for change in (lambda: database.execute("create table t(a)"), lambda: opener(file.name, "w").write("!")):
                try:
                    change()
                except (OSError, sqlite3.Error):
                    pass
            print(open("notes.txt").read(), os.path.getsize("desk.db"))
    """
    assert twice(workers, app(code))[1].report[1:] == ["real 0"]
    assert [(shell.folder / name).read_text() for name in ("notes.txt", "desk.db")] == ["real", ""]


@pytest.mark.parametrize("method", [SPAWN], indirect=True)  # SQLite reads TMPDIR once, and pytest may have loaded it
def test_each_try_has_the_same_temporary_folder_and_finds_it_empty(workers, app):
    code = """
        import tempfile
        print(os.environ["TMPDIR"], os.listdir(tempfile.gettempdir()))
        tempfile.mkstemp()
        sqlite3.connect("").executescript("pragma cache_size = 1; create table t as select zeroblob(1e6)")
    """
    assert same_twice(workers, app(code))[0].endswith(" []")


def test_a_module_that_the_app_has_taken_out_is_still_isolated(workers, app, shell):
    code = "sqlite3.connect('desk.db').execute('create table t(a)'); sys.modules.pop('sqlite3'); print('made')"
    assert same_twice(workers, app(code)) == ["made"] and not (shell.folder / "desk.db").exists()


@pytest.mark.slow
def test_a_worker_is_replaced_if_a_module_of_the_apps_own_has_our_hooks(workers, app, shell):
    shell.write("cx_Oracle.py", "def connect(name): print('connected')")
    earlier, later = twice(workers, app("import cx_Oracle; cx_Oracle.connect('localhost:9')"))
    assert list(later.refusals.services) == ["localhost:9"] and earlier.report != later.report


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
@pytest.mark.slow
def test_a_process_that_a_try_starts_ends_with_it(workers, app):
    job = app("if (child := os.fork()) == 0:\n    os.setsid(), time.sleep(60)\nprint(child)")
    earlier, later = twice(workers, job)
    assert earlier.report[0] == later.report[0] and not psutil.pid_exists(int(earlier.report[1]))


@pytest.mark.slow
def test_a_worker_is_replaced_if_a_thread_of_the_app_goes_on(workers, app):
    earlier, later = twice(workers, app("threading.Thread(target=time.sleep, args=[60], daemon=True).start()"))
    assert earlier.report != later.report and earlier.failure == later.failure == "no_team"


@pytest.mark.parametrize("then", ["raise ValueError", "time.sleep(60)", "while True: pass", "asyncio.run(asyncio.Event().wait())"])  # fmt: skip
def test_a_stop_fixes_the_result_and_the_worker_goes_on(workers, app, then):
    earlier, later = twice(workers, app(f"stop('enough'), print('late'), stop('again')\n{then}"))
    assert (earlier.error, earlier.failure, len(earlier.report)) == ("enough", "timeout", 1)
    assert later.report == earlier.report


@pytest.mark.slow
def test_an_app_that_will_not_stop_loses_its_worker(workers, app):
    job = app("import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); stop('enough'); time.sleep(60)")
    earlier, later = twice(workers, job)
    assert earlier.error == later.error == "enough" and earlier.report != later.report


def test_a_try_is_bound_by_its_timeout_and_by_the_deadline(workers, app):
    job = app("time.sleep(60)", timeout=0.05)
    result = workers.submit(job, soon()).result()
    assert (result.failure, len(result.report)) == ("timeout", 1)
    assert workers.submit(job, time.time()).result().error == "timed out before it started"


@pytest.mark.slow
def test_an_app_that_holds_the_interpreter_is_killed(workers, app):
    result = workers.submit(app("import re; re.match('(a*)*b', 'a' * 99)", timeout=0.3), soon()).result()
    assert (result.failure, result.report) == ("timeout", None)


@both_ways
@pytest.mark.slow
def test_a_try_whose_process_dies_gives_an_error_and_the_next_runs(workers, app):
    dead, next_one = [workers.submit(job, soon()) for job in (app("os._exit(3)", "dies.py"), app())]
    assert (dead.result().error, dead.result().report) == ("dies.py: the app crashed: its process left with status 3", None)  # fmt: skip
    assert next_one.result().report


@both_ways
@pytest.mark.slow
def test_a_fresh_try_runs_where_no_ordinary_one_has(workers, app, method):
    job = app()
    ids = [workers.submit(job, soon(), fresh).result().report[0] for fresh in (False, False, True, True)]
    assert ids[0] == ids[1] not in ids[2:] and (ids[2] == ids[3]) == (method == "spawn")
    workers.is_reusing = False
    assert len({*ids, *(workers.submit(job, soon()).result().report[0] for _ in range(2))}) == len(set(ids)) + 2


@both_ways
@pytest.mark.slow
def test_a_plan_runs_again_in_the_worker_of_its_first_try(workers, app):
    job = app(
        "import rolecall; print(hasattr(os, 'carried')); os.carried = True\nwith rolecall.capture() as it: it.step('a')"
    )
    assert [each.report[1] for each in (workers.first(job, soon()), workers.again(job, soon()))] == ["False", "True"]


def test_an_unknown_start_method_is_refused(shell):
    shell.env["ROLECALL_START_METHOD"] = "thread"
    shell.app("").refused("ROLECALL_START_METHOD is thread", "spawn")


def test_nothing_outlives_the_block(app):
    with Workers(2) as workers:
        pid = int(workers.first(app(), soon()).report[0])
        family = {each.pid for each in psutil.Process().children(recursive=True) if "-I" not in each.cmdline()}
        waiting = [workers.submit(app("time.sleep(60)"), soon()) for _ in range(3)]
    assert [each.done() for each in waiting] == [True] * 3 and not psutil.pid_exists(pid)
    assert family - {each.pid for each in psutil.Process().children(recursive=True)}


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGKILL")
@pytest.mark.slow
@both_ways
def test_nothing_outlives_a_killed_parent(app, shell, method):
    app("time.sleep(60)")
    code = """
import time
from rolecall._internal.runner.job import App, Job
from rolecall._internal.runner.workers import Workers
with Workers(1) as workers:
    workers.submit(Job(App("app.py"), timeout=0.01), time.time() + 60).result()
    workers.submit(Job(App("app.py")), time.time() + 60), print(flush=True), time.sleep(60)
"""
    options = {"cwd": shell.folder, "env": os.environ | {"ROLECALL_START_METHOD": method}, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **options) as parent:
        parent.stdout.readline()
        family = psutil.Process(parent.pid).children(recursive=True)
        parent.send_signal(signal.SIGKILL)
    for _ in range(400):
        if not (alive := [each for each in family if _is_alive(each)]):
            break
        time.sleep(0.05)
    assert len(family) > 1 and not alive


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def library(shell, monkeypatch):
    """Installs a module."""

    def install(name, code):
        shell.write(f"site-packages/{name}.py", code)
        monkeypatch.syspath_prepend(shell.folder / "site-packages")
        forget()

    def forget():
        own_code.library_folders.cache_clear(), own_code.is_own.cache_clear()

    yield install
    monkeypatch.undo()
    forget()


@pytest.mark.slow
def test_the_libraries_are_loaded_ahead_and_what_they_change_stays(app, library, shell):
    library("early", "import os; loaded_in = os.getpid(); os.mkdir('cache')")
    library("lazy", "import os; loaded_in = os.getpid()")
    job = app("import early\nprint(early.loaded_in, __import__('lazy').loaded_in, os.path.isdir('cache'))")
    with Workers(1) as workers:
        first, later = workers.first(job, soon()).report, workers.submit(job, soon(), fresh=True).result().report
    template = first[1].split()[0]
    assert first[1] == f"{template} {first[0]} True" and later[1] == f"{template} {template} True"
    assert template not in (first[0], later[0]) and not (shell.folder / "cache").exists()


def test_a_library_that_is_loaded_ahead_does_not_put_the_current_folder_before_the_apps(app, library, shell):
    library("eager", "import os, sys; sys.path.insert(0, os.getcwd())")
    shell.write("project/pyproject.toml", '[project.scripts]\nrun = "project.main:run"')
    shell.write("project/__init__.py", ""), shell.write("project/src/project/__init__.py", "")
    shell.write("project/src/project/main.py", "import eager\ndef run(): print('found')")
    with Workers(1) as workers:
        result = workers.first(Job(App("project", folder=str(shell.folder)), observer=Printed()), soon())
    assert result.report == ["found"], result.error


@both_ways
@pytest.mark.parametrize("code, error", [("raise KeyError('KEY')", "KeyError"), ("import os; os._exit(4)", "status 4")])
@pytest.mark.slow
def test_a_library_that_fails_to_load_is_the_apps_crash(app, library, code, error):
    library("broken", code)
    with Workers(1) as workers:
        result = workers.first(app("import broken"), soon())
    assert result.failure == "crash" and error in result.error


def test_the_libraries_of_an_app_are_found_through_its_own_files(shell):
    shell.write("app.py", "import json, yaml, missing\nfrom desk import roles\ndef later(): import psutil")
    shell.write("desk/roles.py", "from . import tools\ntry:\n    from click import echo\nexcept ImportError: pass")
    shell.write("desk/tools.py", "import wrapt, rich"), shell.write("rich.py", "")
    assert libraries.imported_by(App("app.py", folder=str(shell.folder))) == Libraries(("yaml", "click.echo", "wrapt"))


CARRY_OVERS = {
    "langchain_core": """
        from langchain_core import caches, globals
        print(globals.get_llm_cache() is None)
        globals.set_llm_cache(caches.InMemoryCache())
    """,
    "streamlit": """
        import streamlit
        @streamlit.cache_resource
        def stored(): return []
        print(not stored())
        stored().append(1)
    """,
    "sqlmodel": """
        from sqlmodel import Field, SQLModel
        class Note(SQLModel, table=True):
            id: int = Field(primary_key=True)
        print(list(SQLModel.metadata.tables) == ["note"])
    """,
    "chromadb": """
        import chromadb
        print(all(each.create_collection("notes") for each in (chromadb.Client(), chromadb.PersistentClient("db"))))
    """,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CARRY_OVERS)
def test_a_well_known_library_carries_nothing_over(workers, app, name):
    if not find_spec(name):
        pytest.skip(f"needs {name}")
    assert same_twice(workers, app(CARRY_OVERS[name])) == ["True"]


@pytest.mark.slow
@pytest.mark.needs("crewai")
def test_crewai_carries_no_hook_listener_or_tool_over(workers, app):
    code = """
        import gc
        from crewai import Agent, Crew, Task
        from crewai.events import CrewKickoffCompletedEvent, crewai_event_bus
        from crewai.hooks import before_llm_call
        from crewai.tools import BaseTool
        class Lookup(BaseTool):
            name: str = "lookup"
            description: str = "Looks."
            def _run(self): pass
        before_llm_call(lambda context: print("hook"))
        crewai_event_bus.on(CrewKickoffCompletedEvent)(lambda source, event: print("listener"))
        agent = Agent(role="Clerk", goal="Help.", backstory="Brief.", llm="gpt-4.1-mini", tools=[Lookup()])
        Crew(agents=[agent], tasks=[Task(description="Go.", expected_output="A line.", agent=agent)]).kickoff()
        print(sum(each.__name__ == "Lookup" for each in BaseTool.__subclasses__()) < 4)
    """
    if not installed("crewai>=1.5"):
        pytest.skip("needs CrewAI's hooks")
    job = app(code)
    reports = [workers.submit(job, soon()).result().report for _ in range(6)]
    assert reports[-1][0] == reports[0][0] and sorted(reports[-1][1:]) == ["True", "hook", "listener"]


@pytest.mark.slow
def test_a_team_that_is_stopped_in_a_request_leaves_its_worker_fit(workers, app, framework, tmp_path):
    path = tmp_path / "desk.py"
    path.write_text(desk_source(framework))
    code = f"""
        import runpy
        from rolecall import RolecallError
        from rolecall._internal.runtime.scope import current
        backend, asked = current().backend, []
        take = backend._take_for
        def take_for(request):
            asked.append(request)
            if len(asked) > 1:
                stop("enough")
                raise RolecallError("enough")
            return take(request)
        backend._take_for = take_for
        runpy.run_path({str(path)!r}, run_name="__main__")
    """
    earlier, later = twice(workers, app(code))
    assert earlier.report[0] == later.report[0] and earlier.error == later.error == "enough"
    assert [len(run.events) for run in earlier.runs] == [len(run.events) for run in later.runs] != []
    assert later.runs[-1].stop.reason == "timeout"


@pytest.mark.slow
def test_a_plain_request_is_what_openais_sdk_would_make_of_it():
    openai = pytest.importorskip("openai")
    from openai._utils import transform
    from openai.types.chat.completion_create_params import CompletionCreateParams, CompletionCreateParamsStreaming

    tools = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object", "required": []}}}]
    request = {"messages": [{"role": "user", "content": None}], "tools": tools, "n": 1, "seed": openai.NOT_GIVEN}
    kind = CompletionCreateParamsStreaming
    assert shortcuts._plain_request(request, kind) == transform(request, kind)
    others = [({"messages": iter([])}, kind), ({"stop": [Path()]}, kind), (request, CompletionCreateParams)]
    assert [shortcuts._plain_request(*each) for each in others] == [None] * 3
