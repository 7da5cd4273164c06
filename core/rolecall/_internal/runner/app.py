"""Runs the app, inside the process that was started for it."""

import mmap
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Literal

from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.errors import RolecallError, ScriptRanDry, describe, is_clean_exit
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.isolation.refusals import Refusals
from rolecall._internal.runner import isolated, platform, reference
from rolecall._internal.runner.app_start import AppStart
from rolecall._internal.runner.causes import explain_crash, why_no_team
from rolecall._internal.runner.job import Job, Storage
from rolecall._internal.runner.result import INTERRUPTED, Crash, Result
from rolecall._internal.runtime.capture import capturing, choose_backend, close
from rolecall._internal.runtime.own_code import needs_service, site_of
from rolecall._internal.runtime.scope import everywhere
from rolecall._internal.runtime.session import Session
from rolecall._internal.runtime.spans import stop_for
from rolecall._internal.runtime.team_map import TeamMap
from rolecall._internal.runtime.typed_input import KeptAsking
from rolecall._internal.waiting import Waiting
from rolecall.run import Run, Stop, _AnyEvent
from rolecall.verdict import Blocked, Finding


class AppRun:
    """One run of a job's app in this process. Its capture is open until `patches` are undone."""

    def __init__(
        self,
        job: Job,
        refusals: Refusals,
        patches: Patches,
        listener: Callable[[Run, _AnyEvent | None], None] | None = None,
    ) -> None:
        self._job, self._refusals, self._listener = job, refusals, listener
        self._folder, self._pid = os.getcwd(), os.getpid()
        self._has_run_in_fork = mmap.mmap(-1, 1)  # shared with any process that the app forks
        self._crashes: list[BaseException] = []
        self._teams: dict[tuple[str, ...], TeamMap] = {}
        self.session = _session(job)
        self.session.listener = self._changed
        if job.reporting.wants_maps:
            self.session.map_listener = lambda team: self._teams.update({team.map.key: team.map})
        patches.enter_context(suppress(RolecallError))  # what the capture raises as it is left is in the result
        self._recorder = patches.enter_context(capturing(self.session, outer=None))
        everywhere.append(self._recorder._scope)
        patches.callback(everywhere.remove, self._recorder._scope)
        self._start = AppStart(job, self.session, patches)

    def run(self, wind_down: Callable[[bool], None]) -> None:
        """`wind_down` runs the exit hooks, and is told whether to wait for the app's threads first."""
        job, crashes = self._job, self._crashes
        threading.excepthook = lambda thread: crashes.extend(filter(None, [thread.exc_value]))
        try:
            if job.app.target is None and job.checking.contract:
                reference.play(self._recorder._scope, job.checking.contract)
            else:
                self._start.run()
        except BaseException as error:
            if not is_clean_exit(error):
                crashes.insert(0, error)
        # A tool that is still running must get its result into the journal.
        wind_down(not crashes or self.session.checkpoint is not None)

    def finish(self) -> Result:
        crash = next((each for each in self._crashes if not is_clean_exit(each)), None)
        crash = crash.__cause__ if isinstance(crash, KeptAsking) else crash
        self.session.end_replay(has_crashed=crash is not None)
        close(self._recorder, stop_for(crash) if crash else None)
        self.session.close_thread()
        result = self._result_after(crash)
        if self._has_run_in_fork[0]:
            result.error = (
                f"{self._job.app.target} ran a team in a child process, which cannot be recorded; use threads"
            )
        return result

    def cut(self, why: str) -> Result:
        """The result as it is now, as timed out for that reason. Call it under the session's lock."""
        self.session.close(Stop(reason="timeout", detail=why))
        result = self._result_after(None)
        if not self.session.errors:
            result.error, result.failure = why, "timeout"
        return result

    def interrupt(self, *signal_and_frame: object) -> None:
        """Lets the app run its `finally`, while its teams call nothing more. Further signals must not break in."""
        platform.on_stop_signals(lambda *_: None)
        error = RolecallError(INTERRUPTED.detail)
        self.session.errors.insert(0, error)
        # Not from here: this thread may be half way through recording an event.
        halting = threading.Thread(target=self.session.halt, args=(INTERRUPTED.reason, error), daemon=True)
        halting.start()
        halting.join(0.2)
        raise KeyboardInterrupt

    def _changed(self, run: Run, event: _AnyEvent | None) -> None:
        self._has_run_in_fork[0] |= os.getpid() != self._pid
        if self._listener:
            self._listener(run, event)

    def _result_after(self, crash: BaseException | None) -> Result:
        job = self._job
        result = _result(job, self.session, crash, self._folder)
        result.report, result.maps = job.observer and job.observer.report(), list(self._teams.values())
        self._start.report(result)
        if job.access.isolate:
            isolated.explain(result, self._refusals, job)
        return result


def own_failure(error: BaseException) -> Result:
    """For an error that is not the app's."""
    text = str(error) if isinstance(error, RolecallError) else f"Rolecall itself failed: {describe(error)}"
    return Result(error=text, failure="refused")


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
    if session.errors:
        result.error = str(session.errors[0])
        result.failure = "dry" if isinstance(session.errors[0], ScriptRanDry) else "refused"
    elif isinstance(crash, Blocked) and result.runs and not session.halted:
        findings = crash.verdict.findings if crash.verdict is not None else []
        result.findings = findings or [Finding(code="rule", message=str(crash))]
    elif crash and not session.halted:  # what the app makes of our `Blocked` changes no verdict
        site = site_of(crash)
        result.error = explain_crash(crash, site.shown(folder) if site else job.app.name)
        result.failure = "refused" if isinstance(crash, RolecallError) else "crash"
        result.crash = Crash(type(crash).__name__, describe(crash), site, _what_is_missing(crash))
    elif not result.runs:
        result.error, result.failure = f"{job.app.target} ran no team{why_no_team(job)}", "no_team"
    else:
        session.commit()
    result.warnings = session.warnings
    return result


def _what_is_missing(crash: BaseException) -> Literal["package", "service"] | None:
    if isinstance(crash, ModuleNotFoundError):
        return "package"
    return "service" if needs_service(crash) else None
