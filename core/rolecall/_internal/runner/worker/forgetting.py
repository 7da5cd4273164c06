"""Puts Python's own state back as it was before a worker's first try."""

import asyncio
import builtins
import gc
import linecache
import logging
import os
import random
import signal
import sys
import threading
import typing
import warnings
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES
from typing import Any

from rolecall._internal.intercept.patches import patched_modules
from rolecall._internal.runner.job import App
from rolecall._internal.runner.worker.libraries import drop_half_imported, package_of
from rolecall._internal.runtime.own_code import is_own

_ATTRIBUTES = {
    sys: ("stdin", "stdout", "stderr", "argv", "path", "excepthook"),
    threading: ("excepthook",),
    builtins: ("print", "input", "open"),
    warnings: ("showwarning",),
}
_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGALRM", "SIGCHLD", "SIGUSR1", "SIGUSR2")
_UNTOUCHED_LOGGER: Any = [], [], logging.NOTSET, True, False


class Baseline:
    def __init__(self, app: App) -> None:
        _forget_event_loop()  # a fork has its parent's
        self._package = package_of(app)
        self._modules, self._frozen_at = dict(sys.modules), len(sys.modules)
        self._path, self._argv, self._folder = list(sys.path), list(sys.argv), os.getcwd()
        self._environment, self._recursion_limit = dict(os.environ), sys.getrecursionlimit()
        self._attributes = [
            (owner, name, getattr(owner, name)) for owner, names in _ATTRIBUTES.items() for name in names
        ]
        numbers = [getattr(signal, name) for name in _SIGNALS if hasattr(signal, name)]
        self._handlers = {number: signal.getsignal(number) or signal.SIG_DFL for number in numbers}
        self._filters = list(warnings.filters)
        self._loggers = {
            each: (list(each.handlers), list(each.filters), each.level, each.propagate, each.disabled)
            for each in _loggers()
        }

    def restore(self) -> bool:
        """False if the app has changed what cannot be put back."""
        for owner, name, value in self._attributes:
            setattr(owner, name, value)
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if hasattr(signal, "alarm"):
            signal.alarm(0)
        os.chdir(self._folder)
        self._restore_environment()
        self._restore_logging()
        can_import_again = self._forget_modules()
        sys.path[:], sys.argv[:] = self._path, self._argv
        sys.setrecursionlimit(self._recursion_limit)
        warnings.filters[:] = self._filters  # type: ignore[index]
        _forget_event_loop()
        random.seed()
        gc.enable()
        return can_import_again and not (sys.stdin.closed or sys.stdout.closed or sys.stderr.closed)

    def freeze_new_libraries(self) -> None:
        """Or each collection would walk through all that a try has imported."""
        if len(sys.modules) > self._frozen_at:
            self._frozen_at = len(sys.modules)
            gc.freeze()

    def _restore_environment(self) -> None:
        now = dict(os.environ)
        for name in now.keys() - self._environment.keys():
            del os.environ[name]
        os.environ.update(self._environment.items() - now.items())

    def _restore_logging(self) -> None:
        for each in _loggers():
            handlers, filters, each.level, each.propagate, each.disabled = self._loggers.get(each, _UNTOUCHED_LOGGER)
            each.handlers[:], each.filters[:] = handlers, filters
        logging.disable(logging.NOTSET)  # it also clears what the loggers have cached of their levels

    def _forget_modules(self) -> bool:
        """The libraries that the try has imported stay. False if one of the app's own cannot be imported again."""
        new = {name: _places(sys.modules[name]) for name in list(sys.modules) if name not in self._modules}
        own = {
            name: places
            for name, places in new.items()
            if name.partition(".")[0] == self._package or any(map(is_own, places))
        }
        for name in own:
            del sys.modules[name]
        sys.modules.update(self._modules)  # with `__main__`, and any that the app has replaced
        sys.modules.update(patched_modules)
        drop_half_imported(new)
        if len(new) > len(own):
            self._modules = dict(sys.modules)
        for cache in (sys.path_importer_cache, linecache.cache):
            for place in [each for each in cache if is_own(each + os.sep)]:
                del cache[place]
        for clear in getattr(typing, "_cleanups", ()):  # its caches hold the app's classes, and so all its objects
            clear()
        is_native = any(place.endswith(tuple(EXTENSION_SUFFIXES)) for places in own.values() for place in places)
        return not is_native and own.keys().isdisjoint(patched_modules)  # as a framework is, in a clone of its own


def _places(module: Any) -> list[str]:
    """Its file, or the folders of a namespace package. It asks the module nothing, since a lazy one would load."""
    with suppress(Exception):
        names = object.__getattribute__(module, "__dict__")
        places = [names["__file__"]] if names.get("__file__") else list(names.get("__path__", ()))
        return [each for each in places if isinstance(each, str) and os.path.isabs(each)]
    return []


def _loggers() -> list[logging.Logger]:
    named = list(logging.root.manager.loggerDict.values())
    return [logging.root, *(each for each in named if isinstance(each, logging.Logger))]


def _forget_event_loop() -> None:
    """After `asyncio.run`, `get_event_loop` would raise."""
    asyncio._set_running_loop(None)
    with warnings.catch_warnings(action="ignore"):
        asyncio.set_event_loop_policy(None)
