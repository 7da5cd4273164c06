"""The folder in which isolated apps' changes land. It goes when this process does, however that ends."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache

_REMOVE_AT_END_OF_INPUT = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"
_cleaners: list["subprocess.Popen[bytes]"] = []


@cache
def scratch_folder() -> str:
    """Forks share it. A process of its own removes it when the last of them has ended, also after `kill -9`."""
    folder = os.path.realpath(tempfile.mkdtemp(prefix="rolecall-"))
    command = [sys.executable, "-I", "-S", "-c", _REMOVE_AT_END_OF_INPUT, folder]
    nothing = subprocess.DEVNULL
    _cleaners.append(
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=nothing, stderr=nothing, start_new_session=True)
    )
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
