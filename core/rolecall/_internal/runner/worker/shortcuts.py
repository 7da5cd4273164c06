"""Work that libraries do in every try, and that no try needs."""

from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runtime.adapters import adapters

_between_tries: list[Any] = []


def install() -> None:
    """For the life of the worker."""
    patches = Patches()
    for adapter in adapters():
        if find_spec(f"{adapter.package}.between_tries"):
            patches.on_import(adapter.modules[0], partial(_prepare, adapter, patches))


def adapters_between_tries() -> list[Any]:
    """The `between_tries` module of each adapter whose framework is loaded."""
    return _between_tries


def _prepare(adapter: Any, patches: Patches, framework: ModuleType) -> None:
    with suppress(Exception):  # the try itself says what is wrong with the framework
        _between_tries.append(part := adapter.load("between_tries"))
        part.prepare(patches.wrap)
