"""Runs the app, inside the process that was started for it."""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn

from rolecall._internal.backends.script import Script
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.errors import RolecallError, ScriptRanDry, describe
from rolecall._internal.isolation.refusals import Refusals
from rolecall._internal.runner import isolated, platform, reference
from rolecall._internal.runner.entries.entry import Entry
from rolecall._internal.runner.entries.start import start
from rolecall._internal.runner.job import INTERRUPTED, Crash, Job, Result
from rolecall._internal.runner.variables import Variables
from rolecall._internal.runtime.adapters import adapters
from rolecall._internal.runtime.capture import capturing, choose_backend, close
from rolecall._internal.runtime.own_code import loaded_libraries, needs_service, site_of
from rolecall._internal.runtime.scope import everywhere
from rolecall._internal.runtime.session import Session
from rolecall._internal.runtime.spans import stop_for
from rolecall._internal.runtime.team_map import TeamMap
from rolecall._internal.runtime.tool_span import ToolRefused
from rolecall._internal.waiting import Waiting
from rolecall.run import Run, Stop, _AnyEvent
from rolecall.verdict import Blocked, Finding

# The capture is never left: until the process is gone, nothing in it may reach a provider.
_for_good = ExitStack()


def play(job: Job, listener: Callable[[Run, _AnyEvent | None], None], end: Callable[[Result], NoReturn]) -> Result:
    """Runs the job in this process. The job's observer may cut it short, and `end` then gets the result."""
    if job.folder:
        os.chdir(job.folder)
    refusals = isolated.begin(job) if job.isolate else Refusals()
    session = _session(job)
    session.listener = listener
    folder, teams = os.getcwd(), dict[tuple[str, ...], TeamMap]()
    if job.wants_maps:
        session.map_listener = lambda team: teams.update({team.map.key: team.map})
    entry = Entry(job.arguments, job.input, lambda: bool(session.runs), lambda: session.is_busy, session.warn)
    variables = Variables(_folders(job), job.failed_with)

    def result_after(crash: BaseException | None) -> Result:
        for warning in variables.warnings:
            session.warn(warning)
        result = _result(job, session, crash, folder)
        result.taken, result.report = entry.taken, job.observer and job.observer.report()
        result.maps = list(teams.values())
        result.may_lack_variables = (
            session.backend.sealed and job.failed_with is None and variables.may_explain(result.error or "")
        )
        if job.isolate:
            isolated.explain(result, refusals, job)
        return result

    def cut(why: str) -> NoReturn:
        with session.lock:
            session.close(Stop(reason="timeout", detail=why))
            result = result_after(None)
            if not session.errors:
                result.error, result.failure = why, "timeout"
            end(result)

    recorder = _for_good.enter_context(capturing(session, outer=None))
    everywhere.append(recorder._scope)
    crashes: list[BaseException] = []
    threading.excepthook = lambda thread: crashes.extend(filter(None, [thread.exc_value]))
    try:
        platform.on_stop_signals(partial(_interrupt, session))
        if job.observer:
            job.observer.watch(session, cut)
        if session.backend.sealed:
            variables.watch()
        if job.app is None and job.contract:
            reference.play(recorder._scope, job.contract)
        else:
            start(job.app or "", job.is_module, entry)
    except BaseException as error:
        if not (isinstance(error, SystemExit) and error.code in (0, None)):
            crashes.insert(0, error)
    if not crashes or session.checkpoint:  # a tool that is still running must get its result into the journal
        threading._shutdown()  # type: ignore[attr-defined]  # as Python would: wait for the app's threads
    atexit._run_exitfuncs()
    crash = next((each for each in crashes if not isinstance(each, SystemExit) or each.code not in (0, None)), None)
    session.end_replay(has_crashed=crash is not None)
    close(recorder, stop_for(crash) if crash else None)
    return result_after(crash)


