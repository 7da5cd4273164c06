"""The app's process. It sends each event to `launch` as it happens, and at the end the result."""

import atexit
import contextlib
import gc
import io
import mmap
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from rolecall._internal.errors import RolecallError, describe
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runner import platform
from rolecall._internal.runner.job import Job
from rolecall._internal.runner.output import Output
from rolecall._internal.runner.result import INTERRUPTED, Result
from rolecall._internal.secrets import variables
from rolecall.run import Run, _AnyEvent


def serve(job: Job, descriptor: int, parent: int) -> NoReturn:
    from rolecall._internal.runner.app import play

    platform.on_stop_signals(signal.SIG_DFL)
    atexit._clear()  # the parent's, such as the removal of its scratch folders
    platform.die_with(parent)
    gc.set_threshold(50_000)  # at Python's default, looking for garbage slows a framework's import
    if job.reporting.silent:
        for stream in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    elif job.reporting.quiet_stdout:
        os.dup2(2, 1)
    _watch_variables(job)
    output = None if job.reporting.silent else Output()
    lock, pid = threading.Lock(), os.getpid()
    sent_secrets: tuple[str, ...] = ()

    def send(message: Any) -> None:
        """Our parent prints and saves the Runs, so it must know the secrets that only the app has read or set."""
        nonlocal sent_secrets
        with lock:
            if (secrets := variables.known().values) != sent_secrets:
                message, sent_secrets = variables.WithSecrets(message, secrets), secrets
            data = memoryview(pickle.dumps(message))
            while data and os.getpid() == pid:  # not from a fork that the app made
                data = data[os.write(descriptor, data) :]

    strayed = mmap.mmap(-1, 1)  # shared with any process that the app forks

    def changed(run: Run, event: _AnyEvent | None) -> None:
        strayed[0] |= os.getpid() != pid
        if not job.observer:  # An observer ends the process in time, so the result will have the events.
            send((run.id, event) if event else run.model_copy(update={"events": []}))

    def end(result: Result) -> NoReturn:
        if job.reporting.silent and _has_children():  # nothing that a try has started may outlive it
            platform.kill(platform.descendants(pid))
        if output:
            output.finish()
        send(result)
        os._exit(0)

    try:
        result = play(job, changed, end)
        platform.on_stop_signals(signal.SIG_IGN)
        if strayed[0]:
            result.error = f"{job.app.target} ran a team in a child process, which cannot be recorded; use threads"
        if not job.reporting.silent:
            _flush_files()
    except RolecallError as error:
        result = Result(error=str(error), failure="refused")
    except BaseException as error:
        result = Result(error=f"Rolecall itself failed: {describe(error)}", failure="refused")
    if result.error == INTERRUPTED.detail:  # at a terminal, Ctrl-C may end us before our parent has looked
        platform.kill(platform.descendants(pid))
    end(result)


def _watch_variables(job: Job) -> None:
    """What python-dotenv reads need not get into the environment, and its file may have any name."""

    def learn(read: Callable[..., Any], instance: Any, arguments: Any, options: Any) -> Any:
        variables.learn_file(values := read(*arguments, **options))
        return values

    app = os.path.join(job.app.folder or "", "" if job.app.is_module else job.app.target or "")
    variables.read_files(app if os.path.isdir(app) else os.path.dirname(app))
    patches = Patches()  # for the life of the process
    patches.on_import("dotenv.main", lambda module: patches.wrap(module.DotEnv, "dict", learn))


def _has_children() -> bool:
    """Quicker than listing them."""
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    except AttributeError:  # Windows
        pass
    return True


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
