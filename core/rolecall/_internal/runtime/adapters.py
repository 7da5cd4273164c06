"""Finds the adapters, and installs each right after the app imports its framework."""

import sys
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from types import ModuleType
from typing import Any

from rolecall._internal.intercept.patches import Patches

# The starts of the names of the modules with which an app asks a model itself.
MODEL_LIBRARIES = (
    *("openai", "anthropic", "google.genai", "google.generativeai", "litellm", "ollama", "groq", "mistralai"),
    *("cohere", "together", "botocore", "boto3", "azure.ai", "langchain", "instructor"),
)
_MODEL_PREFIXES = tuple(name + mark for name in MODEL_LIBRARIES for mark in "._")
# The frameworks that have no adapter, by their modules.
_OTHERS = {
    "ag2": "ag2 1, which is another framework than ag2 0.x and AutoGen 0.2,",
    "autogen_core": "autogen_core without AgentChat",
    **{name: name for name in ("agno", "atomic_agents", "camel", "dspy", "haystack", "llama_index", "metagpt", "phi")},
    **{name: name for name in ("semantic_kernel", "smolagents", "strands", "swarm", "swarms")},
}


@cache
def _entries() -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group="rolecall._adapters"))


def adapters() -> list[Any]:
    """Each is a `kit.Adapter`."""
    return [entry.load() for entry in _entries()]


def imported() -> list[Any]:
    """Those whose frameworks the app has imported. It loads no other."""
    return [each for entry in _entries() if entry.name in sys.modules and (each := entry.load()).is_imported]


def is_of_framework(module: str) -> bool:
    return any(f"{module}.".startswith(f"{name}.") for adapter in imported() for name in adapter.modules)


def is_of_model_library(module: str) -> bool:
    """`langchain_openai` is, and an app's `instructors` is not."""
    return f"{module}.".startswith(_MODEL_PREFIXES)


def without_adapter(is_own: Callable[[str], bool]) -> str | None:
    """A framework that the app has imported, and that has none."""
    names = (name for name in _OTHERS if name != "autogen_core" or "autogen_agentchat" not in sys.modules)
    files = ((name, getattr(sys.modules[name], "__file__", None) or "<") for name in names if name in sys.modules)
    return next((_OTHERS[name] for name, file in files if not is_own(file)), None)


def packages() -> list[str]:
    """Their names, without importing them."""
    return [entry.module for entry in _entries()]


def install(patches: Patches) -> None:
    for entry in _entries():
        patches.on_import(entry.name, partial(_install, entry, patches))


def _install(entry: EntryPoint, patches: Patches, framework: ModuleType) -> None:
    entry.load().install(patches, framework)


def silence(patches: Patches) -> None:
    for adapter in adapters():
        for name, value in adapter.quiet.items():
            patches.setenv(name, value)
