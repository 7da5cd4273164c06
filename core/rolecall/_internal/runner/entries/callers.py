"""Tells whether the app's own code has made a call, and not a library for ends of its own."""

import sys
from types import FrameType

from rolecall._internal.runtime.own_code import is_own


def is_called_by_app(*through: str) -> bool:
    """`through` names the packages that only do what their caller tells them to."""
    frame: FrameType | None = sys._getframe()
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in ("rolecall", "wrapt", *through):
        if frame.f_code.co_name == "_run_once":  # an event loop's own work, whoever has started the loop
            return False
        frame = frame.f_back
    return frame is not None and is_own(frame.f_code.co_filename)
