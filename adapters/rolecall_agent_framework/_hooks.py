"""What the core calls."""

from typing import Any

from rolecall.capture._patches import Patches
from rolecall_agent_framework import _agents, _tools, _workflows


def install(patches: Patches) -> None:
    for part in (_workflows, _agents, _tools):
        part.install(patches)


def read(result: Any) -> None:
    """A workflow's result keeps too little to judge: only its outputs."""
