"""What the core calls."""

from functools import cache
from types import ModuleType
from typing import Any

from rolecall._internal.intercept.patches import Patches
from rolecall_langgraph import _ADAPTER
from rolecall_langgraph import graphs as _graphs
from rolecall_langgraph import models as _models
from rolecall_langgraph import nodes as _nodes
from rolecall_langgraph import private as _private
from rolecall_langgraph import tools as _tools


def install(patches: Patches) -> None:
    # LangChain's version is not pinned, so its agents may lack these. Without a review, no call counts as approved.
    def reviews(module: ModuleType) -> None:
        if hasattr(module.HumanInTheLoopMiddleware, _private.DECIDE):
            patches.around(module.HumanInTheLoopMiddleware, _private.DECIDE, _tools.decide)

    def formats(module: ModuleType) -> None:
        if parser := getattr(module, _private.FORMAT_PARSER, None):
            patches.around(parser, "parse", _models.parse)
        if hasattr(module, _private.FORMAT_ERROR):
            patches.around(module, _private.FORMAT_ERROR, _models.reject)

    @cache
    def rest() -> None:
        """What cannot be imported while `langgraph.pregel` still is, goes in before the first graph runs."""
        try:
            patches.around(*_private.choose_branch(), _nodes.choose_branch)
            _tools.install(patches)
            _models.install(patches)
            patches.on_import(_private.AGENT_MODULE, formats)
            patches.on_import(_private.REVIEW_MODULE, reviews)
        except (ImportError, AttributeError) as error:
            raise _ADAPTER.lacking(error) from None

    _graphs.install(patches, rest)
    for module, name in _private.RUN_NODE:
        patches.around(module, name, _nodes.run_node)
    for loop, name in _private.READ_CACHE:
        patches.around(loop, name, _nodes.read_cache)


def read(result: Any) -> None:
    """A graph's result is a plain dict. Save its messages, and read the file."""
