"""The names that a contract declares. Any other name in it is a typo, and a typo must not switch a check off."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from rolecall._internal.contract.model import ContractSpec
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.document import Document
from rolecall._internal.errors import RolecallError
from rolecall._internal.names import BUILT_IN, fits, fold, is_glob, nearest
from rolecall._internal.yaml_files import Place


class DeclaredNames:
    def __init__(self, spec: ContractSpec, document: Document) -> None:
        self.spec = spec
        self.document, self.folder = document, document.folder
        self.complain = document.complain
        roles = spec.roles or {}
        tools = [tool for role in roles.values() for tool in role.tools]
        self.role_names = RoleNames({name: role.aliases for name, role in roles.items()}, tools)
        self._names = [name for role, entry in roles.items() for name in (role, *entry.aliases)]
        # What only a Run can show to be a typo: names by their noun, and the selectors that look into data.
        self.undeclared: dict[str, list[str]] = {}
        self.paths: list[tuple[Any, list[tuple[str, ...]]]] = []
        self.prompted: list[str] = []  # the roles whose prompts it asks about
        self._check_unique("roles", {name: [name, *role.aliases] for name, role in roles.items()})
        self._check_unique("messages", {name: [name] for name in spec.messages or {}})

    def _check_unique(self, key: str, names: dict[str, list[str]]) -> None:
        owners: dict[str, str] = {}
        for owner, spellings in names.items():
            for name in spellings:
                first = owners.setdefault(name if is_glob(name) else fold(name), owner)
                if first != owner:
                    self.complain((key, owner), f"{name} already means {first}")

    def attempt(self, place: Place, build: Callable[..., Any], *arguments: Any) -> Any:
        """Calls `build`, and turns its refusal into a fault at that place."""
        try:
            return build(*arguments)
        except (ValueError, RolecallError) as error:
            self.complain(place, str(error))
            return None

    def check_roles(self, place: Place, names: Sequence[str], also: str = "user") -> None:
        if self.spec.roles is not None:
            known = [*self._names, *sorted(BUILT_IN), also]
            self._check(place, names, known, "role")
        else:
            self.add_undeclared("role", names)

    def check_tools(self, place: Place, names: Sequence[str]) -> None:
        if self.spec.roles is not None:
            self._check(place, names, self.role_names.tools, "tool", " (no role lists it under tools)")
        else:
            self.add_undeclared("tool", names)

    def check_types(self, place: Place, names: Sequence[str]) -> None:
        if self.spec.messages is not None:
            self._check(place, names, list(self.spec.messages), "message type")
        else:
            self.add_undeclared("message type", names)
        for name in filter(is_glob, names):
            self.complain(place, f"a message type cannot be a glob: {name}")

    def check_not_tools(self, place: Place, types: Sequence[str]) -> None:
        """For a rule that would say nothing if a tool's bare name were taken for a type."""
        if self.spec.messages is not None:
            return
        for name in types:
            if fold(name) in map(fold, self.role_names.tools):
                self.complain(
                    place, f"{name} is a tool, so write {{tool: {name}}}; list a type of that name under messages"
                )

    def add_undeclared(self, noun: str, names: Sequence[str]) -> None:
        self.undeclared.setdefault(noun, []).extend(names)

    def _check(self, place: Place, names: Sequence[str], known: Sequence[str], noun: str, why: str = "") -> None:
        for index, name in enumerate(names):
            if not any(fits(name, other) or fits(other, name) or _overlap(name, other) for other in known):
                self.complain((*place, index), f"unknown {noun} {name}{why}; {nearest(name, known)}")


def _overlap(one: str, other: str) -> bool:
    """Whether two globs can cover the same name, as far as their two ends tell."""
    if not (is_glob(one) and is_glob(other)):
        return False
    (start, end), (other_start, other_end) = _ends_of(one), _ends_of(other)
    starts_alike = start.startswith(other_start) or other_start.startswith(start)
    return starts_alike and (end.endswith(other_end) or other_end.endswith(end))


def _ends_of(glob: str) -> tuple[str, str]:
    """What stands before its first wildcard and after its last, folded."""
    parts = [fold(part) if part.strip("_- ") else "" for part in re.split(r"[*?]", glob)]
    return parts[0], parts[-1]
