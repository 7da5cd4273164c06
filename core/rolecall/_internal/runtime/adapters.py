"""Finds the adapters, and installs each right after the app imports its framework."""

from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from types import ModuleType
from typing import Any

from rolecall._internal.intercept.patches import Patches


@cache
def _entries() -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group="rolecall._adapters"))


def adapters() -> list[Any]:
    """Each is a `kit.Adapter`."""
    return [entry.load() for entry in _entries()]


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
