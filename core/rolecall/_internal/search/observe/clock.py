"""Sees that a try ends in time: it shortens the app's pauses, and stops an app that only waits."""

import asyncio
import re
import sys
import threading
import time
from collections.abc import Callable
from functools import cache
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runtime.own_code import is_own, needs_service
from rolecall._internal.runtime.session import Session
from rolecall._internal.search.observe.trace import Trace

_TICK = 0.1  # seconds
_WORK = 0.004  # of CPU time in one tick, above which the app is busy
_IDLE = 1.0  # without work, after which an app whose teams have ended is only waiting
_IDLE_BEFORE_A_TEAM = 8.0
_LONGEST_SLEEP = 0.01
_RETRIES = re.compile("tenacity|retry|retries|back_?off")  # in the name of a library's module or function


class Limits(NamedTuple):
    deadline: float  # as `time.time()`, for the whole search
    seconds: float  # for this try
    skip_sleeps: bool = True  # the app's pauses are cut short, and so is its waiting
    busy_seconds: float = 5.0  # for which it may compute after its teams have ended, with no import and no request
    waits_at_end: bool = False  # as an earlier try has shown


def keep_time(patches: Patches, limits: Limits, session: Session, trace: Trace, stop: Callable[[str], None]) -> None:
    if limits.skip_sleeps:
        _shorten_sleeps(patches)
    is_over = threading.Event()
    watcher = threading.Thread(target=_watch, args=(limits, session, trace, stop, is_over), daemon=True)
    watcher.start()
    patches.callback(watcher.join)
    patches.callback(is_over.set)


def _watch(limits: Limits, session: Session, trace: Trace, stop: Callable[[str], None], over: threading.Event) -> None:
    began = busy_at = progressed_at = time.time()
    progress, used = (0, 0), time.process_time()
    idle_at_end = 3 * _TICK if limits.waits_at_end else _IDLE
    while not over.wait(_TICK):
        now, spent = time.time(), time.process_time()
        if now >= min(limits.deadline, began + limits.seconds):
            return stop(f"timed out: still running after {now - began:.0f} s")
        if spent - used > _WORK:
            busy_at = now
        used = spent
        has_ended = bool(session.sure_runs) and not session.is_busy
        before, progress = progress, (len(sys.modules), len(trace.events))
        if progress != before or not has_ended:
            progressed_at = now
        idle_seconds = idle_at_end if has_ended else _IDLE_BEFORE_A_TEAM
        is_waiting = now - busy_at > idle_seconds
        if limits.skip_sleeps and (is_waiting or now - progressed_at > limits.busy_seconds):
            if has_ended:
                trace.lingered = "waiting" if is_waiting else "busy"
            return stop("the app does not end: it waits for something that does not come")
    return None


def _shorten_sleeps(patches: Patches) -> None:
    for sleep in (time.sleep, asyncio.sleep):
        brief = _shortened(sleep)
        for module in _modules_with(sleep):
            patches.set(module, "sleep", brief)


@cache
def _modules_with(sleep: Callable[..., Any]) -> list[ModuleType]:
    """Its own, and those that have imported it by name. One that a try imports gets the short one, and keeps it."""
    modules = (each for each in list(sys.modules.values()) if type(each) is ModuleType)
    return [each for each in modules if vars(each).get("sleep") is sleep]


def _shortened(sleep: Callable[..., Any]) -> Callable[..., Any]:
    """For the app's own pauses, and those between retries."""

    def brief(seconds: float, *args: Any, **kwargs: Any) -> Any:
        may_shorten = seconds > _LONGEST_SLEEP and _is_needless_pause(sys._getframe(1))
        return sleep(min(seconds, _LONGEST_SLEEP) if may_shorten else seconds, *args, **kwargs)

    return brief


def _is_needless_pause(caller: FrameType) -> bool:
    function = f"{caller.f_globals.get('__name__')}.{caller.f_code.co_name}"
    if is_own(caller.f_code.co_filename) or _RETRIES.search(function):
        return True
    return (error := sys.exception()) is not None and needs_service(error)
