"""What differs between systems when a process is started."""

import os
import signal
import sys
import threading
import time

# Forking saves a second start of Python. On macOS it is not safe once system frameworks are loaded.
CAN_FORK = sys.platform == "linux"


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
