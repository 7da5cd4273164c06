"""A scratch copy of the user's files for one try, at `SCRATCH/the/real/path`.

Code and small files are copied, and the rest is linked, so that a folder of any size costs little. In the try's process
an audit hook sees each change to a file before it happens. It puts a copy in the place of a link that the change would
go through, and refuses a change that is aimed at the user's folder by its real path.
"""

import os
import shutil
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rolecall._internal.runtime.own_code import copied_to, is_own, library_folders

_MOST_ENTRIES, _MOST_BYTES = 300, 16 << 20
_PROJECT_FILES = (".git", "pyproject.toml", "langgraph.json")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# An audit event -> for each path that it changes: its place among the arguments, and that of its folder's descriptor
_CHANGES: dict[str, tuple[tuple[int, int | None], ...]] = {
    **dict.fromkeys(
        ("open", "os.chdir", "os.truncate", "os.setxattr", "os.removexattr", "sqlite3.connect"), ((0, None),)
    ),
    **dict.fromkeys(("os.remove", "os.rmdir", "shutil.rmtree"), ((0, 1),)),
    **dict.fromkeys(("os.mkdir", "os.chmod"), ((0, 2),)),
    **dict.fromkeys(("os.utime", "os.chown"), ((0, 3),)),
    **dict.fromkeys(("os.rename", "os.link"), ((0, 2), (1, 3))),
    "os.symlink": ((1, 2),),
}
_STARTS_A_PROGRAM = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn")
_realpath = os.path.realpath


def roots_of(folder: Path, app: Path) -> list[Path]:
    """The folders that are the user's: the app's own, the current one, and then the app's project."""
    home = app if app.is_dir() else app.parent
    marked = (each for each in (home, *home.parents[:3]) if any((each / name).exists() for name in _PROJECT_FILES))
    return [home, folder, next(marked, home)]


