"""Makes the rules on a role's prompts unproven if none was kept, since they would then hold by default."""

from collections.abc import Sequence

from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.contract.rules.monitor import FindingsAndWarnings, Monitor
from rolecall._internal.contract.view import EventView
from rolecall._internal.names import BUILT_IN, fold
from rolecall.run import Run


class PromptsKept(Monitor):
    observed_kinds = ("model_call",)
    title = "the rules on prompts"

    def __init__(self, role_names: RoleNames, roles: Sequence[str]) -> None:
        self.role_names, self.roles = role_names, roles

    def start(self, run: Run) -> None:
        self.kept: set[str | None] = set()

    def observe(self, view: EventView) -> None:
        if view.event.prompt is not None:
            self.kept.add(view.role)

    def settle(self, run: Run) -> FindingsAndWarnings:
        for name, role in self.timeline.actors.items():
            is_asked_about = name and any(self.role_names.means(each, name) for each in self.roles)
            if name and is_asked_about and role not in self.kept and fold(name) not in BUILT_IN:
                yield self.unproven(f"{name.strip()} acted, and the Run has no prompt of its; make it with --prompts")