def _folders(job: Job) -> list[Path]:
    """Where the app's own settings may be."""
    app = Path("." if job.is_module else job.app or ".").absolute()
    return [app if app.is_dir() else app.parent, Path.cwd(), *app.parents[:2]]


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
    role_names = job.contract._role_names if job.contract else RoleNames({})
    record = job.record and os.path.abspath(job.record)  # the app may change its folder
    backend = choose_backend(
        role_names, job.script, job.replay, job.live, record, job.mask, job.redact, job.replay_tools
    )
    backend = job.observer.backend(job.script, role_names) if job.observer else backend
    if job.silent and isinstance(backend, Script):
        backend.asked = []
    owners = {name: getattr(job, name) for name in ("task_id", "tenant", "actor", "trace_id")}
    session = Session(
        backend,
        role_names,
        job.contract,
        job.whole,
        job.guard,
        job.allow_network,
        owners,
        job.prompts,
        keeps_only_teams=True,
    )
    if job.store:
        _attach_store(session, job)
    return session


def _attach_store(session: Session, job: Job) -> None:
    from rolecall._internal.journal.storage import Journal
    from rolecall._internal.store.leases import Lease

    store = session.use_store(job.store or "", job.redact)
    journal = Journal(Lease(store, job.id or "", job.lease or ""))
    history = journal.history()
    assert history
    session.use_journal(journal, history, job.mask)


def _result(job: Job, session: Session, crash: BaseException | None, folder: str) -> Result:
    result = Result([live.run for live in session.runs])
    result.waiting = [live.run.id for live in session.runs if isinstance(live.halted, Waiting)]
    result.asked = getattr(session.backend, "asked", None) or []
    if job.wants_libraries:
        result.modules, result.models = loaded_libraries()
    if session.errors:
        result.error = str(session.errors[0])
        result.failure = "dry" if isinstance(session.errors[0], ScriptRanDry) else "refused"
    elif isinstance(crash, Blocked) and result.runs and not session.halted:
        result.findings = (crash.verdict is not None and crash.verdict.findings) or [
            Finding(code="rule", message=str(crash))
        ]
    elif crash and not session.halted:  # what the app makes of our `Blocked` changes no verdict
        site = site_of(crash)
        result.error = _explain(crash, site.shown(folder) if site else job.name)
        result.failure = "refused" if isinstance(crash, RolecallError) else "crash"
        is_import = isinstance(crash, ModuleNotFoundError)
        needs: Any = "package" if is_import else "service" if needs_service(crash) else None
        result.crash = Crash(type(crash).__name__, describe(crash), site, needs)
    elif not result.runs:
        result.error, result.failure = f"{job.app} ran no team{_why_no_team(job)}", "no_team"
    else:
        session.commit()
    result.warnings = session.warnings
    return result


def _explain(error: BaseException, place: str) -> str:
    if isinstance(error, ToolRefused):
        return f"{place}: the app crashed, as a tool failed or was refused: {error}"
    if isinstance(error, RolecallError) and not isinstance(error, Blocked):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, SystemExit):
        how = f"with status {error.code}" if isinstance(error.code, int) else f"with: {error.code}"
        return f"{place}: the app exited {how}"
    if isinstance(error, ModuleNotFoundError):
        package = (error.name or "").partition(".")[0]
        for adapter in adapters():
            if package in adapter.modules and find_spec(package) is None:
                extra = adapter.name
                return (
                    f"{place}: {package} is not installed; add Rolecall's {extra} extra: "
                    f'pip install "rolecall[{extra}]", or in a clone, uv run --extra {extra} rolecall ...'
                )
        return f"{place}: the app crashed: {describe(error)}; install what it needs where Rolecall is installed"
    return f"{place}: the app crashed: {describe(error)}"


def _why_no_team(job: Job) -> str:
    if "autogen" in sys.modules and "autogen_agentchat" not in sys.modules:
        return "; it uses AG2 or AutoGen 0.2, whose saved chats Rolecall can check, but which it cannot run"
    if "autogen_core" in sys.modules and "autogen_agentchat" not in sys.modules:
        return "; Rolecall records AutoGen's AgentChat, not agents that are written on autogen_core alone"
    if job.input is None:
        return "; if it only defines one, give it a task with --input, or name what starts it: -m MODULE:FUNCTION"
    return ", and has none at its top level; name what starts one: -m MODULE:FUNCTION, or give its arguments after --"
