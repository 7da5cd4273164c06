"""What differs between systems when a process is started and stopped."""

import _thread
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NoReturn

from rolecall._internal.errors import RolecallError


def may_fork() -> bool:
    """Forking saves a second start of Python. On macOS it is not safe once system frameworks are loaded."""
    method = os.environ.get("ROLECALL_START_METHOD") or "fork"
    if method not in ("fork", "spawn"):
        raise RolecallError(f"ROLECALL_START_METHOD is {method}; expected spawn or fork")
    return sys.platform == "linux" and method == "fork"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_stop_signals(handler: Any) -> None:
    """Handles Ctrl-C, SIGTERM and SIGHUP, unless they are ignored, as under `nohup`."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def interrupt_main_thread() -> None:
    """As Ctrl-C would."""
    if os.name == "posix":  # only a real signal ends a wait
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()


def describe_end(status: int) -> str:
    if -status in set(signal.Signals):
        return f"was killed by {signal.Signals(-status).name}"
    return f"left with status {status}"


def descendants(pid: int) -> list[Any]:
    import psutil

    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def kill(processes: Iterable[Any]) -> None:
    import psutil

    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def kill_family(pid: int) -> None:
    """Kills a process that leads a group and has not been waited for, and all that it has started."""
    import psutil

    with suppress(psutil.Error):
        kill([*descendants(pid), psutil.Process(pid)])
    if os.name == "posix":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def kill_children() -> None:
    """Kills all that this process has started, and waits until they are gone."""
    import psutil

    while _has_children() and (family := descendants(os.getpid())):
        kill(family)
        if psutil.wait_procs(family, timeout=1)[1]:
            return


def exit_with_children() -> NoReturn:
    try:
        kill_children()
    finally:
        os._exit(0)


def _has_children() -> bool:
    """Quicker than listing them."""
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    except AttributeError:  # Windows
        pass
    return True


def adopt_orphans() -> None:
    """On Linux, so that what a shell has put in the background is still among our descendants."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER


def die_with(parent: int) -> None:
    """Ends this process when its parent ends, so that killing `rolecall` kills the app too."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
        if os.getppid() != parent:
            os._exit(1)
    elif os.name == "posix":

        def watch() -> None:
            while os.getppid() == parent:
                time.sleep(0.1)
            os._exit(1)

        threading.Thread(target=watch, daemon=True).start()
