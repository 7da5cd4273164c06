"""One start of an app, in its own process: the way in, and the settings that it lacks."""

from pathlib import Path

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runner.entries.entry import Entry
from rolecall._internal.runner.entries.start import start
from rolecall._internal.runner.job import Job
from rolecall._internal.runner.result import Result
from rolecall._internal.runner.variables import Variables
from rolecall._internal.runtime.session import Session


class AppStart:
    def __init__(self, job: Job, session: Session, patches: Patches) -> None:
        """Every change to a library goes into `patches`, since this process may start the app again."""
        self._job, self._app, self._session, self._patches = job, job.app, session, patches
        self._entry = Entry(job.app, session, job.observer, patches)
        self._variables = Variables(_folders(job), job.app.failed_with)

    def run(self) -> None:
        if self._session.backend.sealed:
            self._variables.watch(self._patches)
        try:
            start(self._app.target or "", self._app.is_module, self._entry)
        finally:
            self._entry.close()
        if self._entry.unused and self._entry.has_run_team() and not self._job.observer:
            self._session.warn(f"the app has no place for {' or '.join(self._entry.unused)}, so it was not given")

    def report(self, result: Result) -> None:
        """Adds to the result how the app was started, and whether another start might get further."""
        result.warnings = [*self._variables.warnings, *result.warnings]
        result.taken, result.turns = self._entry.taken, self._entry.turns_given
        is_first = self._session.backend.sealed and self._app.failed_with is None
        result.may_lack_variables = is_first and self._variables.may_explain(result.error or "")


def _folders(job: Job) -> list[Path]:
    """Where the app's own settings may be."""
    app = Path("." if job.app.is_module else job.app.target or ".").absolute()
    return [app if app.is_dir() else app.parent, Path.cwd(), *app.parents[:2]]
