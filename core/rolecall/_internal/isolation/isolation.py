"""Turns isolation on in this process."""

import os
import pickle
import shutil
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from rolecall._internal.isolation import drivers, files, landlock, native_files, programs, services
from rolecall._internal.isolation.hooks import Function, rebind
from rolecall._internal.isolation.overlay import Overlay
from rolecall._internal.isolation.refusals import Refusals
from rolecall._internal.runtime import offline
from rolecall._internal.runtime.own_code import is_own, library_folders

_PROJECT_FILES = (".git", "pyproject.toml", "langgraph.json")
_HOME_VARIABLES = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
# With this, a Python program that a library starts joins the isolation, if its environment has Rolecall.
_START_UP = """import pickle
try:
    isolation = pickle.loads({pickled!r})
except ImportError:
    pass
else:
    isolation.begin({folder!r}, {temporary!r})
"""


@dataclass(frozen=True)
class Isolation:
    scratch: str  # nothing outside it is really changed
    roots: tuple[str, ...]  # a change under one of these lands in a copy, and any other is refused
    allowed: tuple[services.Address, ...] = ()
    allow_network: bool = False
    is_live: bool = False

    def confine(self) -> None:
        """Adds the kernel's rules, where it has Landlock. Call it once, before the process has other threads."""
        if landlock.is_available():
            landlock.keep_a_thread_free()
            self._restrict()

    def _restrict(self) -> None:
        ports = None if self.allow_network else [each.port for each in self.allowed if each.port]
        # A driver may reach localhost through a Unix socket, and a look-up may go through one too.
        landlock.restrict(self.scratch, ports, allows_unix_sockets=bool(self.allowed) or self.allow_network)

    def begin(self, folder: str, temporary: str | None = None, on_top_of: str | None = None) -> Refusals:
        """Starts from the real files, with the changes in that empty folder of the scratch one.

        A process may call it for one try after another. Each sees nothing of those before it, and the other threads
        are isolated throughout. It starts with the changes in `on_top_of`. With a folder that is in use, it joins
        that try. `temporary` is for its temporary files.
        """
        install()
        refusals, temporary = Refusals(), temporary or os.path.join(folder, "tmp")
        with files.hooks.bypassed():
            if on_top_of and os.path.getsize(os.path.join(on_top_of, "changed")):
                shutil.copytree(on_top_of, folder, symlinks=True, dirs_exist_ok=True)
            os.makedirs(temporary, exist_ok=True)
            overlay = Overlay(folder, self.scratch, (*self.roots, *_package_folders()), refusals)
            reachable = services.Services(self.allowed, self.allow_network, self.is_live, refusals)
        tempfile.tempdir = os.environ["TMPDIR"] = temporary
        restrict = self._restrict if landlock.is_available() else None
        start_up = _START_UP.format(pickled=pickle.dumps(self), folder=folder, temporary=temporary)
        programs.hooks.target = programs.Programs(overlay, refusals, restrict, start_up)
        services.hooks.target = drivers.hooks.target = reachable
        files.hooks.target = overlay
        offline.connections.is_on = False
        return refusals


def roots_of(folder: Path, app: Path) -> tuple[str, ...]:
    """The folders that are the user's: the current one, the app's, its project's, and the home folder."""
    own = app if app.is_dir() else app.parent
    project = [each for each in (own, *own.parents) if any((each / name).exists() for name in _PROJECT_FILES)]
    homes = [os.path.expanduser("~"), *filter(None, map(os.environ.get, _HOME_VARIABLES))]
    return tuple(dict.fromkeys(os.path.realpath(each) for each in (*map(str, (folder, own, *project)), *homes)))


@cache
def _package_folders() -> list[str]:
    """Some libraries keep a cache among their own files."""
    return [os.path.realpath(each) for each in library_folders() if Path(each).name.endswith("-packages")]


@cache
def install() -> None:
    """Puts the hooks in. They do nothing until `begin`."""
    library_folders()  # the hooks need it, and it reads files itself
    for part in (files, native_files, programs, services, drivers):
        part.install()
    files.hooks.add(SourceFileLoader, "set_data", _keep_bytecode)
    rebind(files.hooks.replaced | programs.hooks.replaced | services.hooks.replaced | drivers.hooks.replaced)
    sys.addaudithook(_audit)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event in files.AUDITED:
        files.audit(event, args)
    elif event in services.AUDITED:
        services.audit(args)


def _keep_bytecode(overlay: Overlay, original: Function, loader: Any, path: str, data: bytes, **options: Any) -> None:
    """Python caches an installed library's bytecode as ever, or each audit would compile the framework twice."""
    if not is_own(loader.path):
        landlock.unconfined(files.hooks.bypassed()(lambda: original(loader, path, data, **options)))
