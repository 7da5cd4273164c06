"""What differs between systems when a process is started and stopped."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

# Forking saves a second start of Python. On macOS it is not safe once system frameworks are loaded.
CAN_FORK = sys.platform == "linux"


def on_stop_signals(handler: Any) -> None:
    """Handles Ctrl-C, SIGTERM and SIGHUP, unless they are ignored, as under `nohup`."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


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


def adopt_orphans() -> None:
    """On Linux, so that what a shell has put in the background is still among our descendants."""
    import ctypes

    ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER


def die_with(parent: int) -> None:
    """Whoever kills `rolecall` means the app."""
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
