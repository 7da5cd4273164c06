"""What an adapter says of itself, and how it is installed: whole, or not at all."""

import json
import os
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType
from typing import Any

from packaging.version import Version

from rolecall._internal.errors import RolecallError, describe
from rolecall._internal.intercept.patches import Patches, Wrapper
from rolecall._internal.kit.bindings import Binding
from rolecall._internal.kit.hooks import wrapper_for
from rolecall._internal.kit.proof import why_unproven
from rolecall._internal.runtime.own_code import is_own
from rolecall._internal.runtime.scope import Scope, current


@dataclass(eq=False)
class Adapter:
    """It is made without importing the framework. `package` has three modules, which are imported when needed:

    - `bindings`, with `BINDINGS`, `offered_names(tool)`, which gives the names under which a model may be offered a
      `tool_class`, and `read(result)` if a result in memory can be read as a Run
    - `proof`, with `call_tool(name, function)`, which has an agent call that tool, without a provider
    - `start`, with `rank(thing)`, which is 0 for what is no team and 1 for an agent, and `start(thing, task)`

    Its `port.py.jinja`, if it has one, is the app that `port` writes.
    """

    name: str  # of the framework, in Runs, and of our extra
    package: str
    distributions: tuple[str, ...]  # any of which has the framework
    oldest: str
    newest_tested: str
    modules: tuple[str, ...]  # that the extra brings. The first is the framework's own.
    tool_class: str = ""  # as `module:Class`. Its hooks see one execute, also if the app's own loop calls it.
    # These three tell whether a tool's own code starts a team.
    tool_functions: tuple[str, ...] = ()  # the attributes of a `tool_class` that may hold the app's code
    team_makers: tuple[str, ...] = ()  # the names of its classes of teams and agents, and of all else that makes one
    starting_methods: tuple[str, ...] = ()  # of those teams and agents
    entry_name: str = ""  # under which its own command looks for the team in a package
    quiet: Mapping[str, str] = field(default_factory=dict)  # environment that turns its telemetry off
    boilerplate: tuple[str, ...] = ()  # patterns for the words that it adds to the app's prompts
    ports_handoffs: bool = False  # in that app, agents can hand off to each other
    port_needs: str = ""  # a requirement of that app, if it does not run on every version that the adapter serves

    def __post_init__(self) -> None:
        self._lock = threading.RLock()
        self._wrappers: dict[Binding, Wrapper | None] = {}
        self._patches = Patches()
        self._unbound: set[str] = set()  # the modules that were not imported yet, or only in part
        self._is_complete = self._is_proven = False
        self._owners: dict[str, metadata.Distribution | None] = {}  # by the file of the module that has its name

    @property
    def is_imported(self) -> bool:
        """An app may have a module of its own with the framework's name, such as `agents.py`."""
        return self._owner is not None

    @property
    def _owner(self) -> metadata.Distribution | None:
        module = sys.modules.get(self.modules[0])
        places = [getattr(module, "__file__", None), *getattr(module, "__path__", ())]
        if (place := next(filter(None, places), None)) and place not in self._owners:
            installed = (found for name in self.distributions for found in metadata.distributions(name=name))
            self._owners[place] = next((each for each in installed if _provides(each, self.modules[0], place)), None)
        return self._owners.get(place or "")

    @cached_property
    def distribution(self) -> str:
        """The name of the one that is imported."""
        return self._owner.name if self._owner else self.distributions[0]

    @cached_property
    def version(self) -> Version:
        return Version(metadata.version(self.distribution))

    def load(self, part: str) -> Any:
        """Raises RolecallError for a version of the framework that is too old."""
        if self.version < Version(self.oldest):
            raise self._unsupported(f"{self.distribution} {self.version} is not supported")
        try:
            return import_module(f"{self.package}.{part}")
        except (ImportError, AttributeError) as error:
            raise self._lacking(describe(error)) from None

    def install(self, patches: Patches, framework: ModuleType) -> None:
        """Binds what is imported now, and the rest as it is imported, or else before the first hook runs."""
        if not self.is_imported:
            return
        try:
            self._patches, self._unbound, self._is_complete = patches, set(self._by_module), False
        except RolecallError as error:
            raise _refused(error) from None
        for name in self._by_module:
            module = sys.modules.get(name)
            if module is framework or not getattr(getattr(module, "__spec__", None), "_initializing", False):
                patches.on_import(name, partial(self._bind, name))

    @cached_property
    def _by_module(self) -> dict[str, list[Binding]]:
        grouped: dict[str, list[Binding]] = {}
        for binding in self.load("bindings").BINDINGS:
            grouped.setdefault(binding.module, []).append(binding)
        return grouped

    def _bind(self, name: str, module: ModuleType) -> None:
        if name not in self._unbound:
            return
        for binding in self._by_module[name]:
            if binding not in self._wrappers:
                self._wrappers[binding] = binding.hook and wrapper_for(
                    binding.hook, self._prepare, binding.scope_of, binding.starts_team
                )
            try:
                binding.bind(module, self._patches, self._wrappers[binding])
            except AttributeError:
                if binding.is_required(self.version):
                    raise _refused(self._lacking(binding.target.replace(":", "."))) from None
        self._unbound.discard(name)

    def _prepare(self, scope: Scope) -> None:
        """Before each hook."""
        if not self._is_complete:
            self._bind_the_rest()
        if self._is_untested and not scope.sessions[0].is_proof:
            found = f"{self.distribution} {self.version}"
            scope.warn(f"{found} is newer than the newest that Rolecall was tested with, {self.newest_tested}")
            if scope.is_guarded and not self._is_proven:
                with self._lock:
                    if not self._is_proven and (why := why_unproven(lambda: self.load("proof").call_tool)):
                        cause = f"{found} cannot be guarded, since a dummy tool could not be refused ({why})"
                        raise _refused(self._unsupported(cause))
                    self._is_proven = True

    @cached_property
    def _is_untested(self) -> bool:
        return self.version > Version(self.newest_tested)

    def _bind_the_rest(self) -> None:
        for name in sorted(self._unbound):
            is_needed = any(each.is_required(self.version) and not each.if_imported for each in self._by_module[name])
            if is_needed or name in sys.modules:
                try:
                    module = import_module(name)
                except ImportError as error:
                    raise _refused(self._lacking(describe(error))) from None
                self._bind(name, module)
        self._is_complete = True

    def _lacking(self, what: str) -> RolecallError:
        return self._unsupported(f"{self.distribution} {self.version} lacks what Rolecall hooks into ({what})")

    def _unsupported(self, cause: str) -> RolecallError:
        return RolecallError(f"{cause}; Rolecall works with {self.distribution} {self.oldest} to {self.newest_tested}")


def _provides(distribution: metadata.Distribution, module: str, place: str) -> bool:
    """`place` is the module's file or folder."""
    source = json.loads(distribution.read_text("direct_url.json") or "{}")
    if source.get("dir_info", {}).get("editable"):
        return Path(place).as_uri().startswith(source["url"].rstrip("/") + "/")
    folder, files = module.replace(".", "/") + "/", distribution.read_text("RECORD")
    if files is not None and f"\n{folder}" not in f"\n{files}":
        return False
    if not is_own(place):
        return True
    installed_in = os.path.join(str(distribution.locate_file(folder)), "")
    return os.path.join(place, "").startswith(installed_in)


def _refused(error: RolecallError) -> RolecallError:
    """A run that is half captured could pass for the wrong reason, so the app may not catch this and go on."""
    if scope := current():
        scope.refuse(error)
    return error
