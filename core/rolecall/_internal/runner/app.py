"""Runs the app, inside the process that was started for it."""

import atexit
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from typing import Any, NoReturn

from rolecall._internal.backends.script import Script
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.errors import RolecallError, ScriptRanDry, describe
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.isolation.refusals import Refusals
from rolecall._internal.runner import isolated, platform, reference
from rolecall._internal.runner.app_start import AppStart
from rolecall._internal.runner.causes import explain_crash, why_no_team
from rolecall._internal.runner.job import Job, Storage
from rolecall._internal.runner.result import INTERRUPTED, Crash, Result
from rolecall._internal.runtime.capture import capturing, choose_backend, close
from rolecall._internal.runtime.own_code import loaded_libraries, needs_service, site_of
from rolecall._internal.runtime.scope import everywhere
from rolecall._internal.runtime.session import Session
from rolecall._internal.runtime.spans import stop_for
from rolecall._internal.runtime.team_map import TeamMap
from rolecall._internal.waiting import Waiting
from rolecall.run import Run, Stop, _AnyEvent
from rolecall.verdict import Blocked, Finding

# The capture is never left: until the process is gone, nothing in it may reach a provider.
_for_good = ExitStack()


def play(job: Job, listener: Callable[[Run, _AnyEvent | None], None], end: Callable[[Result], NoReturn]) -> Result:
    """Runs the job in this process. The job's observer may cut it short, and `end` then gets the result."""
    if job.app.folder:
        os.chdir(job.app.folder)
    refusals = isolated.begin(job) if job.access.isolate else Refusals()
    session = _session(job)
    session.listener = listener
    folder, teams = os.getcwd(), dict[tuple[str, ...], TeamMap]()
    if job.reporting.wants_maps:
        session.map_listener = lambda team: teams.update({team.map.key: team.map})
    start = AppStart(job, session, _for_good.enter_context(Patches()))

    def result_after(crash: BaseException | None) -> Result:
        result = _result(job, session, crash, folder)
        result.report, result.maps = job.observer and job.observer.report(), list(teams.values())
        start.report(result)
        if job.access.isolate:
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
        if job.app.target is None and job.checking.contract:
            reference.play(recorder._scope, job.checking.contract)
        else:
            start.run()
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
    role_names = job.checking.contract._role_names if job.checking.contract else RoleNames({})
    record = job.replies.record and os.path.abspath(job.replies.record)  # the app may change its folder
    backend = choose_backend(
        role_names,
        job.replies.script,
        job.replies.replay,
        job.replies.live,
        record,
        job.replies.mask,
        job.checking.redact,
        job.replies.replay_tools,
    )
    backend = job.observer.backend(job.replies.script, role_names) if job.observer else backend
    if job.observer and isinstance(backend, Script):
        backend.asked = []
    session = Session(
        backend,
        role_names,
        job.checking.contract,
        job.checking.whole,
        job.checking.guard,
        job.access.allow_network,
        asdict(job.owners),
        job.checking.prompts,
        keeps_only_teams=True,
    )
    if job.storage:
        _attach_store(session, job.storage, job)
    return session


def _attach_store(session: Session, storage: Storage, job: Job) -> None:
    from rolecall._internal.journal.storage import Journal
    from rolecall._internal.store.leases import Lease

    store = session.use_store(storage.store, job.checking.redact)
    journal = Journal(Lease(store, storage.journal, storage.lease))
    history = journal.history()
    assert history
    session.use_journal(journal, history, job.replies.mask)


def _result(job: Job, session: Session, crash: BaseException | None, folder: str) -> Result:
    result = Result([live.run for live in session.runs])
    result.waiting = [live.run.id for live in session.runs if isinstance(live.halted, Waiting)]
    result.asked = getattr(session.backend, "asked", None) or []
    if job.reporting.wants_libraries:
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
        result.error = explain_crash(crash, site.shown(folder) if site else job.app.name)
        result.failure = "refused" if isinstance(crash, RolecallError) else "crash"
        is_import = isinstance(crash, ModuleNotFoundError)
        needs: Any = "package" if is_import else "service" if needs_service(crash) else None
        result.crash = Crash(type(crash).__name__, describe(crash), site, needs)
    elif not result.runs:
        result.error, result.failure = f"{job.app.target} ran no team{why_no_team(job)}", "no_team"
    else:
        session.commit()
    result.warnings = session.warnings
    return result
