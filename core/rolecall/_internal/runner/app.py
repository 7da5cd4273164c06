"""Runs the app, inside the process that was started for it."""

import asyncio
import atexit
import inspect
import os
import runpy
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from rolecall._internal.backends.script import Script
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.errors import RolecallError, describe
from rolecall._internal.names import nearest
from rolecall._internal.runner import platform, reference
from rolecall._internal.runner.job import INTERRUPTED, Job, Result
from rolecall._internal.runtime.adapters import adapters
from rolecall._internal.runtime.capture import choose_backend, close, recording
from rolecall._internal.runtime.scope import everywhere
from rolecall._internal.runtime.session import Session
from rolecall._internal.runtime.spans import stop_for
from rolecall._internal.waiting import Waiting
from rolecall.run import Run, _AnyEvent
from rolecall.verdict import Blocked, Finding

# The capture is never left: until the process is gone, nothing in it may reach a provider.
_for_good = ExitStack()


def play(job: Job, listener: Callable[[Run, _AnyEvent | None], None]) -> Result:
    session = _session(job)
    session.listener = listener
    recorder = _for_good.enter_context(recording(session, outer=None))
    everywhere.append(recorder._scope)
    crashes: list[BaseException] = []
    threading.excepthook = lambda thread: crashes.extend(filter(None, [thread.exc_value]))
    try:
        platform.on_stop_signals(partial(_interrupt, session))
        if job.app is None and job.contract:
            reference.play(recorder._scope, job.contract)
        else:
            _start(job)
    except BaseException as error:
        if not (isinstance(error, SystemExit) and error.code in (0, None)):
            crashes.insert(0, error)
    if not crashes or session.checkpoint:  # a tool that is still running must get its result into the journal
        threading._shutdown()  # type: ignore[attr-defined]  # as Python would: wait for the app's threads
    atexit._run_exitfuncs()
    crash = next((each for each in crashes if not isinstance(each, SystemExit) or each.code not in (0, None)), None)
    if (checkpoint := session.checkpoint) and session.writer and session.writer.held:
        session.writer.held = bool(session.errors or not session.halted)  # a wait or a block is news
        if not (session.errors or session.halted or crash):
            session.errors.append(checkpoint.divergence(None))
    close(recorder, stop_for(crash) if crash else None)
    return _result(job, session, crash)


def _interrupt(session: Session, *signal_and_frame: object) -> None:
    """Lets the app run its `finally`, while its teams call nothing more. Further signals must not break into that."""
    platform.on_stop_signals(lambda *_: None)
    error = RolecallError(INTERRUPTED.detail)
    session.errors.insert(0, error)
    # Not from here: this thread may be half way through recording an event.
    halting = threading.Thread(target=session.halt, args=(INTERRUPTED.reason, error), daemon=True)
    halting.start()
    halting.join(0.2)
    raise KeyboardInterrupt


def _session(job: Job) -> Session:
    if job.folder:
        os.chdir(job.folder)
    role_names = job.contract._role_names if job.contract else RoleNames({})
    record = job.record and os.path.abspath(job.record)  # the app may change its folder
    backend = choose_backend(
        role_names, job.improviser or job.script, job.replay, job.live, record, job.mask, job.redact, job.replay_tools
    )
    if job.silent and isinstance(backend, Script):
        backend.asked = []
    if job.data_home:
        os.environ["XDG_DATA_HOME"] = job.data_home
    owners = {name: getattr(job, name) for name in ("task_id", "tenant", "actor", "trace_id")}
    session = Session(
        backend, role_names, job.contract, job.whole, job.guard, job.allow_network, owners, keeps_only_teams=True
    )
    if job.store:
        _attach_store(session, job)
    return session


def _attach_store(session: Session, job: Job) -> None:
    from rolecall._internal.journal.checkpoint import Checkpoint
    from rolecall._internal.journal.storage import Journal
    from rolecall._internal.store.writer import RunWriter

    writer = session.writer = RunWriter(job.store or "", job.redact, job.id)
    journal = Journal(writer.store, job.id or "")
    history = journal.history()
    assert history
    session.checkpoint = Checkpoint(journal, history, job.mask, lambda: setattr(writer, "held", False))
    writer.held = session.checkpoint.replaying


