"""What the core calls."""

from functools import cache
from typing import Any

from rolecall._errors import RolecallError
from rolecall.capture._patches import Patches
from rolecall_langgraph import _ADAPTER, _graphs, _nodes, _private, _tools


def install(patches: Patches) -> None:
    @cache
    def rest() -> None:
        """What cannot be imported while `langgraph.pregel` still is, goes in before the first graph runs."""
        try:
            patches.around(*_private.choose_branch(), _nodes.choose_branch)
            _tools.install(patches)
        except (ImportError, AttributeError) as error:
            raise RolecallError(str(_ADAPTER.lacking(error))) from None

    _graphs.install(patches, rest)
    for module, name in _private.RUN_NODE:
        patches.around(module, name, _nodes.run_node)


def read(result: Any) -> None:
    """A graph's result is a plain dict. Save its messages, and read the file."""
