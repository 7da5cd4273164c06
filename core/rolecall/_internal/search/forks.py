"""Many runs of one app, each by itself, paying for its framework's import once."""

import gc
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runner import launch, platform
from rolecall._internal.runner.job import Job, Result
from rolecall._internal.runtime import adapters

_MOST_FILES, _MOST_BYTES = 300, 16 << 20


def attempt(job: Job) -> Result:
    """Runs the job in a scratch copy of its folder, so that no try sees the files of another."""
    with tempfile.TemporaryDirectory(prefix="rolecall-", ignore_cleanup_errors=True) as scratch:
        source, folder = Path(job.folder or Path.cwd()), Path(scratch, "app")
        _mirror(source, folder, [_MOST_FILES, _MOST_BYTES])
        app = job.app if job.is_module else str(source / (job.app or ""))
        return launch.launch(replace(job, app=app, folder=str(folder), data_home=scratch))


def _mirror(source: Path, target: Path, room: list[int]) -> None:
    """Copies what is small, and links the rest."""
    target.mkdir()
    for entry in sorted(os.scandir(source), key=lambda entry: (entry.is_dir(), entry.name)):
        path, copy = Path(entry.path), target / entry.name
        room[0] -= 1
        with suppress(OSError):
            if entry.is_file() and room[0] > 0 and entry.stat().st_size < room[1]:
                room[1] -= entry.stat().st_size
                shutil.copy(path, copy)
            elif entry.is_dir(follow_symlinks=False) and room[0] > 0 and _is_data(path, target):
                _mirror(path, copy, room)
            else:
                copy.symlink_to(path)


def _is_data(folder: Path, target: Path) -> bool:
    is_tooling = (
        folder.name.startswith((".", "__")) or folder.name == "node_modules" or (folder / "pyvenv.cfg").exists()
    )
    return not (is_tooling or target.is_relative_to(folder))


def warm(job: Job) -> Result:
    """Runs the job once, then imports here the libraries that it loaded, so that every later fork has them."""
    result = attempt(job)
    if platform.CAN_FORK:
        with Patches() as patches:
            adapters.silence(patches)
            for name in result.modules:
                if name not in sys.modules:
                    with suppress(Exception):
                        import_module(name)
        gc.freeze()  # or each fork's first collection would touch, and so copy, every page
    return result
