"""A copy-on-write view of the file system."""

import errno
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal, NoReturn

from rolecall._internal.isolation.refusals import Refusals

_MOST_LINKS = 40  # as on Linux
_SYSTEM = ("/dev/", "/proc/", "\\\\.\\")

# How much of a real file a change needs in its copy.
Needs = Literal["all", "an empty file", "nothing"]


class Overlay:
    """The real files, with the app's changes laid over them. The app goes on using the real paths.

    A *place* is an absolute path with no links in it, as the app sees it. A place is *changed* if it, or a folder above
    it, is in `_changed`. A changed place lives wholly at its *copy*, `FOLDER/files/PLACE`, and has been removed if
    there is nothing there. Every other place is the real one. So nothing is copied before it changes, and the size of a
    folder costs nothing.

    Links are always followed here and never by the kernel, since one in a copy may point at a real file. The changed
    places are listed in a file, so that processes which the app forks share them.
    """

    def __init__(self, folder: str, scratch: str, roots: Sequence[str], refusals: Refusals) -> None:
        """`folder` is this overlay's, inside `scratch`. Changes are allowed under the `roots`."""
        self.refusals = refusals
        self._files, self._list = os.path.join(folder, "files"), os.path.join(folder, "changed")
        self._scratch = os.path.join(scratch, "")
        self._roots = tuple(os.path.normcase(os.path.join(root, "")) for root in roots)
        self._changed: set[str] = set()
        self._listed = 0  # the bytes of the list that are in `_changed`
        self._real_links: dict[str, str | None] = {}
        self._lock = threading.RLock()
        os.makedirs(self._files, exist_ok=True)
        open(self._list, "ab").close()

    def shown(self, path: str) -> str:
        """The app's path for one that may be a copy's."""
        if not path.startswith(self._files + os.sep):
            return path
        inner = path[len(self._files) :]
        return inner if os.name == "posix" else f"{inner[1]}:{inner[2:]}"

    def to_read(self, path: str, follow: bool = True) -> str:
        """Where its content is. That is the very path, unless something on its way has changed."""
        if not (path and self._catch_up()):
            return path
        place, has_met_change = self._resolve(path, follow)
        if not has_met_change:
            return path
        return self._copy_of(place) if self._is_changed(place) else place

    def to_change(self, path: str, follow: bool = True, needs: Needs = "all") -> str:
        """Where to make the change. Raises PermissionError if it is not allowed."""
        self._catch_up()
        place, _ = self._resolve(path, follow)
        if not path:
            return path
        if self.is_free(place):
            return place
        if self._is_changed(place):
            return self._copy_of(place)
        if not os.path.isdir(os.path.dirname(place)):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        is_special = os.path.exists(place) and not any(
            is_kind(place) for is_kind in (os.path.isfile, os.path.isdir, os.path.islink)
        )
        if not self.may_change(path, follow) or (is_special and needs != "nothing"):
            self.refuse(place)
        with self._lock:
            if not self._is_changed(place):
                os.makedirs(os.path.dirname(self._copy_of(place)), exist_ok=True)
                self._copy(place, needs)
                with open(self._list, "ab") as file:
                    file.write(os.fsencode(place) + b"\0")
                self._changed.add(place)
        return self._copy_of(place)

    def private_copy(self, place: str, endings: Sequence[str]) -> str:
        """A copy of a real file, and of those beside it with these endings, that is no change to the app's view."""
        with self._lock:
            if not os.path.exists(copy := self._copy_of(place)):
                os.makedirs(os.path.dirname(copy), exist_ok=True)
                for ending in ("", *endings):
                    self._copy(place + ending, "all")
        return copy

    def place_of(self, path: str, follow: bool = True) -> str:
        self._catch_up()
        return self._resolve(path, follow)[0]

    def may_change(self, path: str, follow: bool = True) -> bool:
        """A link in the project counts as a part of it, wherever it leads."""
        place = self.place_of(path, follow)
        ways = place, self.shown(os.path.abspath(path))
        is_in_root = any(os.path.normcase(os.path.join(each, "")).startswith(self._roots) for each in ways)
        return is_in_root or self.is_free(place) or self._is_changed(place)

    def is_free(self, place: str) -> bool:
        """Whether the real thing may be changed: it is in the scratch folder, or a device."""
        if place.startswith(self._scratch) or os.path.basename(place).lower() == os.devnull:
            return True
        return _is_of_system(place) and not place.startswith(("/proc/sys", "/dev/mqueue/"))

    def changes_in(self, path: str) -> tuple[str, set[str]]:
        """For a real folder: the folder of copies that lies over it, and which of its entries are changed."""
        if not self._catch_up():
            return path, set()
        place, _ = self._resolve(path, follow=True)
        if self._is_changed(place) or not os.path.isdir(copy := self._copy_of(place)):
            return path, set()
        return copy, {os.path.basename(each) for each in list(self._changed) if os.path.dirname(each) == place}

    def copies(self) -> Iterator[str]:
        """The files that the app has written."""
        self._catch_up()
        for place in sorted(self._changed):
            copy = self._copy_of(place)
            yield copy
            yield from (os.path.join(folder, name) for folder, _, names in os.walk(copy) for name in names)

    def refuse(self, place: str) -> NoReturn:
        self.refusals.files[place] = None
        raise PermissionError(errno.EACCES, "Rolecall's isolation does not allow this change", place)

    def _copy_of(self, place: str) -> str:
        return self._files + (place if os.name == "posix" else os.sep + place.replace(":", "", 1))

    def _copy(self, place: str, needs: Needs) -> None:
        copy = self._copy_of(place)
        if needs == "nothing":
            shutil.rmtree(copy, ignore_errors=True)  # the folders that were made for changes further in
        elif os.path.islink(place):
            os.symlink(os.readlink(place), copy)
        elif os.path.isdir(place):
            os.makedirs(copy, exist_ok=True)
            for inner in (os.path.join(place, name) for name in os.listdir(place)):
                if inner not in self._changed and not self.is_free(os.path.join(inner, "")):
                    self._copy(inner, "all")
        elif os.path.isfile(place) and needs == "all":
            shutil.copy2(place, copy)
        elif os.path.isfile(place):
            open(copy, "wb").close()
            shutil.copymode(place, copy)

    def _catch_up(self) -> bool:
        """Reads what other processes have changed. Returns whether anything has changed at all."""
        if os.stat(self._list).st_size > self._listed:
            with self._lock, open(self._list, "rb") as file:
                file.seek(self._listed)
                for name in file.read().split(b"\0")[:-1]:
                    self._changed.add(os.fsdecode(name))
                    self._listed += len(name) + 1
        return bool(self._changed)

    def _is_changed(self, place: str) -> bool:
        while place not in self._changed:
            place, separator, _ = place.rpartition(os.sep)
            if not separator:
                return False
        return True

    def _resolve(self, path: str, follow: bool) -> tuple[str, bool]:
        """Its place, and whether a changed place lay on the way. `follow` is for a link at its end."""
        place, rest = self._start(path if os.path.isabs(path) else os.path.join(os.getcwd(), path))
        is_changed = has_met_change = False
        links = 0
        while rest:
            if (name := rest.pop()) == "..":
                place = place.rpartition(os.sep)[0]
                is_changed = self._is_changed(place)
                continue
            here = place + os.sep + name
            is_here_changed = is_changed or here in self._changed
            has_met_change |= is_here_changed
            if (rest or follow) and (target := self._link_at(here, is_here_changed)):
                links += 1
                if links > _MOST_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
                place, more = self._start(os.path.join(place + os.sep, target))
                rest, is_changed = rest + more, False
            else:
                place, is_changed = here, is_here_changed
        return place or os.sep, has_met_change

    def _start(self, path: str) -> tuple[str, list[str]]:
        """An absolute path's drive, and its names from the last to the first."""
        drive, rest = os.path.splitdrive(self.shown(path).replace(os.altsep or os.sep, os.sep))
        return drive, [name for name in reversed(rest.split(os.sep)) if name not in ("", ".")]

    def _link_at(self, place: str, is_changed: bool) -> str | None:
        if is_changed or place.startswith(self._scratch):
            return _read_link(self._copy_of(place) if is_changed else place)
        if place not in self._real_links:
            self._real_links[place] = None if _is_of_system(place) else _read_link(place)
        return self._real_links[place]


def _is_of_system(place: str) -> bool:
    """Its links, such as /dev/stdout, lead to no path."""
    return place.startswith(_SYSTEM) and not place.startswith("/dev/shm/")


def _read_link(path: str) -> str | None:
    with suppress(OSError, ValueError):
        return os.readlink(path)
    return None
