"""Finds the adapters, and installs each right after the app imports its framework."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, PackageNotFoundError, entry_points, version
from types import ModuleType
from typing import Any

from rolecall._internal.errors import RolecallError, describe
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runtime.scope import current


@dataclass(frozen=True)
class Adapter:
    """What an adapter package says of itself, without importing its framework."""

    name: str  # of the framework, in Runs, and of our extra
    distribution: str
    versions: tuple[str, str]  # at least, and below
    modules: tuple[str, ...]  # the top-level modules that the extra brings
    hooks: str  # a module with `install(patches)`, and `read(result)` for a result in memory
    template: str  # a module with `app(blueprint)` and `HANDS_OFF`, for `port`
    quiet: Mapping[str, str] = field(default_factory=dict)  # environment that turns its telemetry off

    def load(self, framework: ModuleType | None = None) -> Any:
        """The hooks. Raises RolecallError for a version of the framework that they were not written for."""
        try:
            found = [version(self.distribution)]
        except PackageNotFoundError:
            found = []
        for each in filter(None, (getattr(framework, "__version__", None), *found)):
            if not _numbers(self.versions[0]) <= _numbers(each) < _numbers(self.versions[1]):
                raise self.unsupported(f"{self.distribution} {each} is not supported")
        try:
            return import_module(self.hooks)
        except (ImportError, AttributeError) as error:
            raise self.lacking(error) from None

    def lacking(self, error: Exception) -> RolecallError:
        return self.unsupported(f"this {self.distribution} lacks what Rolecall hooks into ({describe(error)})")

    def unsupported(self, cause: str) -> RolecallError:
        low, high = self.versions
        return RolecallError(f"{cause}; Rolecall works with {self.distribution}>={low},<{high}")


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", text)[:3])


@cache
def _entries() -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group="rolecall._adapters"))


def adapters() -> list[Adapter]:
    return [entry.load() for entry in _entries()]


def install(patches: Patches) -> None:
    for entry in _entries():
        patches.on_import(entry.name, _installer(entry, patches))


def silence(patches: Patches) -> None:
    for adapter in adapters():
        for name, value in adapter.quiet.items():
            patches.setenv(name, value)


def _installer(entry: EntryPoint, patches: Patches) -> Callable[[ModuleType], None]:
    def install(framework: ModuleType) -> None:
        adapter = entry.load()
        try:
            try:
                adapter.load(framework).install(patches)
            except AttributeError as error:
                raise adapter.lacking(error) from None
        except RolecallError as error:  # a run that is half captured could pass for the wrong reason
            if scope := current():
                scope.fail(error)
            raise

    return install
