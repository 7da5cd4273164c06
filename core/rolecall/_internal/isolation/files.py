"""Sends Python's file operations through the overlay, and refuses a change that comes any other way."""

import builtins
import errno
import inspect
import os
import stat
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any, Self

from rolecall._internal.isolation.hooks import Function, Hooks
from rolecall._internal.isolation.overlay import Overlay

hooks = Hooks[Overlay]()

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# For each audit event of a change, where its paths are among its arguments.
AUDITED = {
    **dict.fromkeys(("open", "os.mkdir", "os.remove", "os.rmdir", "os.truncate", "sqlite3.connect"), (0,)),
    **dict.fromkeys(("os.chmod", "os.chown", "os.chflags", "os.utime", "os.setxattr", "os.removexattr"), (0,)),
    **dict.fromkeys(("os.rename", "os.link"), (0, 1)),
    **dict.fromkeys(("os.symlink", "socket.bind"), (1,)),
}


def install() -> None:
    handlers: list[tuple[tuple[str, ...], Function]] = [
        (("stat", "statx", "access", "statvfs", "getxattr", "listxattr", "chdir"), partial(_read, follow=True)),
        (("lstat", "readlink"), partial(_read, follow=False)),
        (("listdir",), _list_folder),
        (("scandir",), _scan_folder),
        (("getcwd", "getcwdb"), _current_folder),
        (("open",), _open_descriptor),
        (("mkdir", "mkfifo", "mknod"), _create),
        (("remove", "unlink"), _remove_file),
        (("rmdir",), _remove_folder),
        (("rename", "replace"), _rename),
        (("link",), _link),
        (("symlink",), _symlink),
        (("truncate", "chmod", "chown", "chflags", "utime", "setxattr", "removexattr"), partial(_alter, follow=True)),
        (("lchmod", "lchown", "lchflags"), partial(_alter, follow=False)),
        (("fchmod", "fchown"), _alter_descriptor),
    ]
    for names, handler in handlers:
        for name in names:
            hooks.add(os, name, handler)
    hooks.add(builtins, "open", _open)
    for name in ("exists", "isdir", "isfile", "islink", "lexists"):
        if inspect.isbuiltin(getattr(os.path, name)):  # on Windows, where they do not call `os.stat`
            hooks.add(os.path, name, partial(_read, follow=name not in ("islink", "lexists")))
    for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        able.update([hooks.replaced[id(each)] for each in able if id(each) in hooks.replaced])


def audit(event: str, args: tuple[Any, ...]) -> None:
    """For a change that has bypassed the hooks, as `io.FileIO` does."""
    if (overlay := hooks.active) is None or (event == "open" and not args[2] & _WRITING):
        return
    for path in (args[at] for at in AUDITED[event]):
        if not isinstance(path, str | bytes | os.PathLike):
            continue
        name = os.fsdecode(path)
        if name in ("", ":memory:") or name.startswith("\0"):  # the last is an abstract socket
            continue
        with hooks.bypassed():
            place = os.path.realpath(name)
            if not overlay.is_free(place):
                overlay.refuse(place)


def _path_of(descriptor: int) -> str:
    if sys.platform == "darwin":
        import fcntl

        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    else:
        return os.readlink(f"/proc/self/fd/{descriptor}")


def _named(path: Any, folder: int | None = None) -> str:
    name = os.fsdecode(path)
    return name if folder is None else os.path.join(_path_of(folder), name)


def _call(original: Function, given: Any, actual: str, /, *args: Any, **options: Any) -> Any:
    """Calls it on the actual path. An error names the path that the app gave."""
    given = os.fspath(given)
    try:
        return original(actual if isinstance(given, str) else os.fsencode(actual), *args, **options)
    except OSError as error:
        error.filename = given
        raise


def _error(code: int, path: Any) -> OSError:
    return OSError(code, os.strerror(code), os.fspath(path))


def _mode(overlay: Overlay, name: str, follow: bool = False) -> int:
    """Raises if there is no such file."""
    return int(_call(os.stat, name, overlay.to_read(name, follow), follow_symlinks=follow).st_mode)


