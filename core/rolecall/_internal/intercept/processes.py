"""Keeps the processes of `multiprocessing` under the hooks."""

import sys
from typing import Any

from rolecall._internal.intercept.patches import Patches


def fork_by_default(patches: Patches) -> None:
    """A fork has its parent's hooks. From Python 3.14, the default on Linux is a new interpreter, which has none.

    A start method that the app names is kept.
    """

    def change_default(module: Any) -> None:
        default = module._default_context
        patches.set(default, "_default_context", default.get_context("fork"))
        if default.get_start_method(allow_none=True) is None:
            patches.callback(forget_use, default)

    def forget_use(default: Any) -> None:
        """The first use of the default fixes it for the process."""
        if default.get_start_method(allow_none=True) == "fork":
            default.set_start_method(None, force=True)

    if sys.platform == "linux" and sys.version_info >= (3, 14):
        patches.on_import("multiprocessing.context", change_default)
