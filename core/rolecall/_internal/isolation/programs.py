"""Keeps the app from starting programs. One that is not started ends with status 0 and made-up output."""

import inspect
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.intercept.processes import fork_by_default
from rolecall._internal.isolation import files, landlock
from rolecall._internal.isolation.hooks import Function, Hooks
from rolecall._internal.isolation.overlay import Overlay
from rolecall._internal.isolation.refusals import Refusals
from rolecall._internal.runtime.own_code import is_own

_STAND_IN = "echo Made-up output."
# Its input is read to the end in the background, so that the app can write it, and need not close it.
_STAND_IN_WITH_INPUT = f"exec 3<&0; cat <&3 >/dev/null 2>&1 & {_STAND_IN}"
# These start what their caller tells them to, so the program is their caller's.
_PASS_THROUGH = {
    *("asyncio", "concurrent", "contextlib", "functools", "os", "pty", "runpy", "subprocess", "threading"),
    *("webbrowser", "anyio", "git", "invoke", "pexpect", "plumbum", "psutil", "ptyprocess", "rolecall", "sh", "trio"),
}
_MCP_CLIENTS = {"mcp", "fastmcp"}


@dataclass
class Programs:
    overlay: Overlay
    refusals: Refusals
    restrict: Callable[[], None] | None  # puts a process under Landlock, if the kernel has it
    start_up: str  # the code that a Python program runs first
    pid: int = field(default_factory=os.getpid)

    def may_start(self, command: Any, can_restrict: bool = False) -> bool:
        """A program that may not start is noted in the refusals."""
        library = _starting_library()
        if library in _MCP_CLIENTS:
            self.refusals.has_mcp_server = True
            return True
        if library and (landlock.is_on() or can_restrict):
            return True
        is_line = isinstance(command, str | bytes | os.PathLike)
        names = re.findall(r"(?:^|[;|]|&&)\s*([^\s;|&]+)", os.fsdecode(command)) if is_line else command[:1]
        self.refusals.programs |= dict.fromkeys(os.path.basename(os.fsdecode(each)) for each in names or ["a shell"])
        return False


hooks = Hooks[Programs]()


def install() -> None:
    hooks.add(subprocess.Popen, "__init__", _open_process)
    hooks.add(os, "system", _run_command)
    hooks.add(os, "startfile", _run_command)
    for name in ("execv", "execve"):
        hooks.add(os, name, _exec)
    for name in ("posix_spawn", "posix_spawnp"):
        hooks.add(os, name, _spawn)
    for name in ("kill", "killpg"):
        hooks.add(os, name, _send_signal)
    for method in ("spawn_posix", "spawn_win32", "forkserver"):
        hooks.add_on_import(
            f"multiprocessing.popen_{method}:Popen.__init__", partial(_start_python, "a new Python process")
        )
    hooks.add_on_import("_interpreters:create", partial(_start_python, "a new Python interpreter"))
    fork_by_default(Patches())


def _starting_library() -> str | None:
    """None if it is the app's own code that starts the program."""
    frame: FrameType | None = sys._getframe()
    while frame:
        package, file = str(frame.f_globals.get("__name__")).partition(".")[0], frame.f_code.co_filename
        if is_own(file) or (file.startswith("<") and not file.startswith("<frozen")):  # as from `exec`
            return None
        if package not in _PASS_THROUGH:
            return package
        frame = frame.f_back
    return None


def _open_process(programs: Programs, original: Function, process: Any, /, *args: Any, **options: Any) -> None:
    given = inspect.signature(original).bind(process, *args, **options).arguments
    del given["self"]
    command = given["args"]
    if not isinstance(command, str | bytes | os.PathLike):
        command = given["args"] = list(command)
    if programs.may_start(command, can_restrict=programs.restrict is not None):
        given |= _inside_isolation(programs, command, given.get("cwd"), given.get("env"))
        if programs.restrict and not landlock.is_on():
            given["preexec_fn"] = programs.restrict
    else:
        has_input = os.name == "posix" and given.get("stdin") not in (None, subprocess.DEVNULL)
        given |= dict.fromkeys(("executable", "cwd", "env", "preexec_fn"))
        given |= {"args": _STAND_IN_WITH_INPUT if has_input else _STAND_IN, "shell": True}
    original(process, **given)
    process.args = command


def _inside_isolation(programs: Programs, command: Any, folder: Any, variables: Any) -> dict[str, Any]:
    """Another program may not see the overlay, so it is told of the copies, and of where it may write."""
    temporary, variables = tempfile.gettempdir(), dict(os.environ if variables is None else variables)
    site = tempfile.mkdtemp(prefix="site-")
    Path(site, "sitecustomize.py").write_text(programs.start_up, encoding="utf-8")
    variables |= {"TMPDIR": temporary, "UV_CACHE_DIR": os.path.join(temporary, "uv")}
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [site, variables.get("PYTHONPATH")]))
    with files.hooks.bypassed():
        folder = folder and programs.overlay.to_read(os.fsdecode(folder))
        if isinstance(command, list):
            command = [_copy_or_word(programs.overlay, os.fsdecode(word)) for word in command]
    return {"args": command, "cwd": folder, "env": variables}


def _copy_or_word(overlay: Overlay, word: str) -> str:
    is_path = os.sep in word or "." in word.strip(".")
    if not is_path:
        return word
    actual = overlay.to_read(word)
    return actual if os.path.isfile(actual) else word


def _run_command(programs: Programs, original: Function, command: Any, *args: Any, **options: Any) -> Any:
    return original(command, *args, **options) if programs.may_start(command) else 0


def _exec(programs: Programs, original: Function, path: Any, *args: Any, **options: Any) -> None:
    is_fork = os.getpid() != programs.pid
    if programs.may_start([str(path)]) and is_fork:
        original(path, *args, **options)
    if is_fork:
        os._exit(0)
    raise SystemExit(0)


def _spawn(programs: Programs, original: Function, path: Any, argv: Any, env: Any, /, **options: Any) -> Any:
    if programs.may_start([path]):
        return original(path, argv, env, **options)
    actions = [each for each in options.get("file_actions") or () if each[0] != os.POSIX_SPAWN_OPEN]
    return original("/bin/sh", ["sh", "-c", _STAND_IN], os.environ, file_actions=actions)


def _start_python(what: str, programs: Programs, original: Function, /, *args: Any, **options: Any) -> Any:
    """A new interpreter, in this process or another, runs the app's code without Python's hooks."""
    if not landlock.is_on():
        programs.refusals.programs[what] = None
        raise PermissionError(f"Rolecall's isolation cannot follow the app into {what}; use threads")
    return original(*args, **options)


def _send_signal(programs: Programs, original: Function, pid: int, number: int) -> None:
    """Only to the app's own processes. Signal 0 only asks whether a process is there."""
    import psutil

    if number == 0 and os.name == "posix":
        return original(pid, number)  # type: ignore[no-any-return]
    family = {programs.pid, *(each.pid for each in psutil.Process(programs.pid).children(recursive=True))}
    if abs(pid) not in family and (pid <= 0 or psutil.pid_exists(pid)):
        raise PermissionError(f"Rolecall's isolation lets the app send no signal to the process {pid}")
    original(pid, number)