def _read(overlay: Overlay, original: Function, path: Any, *args: Any, follow: bool, **options: Any) -> Any:
    if isinstance(path, int):
        return original(path, *args, **options)
    name = _named(path, options.pop("dir_fd", None))
    return _call(original, path, overlay.to_read(name, options.get("follow_symlinks", follow)), *args, **options)


def _current_folder(overlay: Overlay, original: Function) -> str | bytes:
    shown = overlay.shown(os.fsdecode(actual := original()))
    return shown if isinstance(actual, str) else os.fsencode(shown)


def _list_folder(overlay: Overlay, original: Function, path: Any = None) -> list[Any]:
    path = "." if path is None else path
    name, path = (_path_of(path), ".") if isinstance(path, int) else (_named(path), path)
    names: list[Any] = _call(original, path, overlay.to_read(name))
    copy, changed = overlay.changes_in(name)
    if not changed:
        return names
    kept = [each for each in names if os.fsdecode(each) not in changed]
    return kept + [each for each in _call(original, path, copy) if os.fsdecode(each) in changed]


class _Entry:
    """An `os.DirEntry` under the path that the app knows."""

    def __init__(self, entry: "os.DirEntry[Any]", folder: Any, place: str) -> None:
        self.name, self.path, self.inode = entry.name, os.path.join(folder, entry.name), entry.inode
        self.is_symlink, self._place = entry.is_symlink, os.path.join(place, os.fsdecode(entry.name))

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._place, follow_symlinks=follow_symlinks)

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return (follow_symlinks or not self.is_symlink()) and os.path.isdir(self._place)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return (follow_symlinks or not self.is_symlink()) and os.path.isfile(self._place)

    def is_junction(self) -> bool:
        return False


