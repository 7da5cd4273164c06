"""Hides the secrets in what an app prints.

`sys.stdout` and `sys.stderr` write straight to the real streams, so that nothing is lost if the app is killed. Native
code and the app's own programs write to descriptors 1 and 2, which become pipes that a thread passes on.
"""

import _thread
import contextlib
import importlib
import io
import os
import re
import select
import sys
import threading
from typing import Any

from rolecall._internal.secrets.printing import hide_bytes

# A streamed reply prints a key in pieces, so a word waits for its end. That of a prompt never comes.
_WAIT_FOR_WORD = 0.2  # seconds
_LONGEST_WORD = 4096
_MOST_READS = 32  # enough to empty a pipe or a terminal
_WORD = re.compile(rb"[!-~]*")
_CAN_RELAY = os.name == "posix"  # Windows cannot wait on a pipe


class Output:
    def __init__(self) -> None:
        importlib.import_module("re2")  # now, since the app may change `sys.path`
        self._streams = [_Stream(1), _Stream(2)]
        self._texts = []  # one that is collected would close its stream, which the app may have wrapped anew
        for name, stream in zip(("stdout", "stderr"), self._streams, strict=True):
            encoding = getattr(getattr(sys, name), "encoding", None)
            self._texts.append(io.TextIOWrapper(stream, encoding, "backslashreplace", line_buffering=True))
            setattr(sys, name, self._texts[-1])
            if _CAN_RELAY:  # not a `Thread`, since an app may wait for all of those
                _thread.start_new_thread(stream.relay, ())

    def finish(self) -> None:
        for stream in self._streams:
            stream.release()


class _Stream(io.RawIOBase):
    def __init__(self, descriptor: int) -> None:
        self.name, self.mode = ("<stdout>", "<stderr>")[descriptor - 1], "wb"
        self._descriptor, self._real, self._pid = descriptor, os.dup(descriptor), os.getpid()
        self._held, self._has_grown = b"", False
        self._lock = threading.RLock()
        self._pipe: int | None = None
        if _CAN_RELAY:
            self._pipe, writing = _terminal_like(descriptor) if os.isatty(descriptor) else os.pipe()
            os.set_blocking(self._pipe, False)
            os.dup2(writing, descriptor)
            os.close(writing)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._real)

    def write(self, data: Any) -> int:
        raw = bytes(data)
        if os.getpid() != self._pid:  # a fork has no thread, and its lock may never be released
            _write_all(self._descriptor, hide_bytes(raw))
            return len(raw)
        with self._lock:
            self._drain()  # what a program printed earlier comes first
            self._take(raw)
        return len(raw)

    def relay(self) -> None:
        with contextlib.suppress(OSError):
            while self._pipe is not None:
                self._has_grown = False
                is_ready = select.select([self._pipe], [], [], _WAIT_FOR_WORD)[0]
                with self._lock, contextlib.suppress(BrokenPipeError):
                    if is_ready:
                        self._drain()
                    elif not self._has_grown:
                        self._pass_on(len(self._held))

    def release(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._drain()
            self._pass_on(len(self._held))

    def _drain(self) -> None:
        """It stops in time, since a program may print without end."""
        for _ in range(_MOST_READS):
            if self._pipe is None:
                return
            try:
                data = os.read(self._pipe, 1 << 16)
            except BlockingIOError:
                return
            except OSError:  # how a terminal says that its other end is closed
                data = b""
            if not data:  # the app has pointed the descriptor elsewhere
                self._pipe = None
            self._take(data)

    def _take(self, data: bytes) -> None:
        self._held, self._has_grown = self._held + data, True
        last_word = _WORD.match(self._held[-_LONGEST_WORD:][::-1])
        waits = last_word.end() if last_word and self._pipe is not None else 0
        self._pass_on(len(self._held) - waits)

    def _pass_on(self, count: int) -> None:
        ready, self._held = self._held[:count], self._held[count:]
        _write_all(self._real, hide_bytes(ready))


def _terminal_like(descriptor: int) -> tuple[int, int]:
    """A program that would have printed to a terminal still does."""
    import termios

    ours, theirs = os.openpty()
    settings = termios.tcgetattr(theirs)
    settings[1] &= ~termios.OPOST  # the real terminal does that
    termios.tcsetattr(theirs, termios.TCSANOW, settings)
    termios.tcsetwinsize(theirs, termios.tcgetwinsize(descriptor))
    return ours, theirs


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]
