"""Notes the text that the app hands to a shell or to another Python. Isolation keeps them from starting."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from rolecall._internal.files import text_or_nothing
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runtime.own_code import Site, is_own
from rolecall._internal.search.observe.marks import MARK
from rolecall._internal.search.observe.trace import SinkKind
from rolecall._internal.search.observe.writer import TraceWriter

_INTERPRETERS: dict[SinkKind, re.Pattern[str]] = {
    "shell": re.compile(r"(ba|z|da)?sh|cmd|powershell|pwsh"),
    "python": re.compile(r"py(thon[\d.]*)?"),
}
_STARTERS = ("subprocess", "asyncio", "os", "rolecall")  # these start what their caller tells them to
_LONGEST_PROGRAM = 1 << 20


def watch(patches: Patches, writer: TraceWriter) -> None:
    """With plain functions, since isolation judges a program by the frames that have led to it."""
    open_process, communicate, system = subprocess.Popen.__init__, subprocess.Popen.communicate, os.system

    def note(kind: SinkKind | None, text: Any) -> None:
        if kind and isinstance(text, str | bytes) and MARK.search(code := os.fsdecode(text)):
            writer.sink(kind, "a program", code, _own_caller())

    def opening(process: Any, args: Any, *more: Any, **options: Any) -> None:
        words = [args] if isinstance(args, str | bytes | os.PathLike) else (args := list(args))
        if options.get("shell"):
            note("shell", words[0])
        elif kind := _interpreter(words):
            note(kind, _program(words[1:], options.get("cwd")))
        if MARK.search(line := " ".join(map(str, words))):
            writer.sink("arguments", "a program", line)
        open_process(process, args, *more, **options)

    def communicating(process: Any, input: Any = None, *more: Any, **options: Any) -> Any:
        if isinstance(process.args, list) and all(str(word).startswith("-") for word in process.args[1:]):
            note(_interpreter(process.args), input)
        if input:
            writer.sink("arguments", "a program", os.fsdecode(input))
        return communicate(process, input, *more, **options)

    def running(command: Any) -> int:
        note("shell", command)
        return system(command)

    patches.set(subprocess.Popen, "__init__", opening)
    patches.set(subprocess.Popen, "communicate", communicating)
    patches.set(os, "system", running)


def _interpreter(words: list[Any]) -> SinkKind | None:
    name = os.path.basename(os.fsdecode(words[0])).lower().removesuffix(".exe") if words else ""
    return next((kind for kind, pattern in _INTERPRETERS.items() if pattern.fullmatch(name)), None)


def _program(words: list[Any], folder: Any) -> str | None:
    """What follows `-c`, or else what is in the first file. The other words are only its arguments."""
    texts = [os.fsdecode(word) for word in words]
    for n, text in enumerate(texts):
        if text.lower() in ("-c", "-lc", "/c", "-command"):
            return "".join(texts[n + 1 : n + 2])
        if not text.startswith("-"):
            return text_or_nothing(Path(folder or "", text), _LONGEST_PROGRAM) or None
    return None


def _own_caller() -> Site | None:
    """None if a library starts the program."""
    frame: Any = sys._getframe()
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _STARTERS:
        frame = frame.f_back
    return Site.at(frame.f_code.co_filename, frame.f_lineno) if frame and is_own(frame.f_code.co_filename) else None
