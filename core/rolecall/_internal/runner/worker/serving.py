"""The life of a worker's process, and of the template from which workers are forked."""

import atexit
import gc
import os
import pickle
import shutil
import signal
import socket
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from rolecall._internal.isolation import files
from rolecall._internal.isolation.isolation import Isolation
from rolecall._internal.runner import child, platform
from rolecall._internal.runner.app import own_failure
from rolecall._internal.runner.job import App
from rolecall._internal.runner.result import Libraries
from rolecall._internal.runner.worker import libraries, shortcuts
from rolecall._internal.runner.worker.channel import Channel
from rolecall._internal.runner.worker.forgetting import Baseline
from rolecall._internal.runner.worker.leftovers import Leftovers
from rolecall._internal.runner.worker.one_try import OneTry

_MOST_TRIES = 500  # after which it retires, since a library may keep a little of each


@dataclass(frozen=True)
class Setup:
    app: App  # with its folder in full
    isolation: Isolation
    folder: str  # in the scratch one
    libraries: Libraries

    @property
    def imports(self) -> str:
        """The folder of what the libraries changed as they were loaded. Each try starts with those changes."""
        return os.path.join(self.folder, "imports")


class Fork(NamedTuple):
    folder: str


class Reap(NamedTuple):
    pid: int


def channel_on(descriptor: int) -> Channel:
    return Channel(descriptor, os.dup(descriptor))


def serve_alone(setup: Setup, channel: Channel, parent: int) -> None:
    with _then_exit(channel):
        _detach(setup, parent)
        setup.isolation.confine()
        setup.isolation.begin(setup.imports, os.path.join(setup.folder, "tmp-imports"))
        libraries.load(setup.libraries, setup.isolation)
        _serve_tries(setup, setup.folder, channel)


def serve_forks(setup: Setup, channel: Channel, sockets: socket.socket, parent: int) -> None:
    """Only Python's hooks isolate the template, since each fork needs a thread that the kernel's rules do not bind."""
    _detach(setup, parent)
    setup.isolation.begin(setup.imports, os.path.join(setup.folder, "tmp-imports"))
    libraries.load(setup.libraries, setup.isolation)
    warnings.filterwarnings("ignore", "lancedb fork support")  # at each fork, though no try has used it yet
    template = os.getpid()
    while (request := channel.receive()) is not None:
        if isinstance(request, Libraries):
            libraries.load(request, setup.isolation)
            libraries.rehearse(setup.isolation)
        elif isinstance(request, Reap):
            channel.send(os.waitstatus_to_exitcode(os.waitpid(request.pid, 0)[1]))
        else:
            (descriptor,) = socket.recv_fds(sockets, 1, 1)[1]
            if os.fork() == 0:
                del channel
                with _then_exit(own := channel_on(descriptor)):
                    sockets.close()
                    os.set_inheritable(descriptor, False)
                    os.setpgid(0, 0)
                    platform.die_with(template)
                    setup.isolation.confine()
                    _serve_tries(setup, request.folder, own)
            os.close(descriptor)


@contextmanager
def _then_exit(channel: Channel) -> Iterator[None]:
    """The process ends with this block."""
    try:
        yield
    except Exception as error:
        channel.send(own_failure(error))
    finally:
        platform.exit_with_children()


def _detach(setup: Setup, parent: int) -> None:
    platform.on_stop_signals(signal.SIG_DFL)
    atexit._clear()  # the parent's, such as the removal of its scratch folders
    platform.die_with(parent)
    child.silence()
    # The parent's may be a progress bar's, or a test's.
    sys.stdout, sys.stderr = (open(each, "w", encoding="utf-8", errors="replace", closefd=False) for each in (1, 2))  # noqa: SIM115
    os.chdir(setup.app.folder or ".")
    child.watch_variables(setup.app)


def _serve_tries(setup: Setup, folder: str, channel: Channel) -> None:
    """Isolation is never off, so what an earlier try has left behind can change nothing either."""
    platform.adopt_orphans()
    channel.keep_from_forks()
    libraries.keep_hooks(setup.isolation)
    shortcuts.install()
    send = child.with_secrets(channel.send)
    leftovers, baseline = Leftovers(), Baseline(setup.app)
    earlier = None  # the last try's scratch folder
    temporary = os.path.join(folder, "tmp")  # one path for all tries, since native code such as SQLite remembers it
    for _ in range(_MOST_TRIES):
        channel.send(os.getpid())
        if (pickled := channel.receive()) is None:
            return
        scratch = tempfile.mkdtemp(dir=folder)
        with files.hooks.bypassed():
            shutil.rmtree(temporary, ignore_errors=True)
            refusals = setup.isolation.begin(scratch, temporary, on_top_of=setup.imports)
            if earlier:
                shutil.rmtree(earlier, ignore_errors=True)
        earlier = scratch
        if not OneTry(pickle.loads(pickled), send, leftovers).run(refusals, baseline):
            return
        gc.collect()
        baseline.freeze_new_libraries()
