"""What the core calls."""

from functools import cache
from typing import Any

from rolecall._internal.intercept.patches import Patches
from rolecall_agent_framework import agents as _agents
from rolecall_agent_framework import orchestrations as _orchestrations
from rolecall_agent_framework import tools as _tools
from rolecall_agent_framework import workflows as _workflows


def install(patches: Patches) -> None:
    # The orchestrations may be the very import that loads the adapter, so they wait for the first workflow.
    _workflows.install(patches, cache(lambda: _orchestrations.install(patches)))
    _agents.install(patches)
    _tools.install(patches)


def read(result: Any) -> None:
    """A workflow's result keeps too little to judge: only its outputs."""
