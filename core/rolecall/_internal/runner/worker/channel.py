"""Messages between Rolecall and a worker."""

import contextlib
import os
import pickle
import threading
from typing import Any


class Channel:
    """It owns the two descriptors."""

    def __init__(self, reading: int, writing: int) -> None:
        self._reading, self._writing = open(reading, "rb"), open(writing, "wb", buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()

    def send(self, message: Any) -> None:
        """If the other end has gone, the next `receive` shows that."""
        data = memoryview(pickle.dumps(message))
        with self._lock, contextlib.suppress(OSError, ValueError):
            while data:
                data = data[self._writing.write(data) :]

    def receive(self) -> Any:
        """None if the other end has gone."""
        try:
            return None if self._reading.closed else pickle.load(self._reading)
        except (EOFError, OSError, pickle.UnpicklingError):
            return None

    def keep_from_forks(self) -> None:
        """A process that the app forks must not speak for the worker, or hide that the worker has ended."""
        descriptors = self._reading.fileno(), self._writing.fileno()

        def cut() -> None:
            nothing = os.open(os.devnull, os.O_RDWR)
            for descriptor in descriptors:
                os.dup2(nothing, descriptor, inheritable=False)
            os.close(nothing)

        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=cut)

    def __del__(self) -> None:
        """Only now, since closing it would wait for a thread that is reading."""
        self._reading.close()
        self._writing.close()
