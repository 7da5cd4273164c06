"""The roles of a contract, and which of them a name in a Run or a script means."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from rolecall._internal.names import BUILT_IN, fits, fold, is_glob


class RoleNames:
    def __init__(self, aliases: Mapping[str, Sequence[str]], tools: Sequence[str] = ()) -> None:
        pairs = [(name, role) for role, others in aliases.items() for name in (role, *others)]
        self.roles = frozenset(aliases)
        self.tools = tools  # that any of them may use
        self._exact = {fold(name): role for name, role in pairs if not is_glob(name)}
        self._globs = [(name, role) for name, role in pairs if is_glob(name)]
        self.resolve = lru_cache(maxsize=4096)(self._resolve)

    def _resolve(self, name: str) -> str:
        """The declared role that a name means, or else the name folded."""
        key = fold(name)
        if key in self._exact:
            return self._exact[key]
        if key in BUILT_IN or key == "team":  # a glob means agents
            return key
        return next((role for glob, role in self._globs if fits(glob, name)), key)

    def as_declared(self, name: str) -> str:
        """As the contract spells it, if it is one of its roles."""
        role = self.resolve(name)
        return role if role in self.roles else name

    def means(self, pattern: str, name: str) -> bool:
        """Whether a role, an alias or a glob in a contract covers a name in a Run."""
        role = self.resolve(name)
        if is_glob(pattern):
            return fits(pattern, name) or (role in self.roles and fits(pattern, role))
        return self.resolve(pattern) == role
