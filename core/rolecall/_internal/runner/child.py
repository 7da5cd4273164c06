"""The app's process. It sends each event to `launch` as it happens, and at the end the result."""

import atexit
import contextlib
import gc
import io
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.intercept.processes import fork_by_default
from rolecall._internal.isolation.refusals import Refusals
from rolecall._internal.runner import isolated, platform
from rolecall._internal.runner.job import App, Job
from rolecall._internal.runner.output import Output
from rolecall._internal.runner.result import INTERRUPTED, Result
from rolecall._internal.secrets import variables
from rolecall.run import Run, _AnyEvent


def serve(job: Job, descriptor: int, parent: int) -> NoReturn:
    from rolecall._internal.runner.app import AppRun, own_failure

    platform.on_stop_signals(signal.SIG_DFL)
    atexit._clear()  # the parent's, such as the removal of its scratch folders
    platform.die_with(parent)
    gc.set_threshold(50_000)  # at Python's default, looking for garbage slows a framework's import
    if job.reporting.silent:
        silence()
    elif job.reporting.quiet_stdout:
        os.dup2(2, 1)
    watch_variables(job.app)
    output = None if job.reporting.silent else Output()
    pid = os.getpid()

    @with_secrets
    def send(message: Any) -> None:
        data = memoryview(pickle.dumps(message))
        while data and os.getpid() == pid:  # not from a fork that the app made
            data = data[os.write(descriptor, data) :]

    def changed(run: Run, event: _AnyEvent | None) -> None:
        send((run.id, event) if event else run.model_copy(update={"events": []}))

    def end(result: Result) -> NoReturn:
        # At a terminal, Ctrl-C may end us before our parent has looked.
        if job.reporting.silent or result.error == INTERRUPTED.detail:
            platform.kill_children()
        if output:
            output.finish()
        send(result)
        os._exit(0)

    patches = Patches()  # never undone: until the process is gone, nothing in it may reach a provider
    fork_by_default(patches)
    try:
        if job.app.folder:
            os.chdir(job.app.folder)
        app = AppRun(job, isolated.begin(job) if job.access.isolate else Refusals(), patches, changed)
        platform.on_stop_signals(app.interrupt)
        app.session.on_stuck = lambda: end(app.finish())
        app.run(_wind_down)
        if not job.reporting.silent:
            _flush_files()  # first, since they may be the Run's outputs
        result = app.finish()
        platform.on_stop_signals(signal.SIG_IGN)
    except BaseException as error:
        result = own_failure(error)
    end(result)


def _wind_down(waits_for_threads: bool) -> None:
    """As Python would."""
    if waits_for_threads:
        threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()


def silence() -> None:
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nothing, stream)


def with_secrets(send: Callable[[Any], None]) -> Callable[[Any], None]:
    """Our parent prints and saves the Runs, so it must know the secrets that only the app has read or set."""
    lock = threading.Lock()
    sent: tuple[str, ...] = ()

    def send_both(message: Any) -> None:
        nonlocal sent
        with lock:
            secrets = variables.known().values
            send(message if secrets == sent else variables.WithSecrets(message, secrets))
            sent = secrets

    return send_both


def watch_variables(app: App) -> None:
    """What python-dotenv reads need not get into the environment, and its file may have any name."""

    def learn(read: Callable[..., Any], instance: Any, arguments: Any, options: Any) -> Any:
        variables.learn_file(values := read(*arguments, **options))
        return values

    path = os.path.join(app.folder or "", "" if app.is_module else app.target or "")
    variables.read_files(path if os.path.isdir(path) else os.path.dirname(path))
    patches = Patches()  # for the life of the process
    patches.on_import("dotenv.main", lambda module: patches.wrap(module.DotEnv, "dict", learn))


def _flush_files() -> None:
    """`os._exit` would drop what the app wrote to a file that it never closed."""
    kinds = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    for file in [each for each in gc.get_objects() if type(each) in kinds] + [sys.stdout, sys.stderr]:
        with contextlib.suppress(Exception):
            file.flush()


if __name__ == "__main__":
    pipe = os.dup(1)
    os.dup2(2, 1)
    with open(sys.argv[1], "rb") as saved:
        given = pickle.load(saved)
    serve(given, pipe, int(sys.argv[2]))
