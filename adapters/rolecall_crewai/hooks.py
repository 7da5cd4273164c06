"""What the core calls."""

from rolecall._internal.intercept.patches import Patches
from rolecall_crewai import agents as _agents
from rolecall_crewai import crews as _crews
from rolecall_crewai import flows as _flows
from rolecall_crewai import memory as _memory
from rolecall_crewai import private as _private
from rolecall_crewai import tools as _tools
from rolecall_crewai.results import read

__all__ = ["install", "read"]


def install(patches: Patches) -> None:
    _private.check()
    for part in (_flows, _crews, _agents, _tools, _memory):
        part.install(patches)
