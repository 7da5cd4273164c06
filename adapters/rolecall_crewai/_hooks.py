"""What the core calls."""

from rolecall.capture._patches import Patches
from rolecall_crewai import _agents, _crews, _flows, _memory, _private, _tools
from rolecall_crewai._results import read

__all__ = ["install", "read"]


def install(patches: Patches) -> None:
    _private.check()
    for part in (_flows, _crews, _agents, _tools, _memory):
        part.install(patches)