def _result(job: Job, session: Session, crash: BaseException | None) -> Result:
    result = Result([live.run for live in session.runs])
    result.waiting = [live.run.id for live in session.runs if isinstance(live.halted, Waiting)]
    result.asked = getattr(session.backend, "asked", None) or []
    files = [(name, getattr(module, "__dict__", {}).get("__file__")) for name, module in list(sys.modules.items())]
    installed = (*_libraries(), *_ours())
    result.modules = [
        name for name, file in files if isinstance(file, str) and file.startswith(installed) and "__main__" not in name
    ]
    if session.errors:
        result.error = str(session.errors[0])
    elif isinstance(crash, Blocked) and result.runs and not session.halted:
        result.findings = (crash.verdict is not None and crash.verdict.findings) or [
            Finding(code="rule", message=str(crash))
        ]
    elif crash and not session.halted:  # what the app makes of our `Blocked` changes no verdict
        result.error = _explain(crash, job)
    elif not result.runs:
        result.error = f"{job.app} ran no team{_why_no_team()}"
    else:
        session.commit()
    result.warnings = session.warnings
    return result


def _start(job: Job) -> None:
    assert job.app
    sys.argv = [job.app, *job.arguments]
    if not job.is_module:
        sys.path.insert(0, str(Path(job.app).resolve().parent))
        # Not `runpy.run_path`, which takes `__main__` away again before the app's threads and exit hooks are done.
        main = sys.modules["__main__"] = ModuleType("__main__")
        main.__file__ = os.path.abspath(job.app)
        exec(compile(Path(job.app).read_bytes(), main.__file__, "exec", dont_inherit=True), vars(main))
        return
    sys.path.insert(0, os.getcwd())
    sys.path.append(os.path.abspath("src"))  # where `crewai create` puts a project
    name, _, function = job.app.partition(":")
    try:
        missing = find_spec(name) is None
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        missing = True
    if missing:
        raise RolecallError(f"no module named {name}, here or installed")
    if not function:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
        return
    module = import_module(name)
    if not callable(getattr(module, function, None)):
        known = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        raise RolecallError(f"{name} has no function {function}; {nearest(function, known)}")
    if inspect.iscoroutine(result := getattr(module, function)()):
        asyncio.run(result)


def _explain(error: BaseException, job: Job) -> str:
    if isinstance(error, RolecallError) and not isinstance(error, Blocked):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, SystemExit):
        how = f"with status {error.code}" if isinstance(error.code, int) else f"with: {error.code}"
        return f"{_place(error, job)}: the app exited {how}"
    if isinstance(error, ModuleNotFoundError):
        package = (error.name or "").partition(".")[0]
        for adapter in adapters():
            if package in adapter.modules and find_spec(package) is None:
                extra = adapter.name
                return (
                    f"{_place(error, job)}: {package} is not installed; add Rolecall's {extra} extra: "
                    f'pip install "rolecall[{extra}]", or in a clone, uv run --extra {extra} rolecall ...'
                )
    return f"{_place(error, job)}: the app crashed: {describe(error)}"


def _place(error: BaseException, job: Job) -> str:
    """The innermost line of the app's own code."""
    if isinstance(error, SyntaxError) and error.filename and os.path.exists(error.filename):
        return f"{_short(error.filename)}:{error.lineno}"
    foreign = ("<", *_libraries(), *_ours())
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(foreign)]
    return f"{_short(own[-1].filename)}:{own[-1].lineno}" if own else job.name


def _libraries() -> list[str]:
    return [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]


def _ours() -> list[str]:
    """Rolecall's own folders, which in a clone are not among the libraries."""
    names = ["rolecall", *(adapter.package for adapter in adapters())]
    return [os.path.dirname(sys.modules[name].__file__ or "") for name in names if name in sys.modules]


def _short(path: str) -> str:
    return str(Path(path).relative_to(Path.cwd())) if Path(path).is_relative_to(Path.cwd()) else path


def _why_no_team() -> str:
    if "autogen" in sys.modules and "autogen_agentchat" not in sys.modules:
        return "; it uses AG2 or AutoGen 0.2, whose saved chats Rolecall can check, but which it cannot run"
    if "autogen_core" in sys.modules and "autogen_agentchat" not in sys.modules:
        return "; Rolecall records AutoGen's AgentChat, not agents that are written on autogen_core alone"
    return "; if it only defines one, name the function that starts it: -m MODULE:FUNCTION"
