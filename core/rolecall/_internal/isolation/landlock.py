"""Has the kernel refuse what Python's hooks cannot see: the writes and connections of native code and of programs.

Landlock binds a thread and all that it starts, forever, and knows a connection only by its port. So one thread is
started first and stays free. It does what the hooks have allowed and no rule could name ahead, such as a connection to
a port that the app has opened itself.
"""

import _thread
import os
import queue
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import cache
from typing import Any

_Task = tuple["Future[Any]", Callable[..., Any], tuple[Any, ...]]

_tasks: dict[int, "queue.SimpleQueue[_Task]"] = {}  # by process, since a fork does not have the free thread


@cache
def is_available() -> bool:
    if sys.platform != "linux":
        return False
    import landlockpy

    try:
        return landlockpy.abi_version() >= 2  # the first lets no file move to another folder
    except OSError:  # a container's filter refuses the system call
        return False


def is_on() -> bool:
    return bool(_tasks)


def keep_a_thread_free() -> None:
    tasks = _tasks[os.getpid()] = queue.SimpleQueue()
    _thread.start_new_thread(_serve, (tasks,))


def restrict(scratch: str, ports: Sequence[int] | None, allows_unix_sockets: bool) -> None:
    """Lets this thread write only in `scratch` and to devices, and connect only to those ports, unless None."""
    from landlockpy import AccessFS as Files
    from landlockpy import AccessNet as Net
    from landlockpy import Ruleset, Scope

    writing = Files.WRITE_FILE | Files.TRUNCATE
    changes = writing | Files.REMOVE_DIR | Files.REMOVE_FILE | Files.REFER | Files.MAKE_DIR | Files.MAKE_REG
    changes |= Files.MAKE_SYM | Files.MAKE_FIFO | Files.MAKE_SOCK | Files.MAKE_CHAR | Files.MAKE_BLOCK
    scopes, connecting = Scope.SIGNAL, Net.CONNECT_TCP | Net.CONNECT_SEND_UDP
    if not allows_unix_sockets:
        changes, scopes = changes | Files.RESOLVE_UNIX, scopes | Scope.ABSTRACT_UNIX_SOCKET
    with Ruleset(handled_fs=changes, handled_net=Net.NONE if ports is None else connecting, scoped=scopes) as rules:
        rules.allow_path(scratch, changes)
        rules.allow_path("/dev", writing)
        if os.path.isdir("/dev/shm"):  # for semaphores
            rules.allow_path("/dev/shm", Files.MAKE_REG | Files.REMOVE_FILE)
        for port in ports or ():
            rules.allow_port(port, connecting)
        if ports:
            rules.allow_port(53, Net.CONNECT_SEND_UDP)  # to look up an allowed host's name
        rules.restrict()


def unconfined(function: Callable[..., Any], *args: Any) -> Any:
    """Calls it in a thread that Landlock does not bind, and waits."""
    if (tasks := _tasks.get(os.getpid())) is None:
        return function(*args)
    done: Future[Any] = Future()
    tasks.put((done, function, args))
    return done.result()


def _serve(tasks: "queue.SimpleQueue[_Task]") -> None:
    while True:
        _thread.start_new_thread(_do, tasks.get())  # one may block, as a connection does


def _do(done: "Future[Any]", function: Callable[..., Any], args: tuple[Any, ...]) -> None:
    try:
        done.set_result(function(*args))
    except BaseException as error:
        done.set_exception(error)
