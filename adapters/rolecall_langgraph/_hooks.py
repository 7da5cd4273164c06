"""What the core calls."""

from functools import cache
from types import ModuleType
from typing import Any

from langchain_core import language_models

from rolecall._errors import RolecallError
from rolecall.capture._patches import Patches
from rolecall_langgraph import _ADAPTER, _failures, _graphs, _nodes, _private, _tools


def install(patches: Patches) -> None:
    def reviews(module: ModuleType) -> None:
        # LangChain's version is not pinned. Without this hook no call counts as approved, which is the safe side.
        if hasattr(module.HumanInTheLoopMiddleware, _private.DECIDE):
            patches.around(module.HumanInTheLoopMiddleware, _private.DECIDE, _nodes.decide)

    @cache
    def rest() -> None:
        """What cannot be imported while `langgraph.pregel` still is, goes in before the first graph runs."""
        try:
            patches.around(*_private.choose_branch(), _nodes.choose_branch)
            _tools.install(patches)
            for name in ("generate", "agenerate"):
                patches.around(language_models.BaseChatModel, name, _failures.ask_model)
            patches.on_import(_private.REVIEW_MODULE, reviews)
        except (ImportError, AttributeError) as error:
            raise RolecallError(str(_ADAPTER.lacking(error))) from None

    _graphs.install(patches, rest)
    for module, name in _private.RUN_NODE:
        patches.around(module, name, _nodes.run_node)


def read(result: Any) -> None:
    """A graph's result is a plain dict. Save its messages, and read the file."""