class _Entries:
    """What `os.scandir` returns."""

    def __init__(self, entries: list[_Entry]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Iterator[_Entry]:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def _scan_folder(overlay: Overlay, original: Function, path: Any = None) -> Any:
    given = "." if path is None else path
    name, folder = (_path_of(given), "") if isinstance(given, int) else (_named(given), os.fspath(given))
    actual, (copy, changed) = overlay.to_read(name), overlay.changes_in(name)
    if actual == name and not changed:
        return original(path)
    entries = [each for each in _call(original, folder, actual) if os.fsdecode(each.name) not in changed]
    if changed:
        entries += [each for each in _call(original, folder, copy) if os.fsdecode(each.name) in changed]
    place = overlay.place_of(name)
    return _Entries([_Entry(each, folder, place) for each in entries])


def _to_open(overlay: Overlay, name: str, flags: int) -> str:
    is_exclusive = bool(flags & os.O_CREAT and flags & os.O_EXCL)
    follow = not (is_exclusive or flags & getattr(os, "O_NOFOLLOW", 0))
    actual = overlay.to_read(name, follow)
    if not flags & _WRITING:
        return actual
    if os.path.isdir(actual):
        is_unnamed = hasattr(os, "O_TMPFILE") and flags & os.O_TMPFILE == os.O_TMPFILE
        if is_unnamed and overlay.is_free(os.path.join(overlay.place_of(name), "")):
            return actual
        raise _error(errno.EISDIR, name)  # upon which `tempfile` makes a named file
    exists = os.path.lexists(actual)
    if (exists and is_exclusive) or not (exists or flags & os.O_CREAT):
        raise _error(errno.EEXIST if exists else errno.ENOENT, name)
    return overlay.to_change(name, follow, "an empty file" if flags & os.O_TRUNC else "all")


def _open_descriptor(
    overlay: Overlay, original: Function, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None
) -> Any:
    return _call(original, path, _to_open(overlay, _named(path, dir_fd), flags), flags, mode)


_FLAGS = {"w": os.O_CREAT | os.O_TRUNC, "a": os.O_CREAT, "x": os.O_CREAT | os.O_EXCL, "+": os.O_RDWR}


def _open(overlay: Overlay, original: Function, file: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
    """A changed file's `name` is its copy's, so that a library which hands that to native code stays in the copy."""
    if not isinstance(file, str | bytes | os.PathLike):
        return original(file, mode, *args, **options)
    if opener := options.get("opener"):
        return original(file, mode, *args, **options | {"opener": hooks.bypassed(False)(opener)})
    flags = 0
    for letter in mode:
        flags |= _FLAGS.get(letter, 0)
    return _call(original, file, _to_open(overlay, _named(file), flags), mode, *args, **options)


def _to_create(overlay: Overlay, name: str) -> str:
    if os.path.lexists(overlay.to_read(name, follow=False)):
        raise _error(errno.EEXIST, name)
    return overlay.to_change(name, follow=False, needs="nothing")


def _create(overlay: Overlay, original: Function, path: Any, *args: Any, **options: Any) -> None:
    _call(original, path, _to_create(overlay, _named(path, options.pop("dir_fd", None))), *args, **options)


def _symlink(overlay: Overlay, original: Function, src: Any, dst: Any, *args: Any, **options: Any) -> None:
    original(src, _to_create(overlay, _named(dst, options.pop("dir_fd", None))), *args, **options)


def _remove(overlay: Overlay, original: Function, name: str) -> None:
    if os.path.lexists(actual := overlay.to_change(name, follow=False, needs="nothing")):
        _call(original, name, actual)


def _remove_file(overlay: Overlay, original: Function, path: Any, *, dir_fd: int | None = None) -> None:
    if stat.S_ISDIR(_mode(overlay, name := _named(path, dir_fd))):
        raise _error(errno.EISDIR, path)
    _remove(overlay, original, name)


def _remove_folder(overlay: Overlay, original: Function, path: Any, *, dir_fd: int | None = None) -> None:
    if not stat.S_ISDIR(_mode(overlay, name := _named(path, dir_fd))):
        raise _error(errno.ENOTDIR, path)
    if _list_folder(overlay, os.listdir, name):
        raise _error(errno.ENOTEMPTY, path)
    _remove(overlay, original, name)


def _rename(overlay: Overlay, original: Function, src: Any, dst: Any, **folders: int | None) -> None:
    source, target = _named(src, folders.get("src_dir_fd")), _named(dst, folders.get("dst_dir_fd"))
    _mode(overlay, source)
    _call(original, src, overlay.to_change(source, follow=False), overlay.to_change(target, follow=False))


def _link(overlay: Overlay, original: Function, src: Any, dst: Any, **options: Any) -> None:
    source, target = _named(src, options.pop("src_dir_fd", None)), _named(dst, options.pop("dst_dir_fd", None))
    _mode(overlay, source)
    actual = overlay.to_change(source, options.get("follow_symlinks", True))
    _call(original, src, actual, _to_create(overlay, target), **options)


def _alter(overlay: Overlay, original: Function, path: Any, *args: Any, follow: bool, **options: Any) -> None:
    """A change to a file's length, mode, owner or times."""
    if isinstance(path, int):
        return _alter_descriptor(overlay, original, path, *args, **options)
    name, follow = _named(path, options.pop("dir_fd", None)), options.get("follow_symlinks", follow)
    is_folder = stat.S_ISDIR(_mode(overlay, name, follow))
    if is_folder and original.__name__ == "truncate":
        raise _error(errno.EISDIR, path)
    is_real = not overlay.is_free(os.path.realpath(overlay.to_read(name, follow)))
    if not (is_folder and is_real and overlay.may_change(name)):  # not worth a copy of all that is in the folder
        _call(original, path, overlay.to_change(name, follow), *args, **options)


def _alter_descriptor(overlay: Overlay, original: Function, fd: int, *args: Any, **options: Any) -> None:
    """A real file may be open for reading, which is enough to change its mode."""
    if os.name == "posix" and os.path.isabs(name := _path_of(fd)) and not overlay.is_free(name):
        overlay.refuse(name)
    original(fd, *args, **options)
