"""One start of an app, in its own process: the way in, and what the app lacks."""

from pathlib import Path

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runner.entries.entry import Entry
from rolecall._internal.runner.entries.imports import folder_with_missing_file
from rolecall._internal.runner.entries.last_line import LastLine
from rolecall._internal.runner.entries.start import start
from rolecall._internal.runner.job import Job
from rolecall._internal.runner.remote_mcp import RemoteMcp
from rolecall._internal.runner.result import Result
from rolecall._internal.runner.settings import watch_settings
from rolecall._internal.runner.variables import Variables
from rolecall._internal.runtime.session import Session


class AppStart:
    def __init__(self, job: Job, session: Session, patches: Patches) -> None:
        """Every change to a library goes into `patches`, since this process may start the app again."""
        self._job, self._session, self._patches = job, session, patches
        self._entry = Entry(job, session, patches)
        self._variables = Variables(_folders(job), job.app.failures, lambda: self._entry.scratch)
        self._mcp = RemoteMcp(job, session.warn)
        self._last_line = ""  # of an app that has exited with a status

    def run(self) -> None:
        job, entry = self._job, self._entry
        if entry.is_offline:
            self._variables.watch(self._patches)
            watch_settings(self._variables, self._patches)
        if entry.is_offline or job.access.isolate:
            self._mcp.watch(self._patches)
        last_line = LastLine()
        last_line.watch(self._patches)
        try:
            start(job.app.target or "", job.app.is_module, entry)
        except SystemExit as ended:
            self._last_line = last_line.text if isinstance(ended.code, int) and ended.code else ""
            raise
        finally:
            entry.close()
        if entry.unused and entry.has_run_team() and not job.observer:
            self._session.warn(f"the app has no place for {' or '.join(entry.unused)}, so it was not given")

    def report(self, result: Result) -> None:
        """Adds to the result how the app was started, and whether another start might get further."""
        if self._last_line and result.failure == "crash" and not result.runs:
            result.error = f'{result.error} after it said "{self._last_line}"'
        entry, error = self._entry, result.error or ""
        result.warnings = [*self._variables.warnings, *result.warnings]
        result.taken, result.turns, result.tried = entry.taken, entry.turns_given, entry.tried
        result.lacks_remote_tools = self._mcp.has_stood_in
        if result.error and entry.is_offline:
            result.may_start_better = (
                self._variables.may_explain(error, bool(result.runs))
                or self._mcp.may_explain
                or (entry.has_more_to_give and not result.runs)
                or (error not in entry.failures and folder_with_missing_file(entry.roots, [error]) is not None)
            )


def _folders(job: Job) -> list[Path]:
    """Where the app's own settings may be."""
    app = Path("." if job.app.is_module else job.app.target or ".").absolute()
    inner = [app / "backend"] if app.is_dir() else []
    return [app if app.is_dir() else app.parent, *inner, Path.cwd(), *app.parents[:2]]
