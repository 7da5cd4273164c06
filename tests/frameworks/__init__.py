"""What the shared tests must know of each framework. Each has a module here, which imports nothing of the framework."""

import pkgutil
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module, metadata

from packaging.specifiers import SpecifierSet

# What nearly every app loads that asks OpenAI.
OPENAI = ["openai.resources.chat", "openai.resources.responses", "httpx", "httpcore"]


@dataclass(frozen=True)
class Framework:
    distributions: Mapping[str, str]  # any of which has it, each with the versions that do
    module: str  # that an app imports
    libraries: list[str]  # that nearly every app on it loads, and so a warm process does
    patched: tuple[str, str]  # a module, and a name in it that the adapter patches
    # The desk of `apps.py`: a clerk and then an auditor, who both have TOOLS, and of whom the first is given TASK.
    desk: str
    to_define: tuple[str, ...]  # old and new texts, in turn, that make a desk which starts nothing
    clerk: str  # an app that only defines a team of one clerk, with no tools
    maker: str  # imports as `Maker` the class that makes a team
    builder: str = "team"  # the function of its conformance desk that makes one
    starts_with: str = "run"  # the method that starts one
    agent_class: str | None = "Agent"
    handoff: Callable[[str], dict] = lambda target: {f"transfer_to_{target}": {}}  # a model's call
    own_code: tuple[str, str] = ("clerk", "clerk")  # the role of a step's own code, and its entry in a script
    shares_run: bool = False  # the desk is agents with no team around them, whose Run ends only with the capture
    lacks: Mapping[str, str] = field(default_factory=dict)  # each feature with the versions that cannot do it

    @cached_property
    def installed(self):
        """Its distribution, or None."""
        for name, versions in self.distributions.items():
            if (found := next(iter(metadata.distributions(name=name)), None)) and found.version in SpecifierSet(
                versions
            ):
                return found
        return None


FRAMEWORKS = {each.name: import_module(f"{__name__}.{each.name}").FRAMEWORK for each in pkgutil.iter_modules(__path__)}


def libraries_in(sources):
    """The modules that a warm process may load for an app with these files."""

    def is_imported(name):
        return any(re.search(rf"\b(import|from) {name}\b", source) for source in sources)

    found = [name for each in FRAMEWORKS.values() if is_imported(each.module) for name in each.libraries]
    return tuple(found or (OPENAI if is_imported("openai") else ()))
