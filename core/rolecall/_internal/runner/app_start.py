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
        self._app, self._session, self._patches = job.app, session, patches
        given = next(iter(job.app.inputs), None)
        self._entry = Entry(job.app.arguments, given, lambda: bool(session.runs), lambda: session.is_busy, session.warn)
        self._variables = Variables(_folders(job), job.app.failed_with)

    def run(self) -> None:
        if self._session.backend.sealed:
            self._variables.watch(self._patches)
        start(self._app.target or "", self._app.is_module, self._entry)

    def report(self, result: Result) -> None:
        """Adds to the result how the app was started, and whether another start might get further."""
        result.warnings = [*self._variables.warnings, *result.warnings]
        result.taken = self._entry.taken
        is_first = self._session.backend.sealed and self._app.failed_with is None
        result.may_lack_variables = is_first and self._variables.may_explain(result.error or "")


def _folders(job: Job) -> list[Path]:
    """Where the app's own settings may be."""
    app = Path("." if job.app.is_module else job.app.target or ".").absolute()
    return [app if app.is_dir() else app.parent, Path.cwd(), *app.parents[:2]]