@dataclass(frozen=True)
class Mirror:
    scratch: Path
    roots: Sequence[Path]

    def of(self, path: Path) -> Path:
        return self.scratch / "files" / path.relative_to(path.anchor)

    def shown(self, text: str) -> str:
        """The text with the real paths in the place of the scratch ones."""
        return text.replace(str(self.scratch / "files"), "" if os.name == "posix" else self.roots[0].drive)

    def build(self) -> None:
        (self.scratch / "tmp").mkdir()
        for root in self.roots:
            self.of(root).mkdir(parents=True, exist_ok=True)
        waiting, entries, room = deque(self.roots[:2]), _MOST_ENTRIES, _MOST_BYTES
        while waiting:
            for entry in self._missing(waiting.popleft()):
                path, entries = Path(entry.path), entries - 1
                with suppress(OSError):
                    if entry.is_file() and entries > 0 and entry.stat().st_size < room:
                        room -= entry.stat().st_size
                        shutil.copy2(path, self.of(path))
                    elif entry.is_dir(follow_symlinks=False) and entries > 0 and self._is_data(path):
                        self.of(path).mkdir()
                        waiting.append(path)
                    else:
                        self.of(path).symlink_to(path, entry.is_dir())
        between = {each for root in self.roots for each in root.parents if any(map(each.is_relative_to, self.roots))}
        for above in between.union(self.roots, *(root.parents[:2] for root in self.roots)):  # as for `../data`
            if len(missing := self._missing(above)) < _MOST_ENTRIES or above in (*between, *self.roots):
                for entry in missing:
                    with suppress(OSError):
                        self.of(Path(entry.path)).symlink_to(entry.path, entry.is_dir())

    def _missing(self, folder: Path) -> list[os.DirEntry[str]]:
        try:
            there = set(os.listdir(self.of(folder)))
            return sorted((each for each in os.scandir(folder) if each.name not in there), key=lambda each: each.name)
        except OSError:
            return []

    def _is_data(self, folder: Path) -> bool:
        is_tooling = folder.name in (".git", "node_modules", "__pycache__") or (folder / "pyvenv.cfg").exists()
        return not (is_tooling or folder.name.endswith("_cache") or self.scratch.is_relative_to(folder))

    def guard(self) -> None:
        """Keeps this process, which is the try's, from changing the user's files. It cannot be undone."""
        copied_to.append(str(self.scratch / "files"))
        sys.path[:] = [self._inside(each) for each in sys.path]
        os.environ |= {name: self._inside(os.environ[name]) for name in ("HOME", "PWD") if name in os.environ}
        tempfile.tempdir = os.environ["TMPDIR"] = str(self.scratch / "tmp")
        os.path.realpath = self._resolve  # type: ignore[assignment]
        lock = threading.RLock()

        def audit(event: str, args: tuple[Any, ...]) -> None:
            if event in _CHANGES and not (event == "open" and not args[2] & _WRITING):
                for at, descriptor in _CHANGES[event]:
                    in_folder = descriptor is not None and args[descriptor] not in (None, -1)
                    if not (isinstance(args[at], int) or in_folder):
                        with lock:
                            self._before_change(os.fsdecode(args[at]), event)
            elif event in _STARTS_A_PROGRAM and _is_started_by_app():
                with lock:
                    self._copy_all()

        sys.addaudithook(audit)

    def _is_users(self, path: str) -> bool:
        others = (str(self.scratch), "/dev/", "/proc/", *library_folders(), *filter(None, [sys.pycache_prefix]))
        return any(map(Path(path).is_relative_to, self.roots)) and not os.path.join(path, "").startswith(others)

    def _inside(self, path: str) -> str:
        return str(self.of(Path(path))) if os.path.isabs(path) and self._is_users(_realpath(path)) else path

    def _resolve(self, path: Any, **options: Any) -> Any:
        """`Path(__file__).resolve()` must not lead out through a link."""
        real = _realpath(path, **options)
        is_ours = isinstance(real, str) and os.path.abspath(path).startswith(str(self.scratch))
        return self._inside(real) if is_ours else real

    def _before_change(self, given: str, event: str) -> None:
        if event == "sqlite3.connect":
            if given in ("", ":memory:") or "mode=memory" in given:
                return
            given = given.removeprefix("file:").partition("?")[0]
        path = Path(os.path.abspath(given))
        if path.is_relative_to(self.scratch):
            for part in (*reversed(path.parents), *([] if event == "os.remove" else [path])):
                if part.is_relative_to(self.scratch) and part.is_symlink():
                    self._replace_link(part)
        real = os.path.join(_realpath(path.parent), path.name) if event == "os.remove" else _realpath(given)
        if self._is_users(real) and not (event in ("os.mkdir", "os.chdir") and os.path.isdir(real)):
            raise PermissionError(f"{real}: Rolecall lets no try change your files; use a relative path")

    def _replace_link(self, link: Path) -> None:
        """A file becomes a copy, and a folder a real one with links in it."""
        source = Path(_realpath(link))
        if source.is_relative_to(self.scratch) or not (source.is_dir() or source.is_file()):
            return
        link.unlink()
        if source.is_dir():
            link.mkdir()
            for entry in os.scandir(source):
                (link / entry.name).symlink_to(entry.path, entry.is_dir())
        else:
            shutil.copy2(source, link)

    def _copy_all(self) -> None:
        """No hook sees what another program changes."""
        waiting = list(dict.fromkeys(self.roots))
        while waiting:
            folder = waiting.pop()
            for path in (folder / name for name in os.listdir(self.of(folder))):
                if path.is_file() or (self._is_data(path) and not path.is_symlink()):
                    if self.of(path).is_symlink():
                        self._replace_link(self.of(path))
                    waiting += [path] if self.of(path).is_dir() else []


def _is_started_by_app() -> bool:
    frame: Any = sys._getframe(2)
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("subprocess", "os", "asyncio"):
        frame = frame.f_back
    return bool(frame) and is_own(frame.f_code.co_filename)
