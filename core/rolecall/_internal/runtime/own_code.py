"""Tells the app's own code from the libraries that it uses, and finds places in it."""

import ast
import linecache
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from importlib.util import find_spec
from types import CodeType, FrameType
from typing import Any, NamedTuple

from rolecall._internal.runtime import adapters

# While it is set, it compiles the app's own code. It gets the source, the file's name and the flags.
compiler: Callable[[str | bytes | ast.AST, str, int], CodeType] | None = None


class Site(NamedTuple):
    file: str
    line: int
    text: str

    @staticmethod
    def at(file: str, line: int) -> "Site":
        return Site(file, line, linecache.getline(file, line).strip())

    def shown(self, folder: str) -> str:
        """As `file:line`, seen from that folder."""
        return f"{self.file.removeprefix(os.path.join(folder, ''))}:{self.line}"


@cache
def library_folders() -> tuple[str, ...]:
    """With Rolecall's own, which in a clone are not among the others. It loads no adapter."""
    ours = filter(None, map(find_spec, ("rolecall", *adapters.packages())))
    folders = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib", "scripts")]
    folders += [folder for spec in ours for folder in spec.submodule_search_locations or ()]
    folders += [each for each in sys.path if os.path.basename(each) in ("site-packages", "dist-packages")]
    return tuple(os.path.join(each, "") for each in folders)


@lru_cache(maxsize=1 << 15)  # more than a process has files of code
def is_own(file: str) -> bool:
    return not file.startswith(("<", *library_folders()))


def is_own_code(code: CodeType, space: dict[str, Any]) -> bool:
    """`python -c` and the prompt have no file."""
    return is_own(code.co_filename) or (code.co_filename.startswith("<") and space.get("__name__") == "__main__")


def is_own_frame(frame: FrameType) -> bool:
    """Each look at a frame's code calls the audit hooks, so a library's frames are told by their module's file."""
    file = frame.f_globals.get("__file__")
    return (not isinstance(file, str) or is_own(file)) and is_own_code(frame.f_code, frame.f_globals)


def own_frames() -> list[FrameType]:
    """Those of the app's code in this thread, the innermost first."""
    found: list[FrameType] = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if is_own_frame(frame):
            found.append(frame)
        frame = frame.f_back
    return found


def compile_own(source: str | bytes | ast.AST, file: str, flags: int = 0) -> CodeType:
    if compiler:
        return compiler(source, file, flags)
    return compile(source, file, "exec", flags, dont_inherit=True)  # type: ignore[arg-type,no-any-return]


def site_of(error: BaseException) -> Site | None:
    """The innermost line of the app's that it came through. AutoGen keeps that only in the text of its errors."""
    if isinstance(error, SyntaxError) and error.filename and is_own(error.filename):
        return Site.at(error.filename, error.lineno or 1)
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    text = "\n".join([str(error), *getattr(error, "__notes__", ())])
    places += [(file, int(line)) for file, line in re.findall(r'File "(.+?)", line (\d+)', text)]
    return next((Site.at(*place) for place in reversed(places) if is_own(place[0])), None)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and those that led to it."""
    for _ in range(20):
        if error is None:
            return
        yield error
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__ or error.__context__


def needs_service(error: BaseException) -> bool:
    """Whether a connection failed. Each client library has errors of its own for that."""
    pattern = r"the run is offline|[Cc]onnection refused|(could not|failed to|[Cc]annot) connect"
    return any(isinstance(each, ConnectionError) or re.search(pattern, str(each)) for each in _causes(error))
