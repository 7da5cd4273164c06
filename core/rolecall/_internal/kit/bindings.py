"""What an adapter patches or reads in its framework."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from types import CodeType, ModuleType
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rolecall._internal.intercept.patches import Patches, Wrapper
from rolecall._internal.kit.hooks import Hook
from rolecall._internal.runtime.scope import Scope


@dataclass(frozen=True, eq=False)
class Binding:
    """`target` is `module:name` or `module:Class.name`. Without a `hook`, it is a name that the adapter only reads."""

    target: str
    hook: Hook | None = None
    versions: str | None = ""  # that must have it, as in `>=1.9`; None if none must. Any that has it is patched.
    if_imported: bool = False  # its module needs a package that the app may not have, so we never import it
    overrides: bool = False  # it is patched in subclasses too
    starts_team: bool = False  # its hook may open a team or a turn, which a protected process refuses outside a guard
    scope_of: Callable[..., Scope | None] | None = None  # for a function that the framework calls outside our context

    @property
    def module(self) -> str:
        return self.target.partition(":")[0]

    def is_required(self, version: Version) -> bool:
        return self.versions is not None and SpecifierSet(self.versions).contains(version, prereleases=True)

    def bind(self, module: ModuleType, patches: Patches, wrapper: Wrapper | None) -> None:
        """Raises AttributeError if the target is not there."""
        *path, name = self.target.partition(":")[2].split(".")
        owner: Any = reduce(getattr, path, module)
        if wrapper is None:
            if not (hasattr(owner, name) or _is_of_instances(owner, name)):
                raise AttributeError(name)
        elif self.overrides:
            if not any(hasattr(kind, name) for kind in (owner, *owner.__subclasses__())):
                raise AttributeError(name)
            patches.wrap_overrides(owner, name, wrapper)
        elif path:
            patches.wrap(owner, name, wrapper)
        else:
            patches.wrap_everywhere(module, name, wrapper)


def _is_of_instances(kind: Any, name: str) -> bool:
    """Whether pydantic declares the attribute, or a method of the class names it."""
    if any(name in getattr(kind, table, ()) for table in ("__private_attributes__", "model_fields")):
        return True
    methods = (each for owner in getattr(kind, "__mro__", ()) for each in vars(owner).values())
    codes = (getattr(getattr(method, "__wrapped__", method), "__code__", None) for method in methods)
    return any(isinstance(code, CodeType) and name in code.co_names for code in codes)
